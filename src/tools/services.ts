import type { Registry } from "../registry/registry.ts";
import type { RegistrySettings } from "../registry/settings.ts";
import type { Relay } from "../relay/relay.ts";
import type { Upstream } from "../relay/upstream.ts";
import type { Backend } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Workspaces } from "../workspace/workspaces.ts";
import { toolsUsing } from "./tool.ts";

/** What the tools that work in sandboxes can take. Each takes the few that it uses. */
export interface Services {
  workspaces: Workspaces;
  registry: Registry;
  channels: Channels;
  backend: Backend;
  relay: Relay;
  upstream: Upstream;
  settings: RegistrySettings & { allowDefaultBranchPush: boolean };
  /** Whether a live sandbox costs money. */
  billed: boolean;
}

export const defineTool = toolsUsing<Services>();
