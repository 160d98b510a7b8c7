import { UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import { headCommit, pushCommit } from "./git/push.ts";
import type { Handle } from "./handle.ts";
import type { Site } from "./site.ts";
import type { Workspace } from "./workspace.ts";

export async function push(site: Site, workspace: Workspace, handle: Handle, force?: boolean): Promise<Report> {
  const { repository, branch } = handle;
  // The remote is asked, because code in the sandbox could name any branch as the default.
  const isGuarded = repository.onGitHub && !site.settings.allowDefaultBranchPush;
  const [commit, defaultBranch] = await Promise.all([
    headCommit((request) => workspace.call("inspect", request), branch),
    isGuarded ? site.upstream.defaultBranch(repository) : undefined,
  ]);
  if (branch === defaultBranch) {
    throw new UserError(
      `${branch} is the default branch, and ALLOW_DEFAULT_BRANCH_PUSH is off. To take these commits to a pull ` +
        `request, call repository_prepare with a new branch and base: "${commit}", then push that.`,
    );
  }
  return site.relay.allowing(workspace.id, { ref: `refs/heads/${branch}`, commit }, () =>
    pushCommit((request) => workspace.call("git", request), { branch, commit, force, canRelay: repository.onGitHub }),
  );
}
