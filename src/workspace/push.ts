import { UserError } from "../errors.ts";
import type { Relay } from "../relay/relay.ts";
import type { Upstream } from "../relay/upstream.ts";
import type { Report } from "../report.ts";
import type { Workspace, Workspaces } from "./workspaces.ts";

interface Parts {
  workspaces: Workspaces;
  relay: Relay;
  upstream: Upstream;
  settings: { allowDefaultBranchPush: boolean };
}

/** The first branch that reaches an empty remote becomes its default, and could then not be pushed again. */
async function makeDefault(workspace: Workspace, defaultBranch: string, relay: Relay): Promise<void> {
  const commit = await workspace.call("commitToPush", "first");
  const update = { ref: `refs/heads/${defaultBranch}`, commit };
  await relay.allowing(workspace.id, update, () => workspace.call("pushDefault", { commit, defaultBranch }));
}

export async function push(
  ref: string,
  force: boolean,
  { workspaces, relay, upstream, settings }: Parts,
): Promise<Report> {
  const { workspace, branch } = await workspaces.openBranch(ref);
  const { repository } = workspace.located;
  // The remote is asked, because code in the sandbox could name any branch as the default.
  const [commit, remoteHead] = await Promise.all([
    workspace.call("commitToPush", "tip"),
    repository.onGitHub ? upstream.defaultBranch(repository) : undefined,
  ]);
  const defaultBranch = remoteHead?.branch;
  if (branch === defaultBranch && !remoteHead?.isEmpty && !settings.allowDefaultBranchPush) {
    throw new UserError(
      `${branch} is the default branch, and ALLOW_DEFAULT_BRANCH_PUSH is off. To take these commits to a pull ` +
        `request, call repository_prepare with a new branch and base: "${commit}", then push that.`,
    );
  }
  if (remoteHead?.isEmpty && branch !== remoteHead.branch) await makeDefault(workspace, remoteHead.branch, relay);
  const update = { ref: `refs/heads/${branch}`, commit };
  return relay.allowing(workspace.id, update, () => workspace.call("push", { commit, force, defaultBranch }));
}
