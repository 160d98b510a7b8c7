import { hasCode } from "../errors.ts";
import type { Registry } from "../registry/registry.ts";
import type { RegistrySettings } from "../registry/settings.ts";
import type { Upstream } from "../relay/upstream.ts";
import type { Report } from "../report.ts";
import { allowedRepository, parseBranch, withoutRemote, worktreeOf } from "../repository.ts";
import type { CreationOptions } from "../sandbox/backend.ts";
import { checkHonoured, checkNetwork } from "../sandbox/options.ts";
import { prepareWorktree } from "./git/prepare.ts";
import { showHandle } from "./handle.ts";
import { showNetwork } from "./listing.ts";
import type { Workspaces } from "./workspaces.ts";

interface Parts {
  workspaces: Workspaces;
  registry: Pick<Registry, "destroy">;
  upstream: Upstream;
  settings: Pick<RegistrySettings, "rules" | "allowPrivateNetwork">;
}

export interface PrepareRequest extends CreationOptions {
  repository: string;
  branch?: string | undefined;
  base?: string | undefined;
  discardChanges?: boolean | undefined;
  stopJobs?: boolean | undefined;
}

export async function prepare(
  request: PrepareRequest,
  parts: Parts,
  progress: (step: string) => void,
): Promise<Report> {
  const { workspaces, registry, upstream, settings } = parts;
  const { repository: name, branch: typedBranch, base: typedBase, discardChanges, stopJobs, ...options } = request;
  const repository = allowedRepository(name, settings.rules);
  // A handle names its branch, unlike `acme/shop#12`, which is an issue.
  const named = typedBranch ? withoutRemote(typedBranch) : /^[^:#]+#(?!\d+\s*$)(.+)/.exec(name)?.[1];
  const branch = named ? parseBranch(named) : undefined;
  const base = typedBase ? parseBranch(typedBase) : undefined;
  checkNetwork(options, settings.allowPrivateNetwork);
  const { url, onGitHub } = repository;
  const worktree = worktreeOf(repository);
  // The server itself contacts no other host. There, the sandbox's first fetch is the check.
  const check = async () => onGitHub && upstream.defaultBranch(repository);

  progress("Finding or starting the sandbox");
  const workspace = await workspaces.openRepository(repository, undefined, { options, check });
  checkHonoured(options, workspace.located.options, workspace.located.info);
  progress("Fetching");
  const defaultBranch = onGitHub ? await upstream.recentDefaultBranch(repository) : undefined;
  const plan = { url, canRelay: onGitHub, defaultBranch, branch, base, discardChanges, stopJobs };
  const prepared = await prepareWorktree((git) => workspace.call("git", git), plan).catch(async (error) => {
    if (workspace.located.fresh && hasCode(error, "empty")) await registry.destroy(workspace.id);
    throw error;
  });
  const { info, fresh } = workspace.located;
  return {
    fields: {
      status: "ready",
      sandbox: showHandle({ repository, branch: prepared.branch }),
      sandboxId: info.id,
      worktree,
      ...prepared.report.fields,
      reused: !fresh,
      ...showNetwork(info),
      idleTimeoutMinutes: info.idleTimeoutMinutes || undefined,
    },
    body: prepared.report.body,
  };
}
