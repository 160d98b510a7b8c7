import { hasCode } from "../errors.ts";
import type { Report } from "../report.ts";
import type { CreationOptions } from "../sandbox/backend.ts";
import { checkHonoured, checkNetwork } from "../sandbox/options.ts";
import { prepareWorktree } from "./git/prepare.ts";
import { showHandle } from "./handle.ts";
import { showNetwork } from "./listing.ts";
import { allowedRepository, parseBranch, withoutRemote, worktreeOf } from "./name.ts";
import type { Site } from "./site.ts";
import { type Waiting, workIn, workspaceIn } from "./workspace.ts";

export interface PrepareRequest extends CreationOptions {
  repository: string;
  branch?: string | undefined;
  base?: string | undefined;
  discardChanges?: boolean | undefined;
  stopJobs?: boolean | undefined;
}

export async function prepare(site: Site, request: PrepareRequest, waiting: Waiting): Promise<Report> {
  const { repository: name, branch: typedBranch, base: typedBase, discardChanges, stopJobs, ...options } = request;
  const repository = allowedRepository(name, site.settings.rules);
  // A handle names its branch, unlike `acme/shop#12`, which is an issue.
  const named = typedBranch ? withoutRemote(typedBranch) : /^[^:#]+#(?!\d+\s*$)(.+)/.exec(name)?.[1];
  const branch = named ? parseBranch(named) : undefined;
  const base = typedBase ? parseBranch(typedBase) : undefined;
  checkNetwork(options, site.settings.allowPrivateNetwork);
  const { url, onGitHub } = repository;
  const worktree = worktreeOf(repository);
  // The server itself contacts no other host. There, the sandbox's first fetch is the check.
  const check = async () => onGitHub && site.upstream.defaultBranch(repository);

  waiting.progress("Finding or starting the sandbox");
  const find = () => site.locator.locate(repository, { options, check });
  return workIn(site, find, async ({ info, options: created, fresh }) => {
    checkHonoured(options, created, info);
    waiting.progress("Fetching");
    const defaultBranch = onGitHub ? await site.upstream.recentDefaultBranch(repository) : undefined;
    const workspace = workspaceIn(site, info.id, { worktree }, waiting);
    const plan = { url, canRelay: onGitHub, defaultBranch, branch, base, discardChanges, stopJobs };
    const prepared = await prepareWorktree((git) => workspace.call("git", git), plan).catch(async (error) => {
      if (fresh && hasCode(error, "empty")) await site.directory.destroy(info.id);
      throw error;
    });
    const sandbox = showHandle({ repository, branch: prepared.branch });
    return {
      fields: {
        status: "ready",
        sandbox,
        sandboxId: info.id,
        worktree,
        ...prepared.report.fields,
        reused: !fresh,
        ...showNetwork(info),
        idleTimeoutMinutes: info.idleTimeoutMinutes || undefined,
      },
      body: prepared.report.body,
    };
  });
}
