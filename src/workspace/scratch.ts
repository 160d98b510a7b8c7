import { UserError } from "../errors.ts";
import type { Registry } from "../registry/registry.ts";
import type { RegistrySettings } from "../registry/settings.ts";
import { CHECKPOINT_PREFIX } from "../registry/slots.ts";
import type { Report } from "../report.ts";
import type { Backend, Creation, CreationOptions } from "../sandbox/backend.ts";
import { checkNetwork } from "../sandbox/options.ts";
import { showNetwork } from "./listing.ts";
import type { Workspaces } from "./workspaces.ts";

interface Parts {
  workspaces: Workspaces;
  registry: Pick<Registry, "remember" | "capture">;
  backend: Backend;
  settings: RegistrySettings;
}

function checkpointName(text: string, mayBeAutomatic = false): string {
  const name = text.trim();
  if (!mayBeAutomatic && name.toLowerCase().startsWith(CHECKPOINT_PREFIX)) {
    throw new UserError(
      `Names that start with ${CHECKPOINT_PREFIX} are a repository's automatic checkpoints: repository_prepare ` +
        "restores one, and sandbox_destroy deletes it. If it cannot be restored, ask the user, then pass delete and " +
        "discardWork. Choose another name for your own.",
    );
  }
  if (/^[A-Za-z0-9][\w.-]{0,62}$/.test(name)) return name;
  throw new UserError(
    "A checkpoint's name is 1 to 63 letters, digits, dots, dashes or underscores, like before-upgrade.",
  );
}

export interface CreateRequest extends CreationOptions {
  checkpoint?: string | undefined;
  forkOf?: string | undefined;
}

export async function createScratch(
  request: CreateRequest,
  { workspaces, registry, backend, settings }: Parts,
): Promise<Report> {
  const { checkpoint, forkOf, ...options } = request;
  const { variables, idleMinutes, allowPrivateNetwork } = settings;
  if (checkpoint !== undefined && forkOf !== undefined) throw new UserError("Pass checkpoint or forkOf, not both.");
  checkNetwork(options, allowPrivateNetwork);

  async function create(source: Creation["source"]): Promise<Report> {
    const info = await backend.create({ source, options, variables, preferredIdleMinutes: idleMinutes });
    registry.remember({ info });
    const idle = info.idleTimeoutMinutes;
    const copy = source ? "It has a copy of the disk, with any worktree under /root/workspaces, but cannot push. " : "";
    const end =
      idle > 0 ? `It is deleted, with its disk, after ${idle} idle minutes.` : "It stays until sandbox_destroy.";
    return { fields: { sandbox: info.id, ...showNetwork(info) }, body: copy + end };
  }

  if (forkOf === undefined)
    return create(checkpoint === undefined ? undefined : { checkpoint: checkpointName(checkpoint) });
  const workspace = await workspaces.open(forkOf);
  await workspace.call("sync", null);
  return create({ forkOf: workspace.id });
}

export interface CheckpointRequest {
  name: string;
  sandbox?: string | undefined;
  replace?: boolean | undefined;
  delete?: boolean | undefined;
  discardWork?: boolean | undefined;
}

export async function manageCheckpoint(
  request: CheckpointRequest,
  { workspaces, registry, backend }: Parts,
): Promise<Report> {
  const name = checkpointName(request.name, request.delete && request.discardWork);
  if (Boolean(request.delete) === (request.sandbox !== undefined)) {
    throw new UserError("Pass sandbox to save a checkpoint, or delete: true to remove one, but not both.");
  }
  if (request.sandbox === undefined) {
    if (await backend.deleteCheckpoint(name)) return { fields: { status: "deleted", checkpoint: name } };
    throw new UserError(`There is no checkpoint ${name}. sandbox_list shows those that exist.`);
  }
  const all = await backend.checkpoints();
  if (!request.replace && all.some((checkpoint) => checkpoint.name === name)) {
    throw new UserError(`The checkpoint ${name} exists. Pass replace: true to overwrite it, or choose another name.`);
  }
  const workspace = await workspaces.open(request.sandbox);
  await workspace.call("sync", null);
  await registry.capture(workspace.id, name, all);
  return { fields: { status: "saved", checkpoint: name }, body: "sandbox_create starts a sandbox from it." };
}
