import { hasCode, UserError } from "../errors.ts";
import type { GitRequests } from "../protocol/git.ts";
import type { Registry } from "../registry/registry.ts";
import type { RegistrySettings } from "../registry/settings.ts";
import type { Upstream } from "../relay/upstream.ts";
import { BODY_CHARS, clip, type Report } from "../report.ts";
import { allowedRepository, parseBranch, withoutRemote } from "../repository.ts";
import type { CreationOptions } from "../sandbox/backend.ts";
import { checkHonoured, checkNetwork } from "../sandbox/options.ts";
import { showHandle } from "./handle.ts";
import { showNetwork, showUnfinished } from "./listing.ts";
import type { Workspaces } from "./workspaces.ts";

const NOTES_CHARS = 14_000;

interface Parts {
  workspaces: Workspaces;
  registry: Pick<Registry, "destroy">;
  upstream: Upstream;
  settings: Pick<RegistrySettings, "rules" | "allowPrivateNetwork">;
}

export interface PrepareRequest extends CreationOptions, Omit<GitRequests["prepare"], "defaultBranch"> {
  repository: string;
}

/** A handle names its branch, unlike `acme/shop#12`, which is an issue. */
function branchIn({ repository, branch }: PrepareRequest): string | undefined {
  const named = branch ? withoutRemote(branch) : /^[^:#]+#(?!\d+\s*$)(.+)/.exec(repository)?.[1];
  return named ? parseBranch(named) : undefined;
}

export async function prepare(
  request: PrepareRequest,
  parts: Parts,
  progress: (step: string) => void,
): Promise<Report> {
  const { workspaces, registry, upstream, settings } = parts;
  const {
    repository: name,
    branch: _,
    base: typedBase,
    discardChanges,
    mergeBase,
    stopJobs,
    setup,
    ...options
  } = request;
  const asked = allowedRepository(name, settings.rules);
  const branch = branchIn(request);
  const base = typedBase ? parseBranch(typedBase) : undefined;
  if (discardChanges && !branch) {
    throw new UserError("discardChanges needs branch, so that it cannot discard another chat's work. Name the branch.");
  }
  checkNetwork(options, settings.allowPrivateNetwork);
  // The server itself contacts no other host. There, the sandbox's first fetch is the check.
  const check = async () => asked.onGitHub && upstream.defaultBranch(asked);

  progress("Finding or starting the sandbox");
  const workspace = await workspaces.openRepository(asked, undefined, { options, check });
  checkHonoured(options, workspace.located.options, workspace.located.info);
  progress("Fetching");
  const { repository } = workspace.located;
  const defaultBranch = repository.onGitHub ? await upstream.recentDefaultBranch(repository) : undefined;
  const plan = { branch, base, defaultBranch, discardChanges, mergeBase, stopJobs, setup };
  const prepared = await workspace.call("prepare", plan).catch(async (error) => {
    if (workspace.located.fresh && hasCode(error, "empty")) await registry.destroy(workspace.id);
    throw error;
  });

  const { info, fresh } = workspace.located;
  const ready = parseBranch(prepared.branch);
  const others = showUnfinished(repository, prepared.others);
  const list =
    others.length > 0 ? ["Other branches with unfinished work, which may be another chat's:", ...others] : [];
  return {
    fields: {
      status: "ready",
      sandbox: showHandle({ repository, branch: ready }),
      sandboxId: info.id,
      worktree: prepared.worktree,
      branch: ready,
      step: prepared.step,
      setup: prepared.setup,
      reused: !fresh,
      ...showNetwork(info),
      idleTimeoutMinutes: info.idleTimeoutMinutes || undefined,
    },
    body: clip([clip(prepared.notes, NOTES_CHARS), ...list, prepared.project].join("\n"), BODY_CHARS),
  };
}
