import { UserError } from "../errors.ts";
import type { Relay } from "../relay/relay.ts";
import type { Upstream } from "../relay/upstream.ts";
import type { Report } from "../report.ts";
import { headCommit, pushCommit } from "./git/push.ts";
import type { Workspaces } from "./workspaces.ts";

interface Parts {
  workspaces: Workspaces;
  relay: Relay;
  upstream: Upstream;
  settings: { allowDefaultBranchPush: boolean };
}

export async function push(
  ref: string,
  force: boolean,
  { workspaces, relay, upstream, settings }: Parts,
): Promise<Report> {
  const { workspace, handle } = await workspaces.openBranch(ref);
  const { repository, branch } = handle;
  // The remote is asked, because code in the sandbox could name any branch as the default.
  const isGuarded = repository.onGitHub && !settings.allowDefaultBranchPush;
  const [commit, defaultBranch] = await Promise.all([
    headCommit((request) => workspace.call("inspect", request), branch),
    isGuarded ? upstream.defaultBranch(repository) : undefined,
  ]);
  if (branch === defaultBranch) {
    throw new UserError(
      `${branch} is the default branch, and ALLOW_DEFAULT_BRANCH_PUSH is off. To take these commits to a pull ` +
        `request, call repository_prepare with a new branch and base: "${commit}", then push that.`,
    );
  }
  return relay.allowing(workspace.id, { ref: `refs/heads/${branch}`, commit }, () =>
    pushCommit((request) => workspace.call("git", request), { branch, commit, force, canRelay: repository.onGitHub }),
  );
}
