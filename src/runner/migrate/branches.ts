// A branch with no shelf gets its worktree at first use, unless it needs something that only the first worktree has.
import type { Git } from "../git/run.ts";
import { type Carried, wantsCarried } from "./carried.ts";
import type { Context } from "./context.ts";
import { worktreeOn } from "./shelves.ts";
import { needsOldClone } from "./submodules.ts";
import { reasonFor } from "./system.ts";
import { makeWorktree } from "./worktree.ts";

/** Local branches, without those that were pushed whole and then deleted on the remote, as after a merge. */
async function listOpenBranches(git: Git): Promise<{ branch: string; tip: string }[]> {
  const folders = ["refs/heads", "refs/pushed", "refs/remotes/origin"];
  const lines = await git.lines(["for-each-ref", "--format=%(objectname) %(refname)", ...folders]);
  const refs = new Map(lines.map((line) => [line.slice(41), line.slice(0, 40)]));
  return [...refs].flatMap(([ref, tip]) => {
    const branch = /^refs\/heads\/(.+)/.exec(ref)?.[1];
    const isOver = refs.get(`refs/pushed/${branch}.pushed`) === tip && !refs.has(`refs/remotes/origin/${branch}`);
    return branch && !isOver ? { branch, tip } : [];
  });
}

export async function openDependentBranches(context: Context, carried: Carried): Promise<void> {
  const { root, git, note } = context;
  const first = { path: root, gitDir: `${root}/.git` };
  for (const { branch, tip } of await listOpenBranches(git)) {
    if (worktreeOn(root, branch)) continue;
    try {
      const isDependent = (await wantsCarried(context, tip, carried)) || (await needsOldClone(git, tip, first));
      if (isDependent) await makeWorktree(context, { branch, tip }, carried);
    } catch (error) {
      note(
        `The ignored files and submodule commits that ${branch} used are only in ${root}. ${reasonFor(error, root)}`,
      );
    }
  }
}
