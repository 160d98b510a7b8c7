// In 0.1.0 the prepared branch's handle led to the worktree wherever HEAD was. Now a worktree goes by its HEAD.
import { readHead } from "../git/head.ts";
import { clearOwnLocks } from "../git/locks.ts";
import { commitOf } from "../git/run.ts";
import { readIfThere } from "../state.ts";
import type { Context } from "./context.ts";
import { worktreeOn } from "./shelves.ts";

/** Puts a detached first worktree on a branch, so that a handle leads to it. No file changes. */
export async function attachHead(context: Context): Promise<void> {
  const { root, git, stateDir, tell } = context;
  const gitDir = `${root}/.git`;
  const prepared = readIfThere(`${stateDir}/branch`)?.replace(/\n$/, "");
  const { branch, operation } = readHead(gitDir);
  const needsDetached = operation === "rebase" || operation === "bisect";
  if (!branch && !needsDetached) {
    await clearOwnLocks({ path: root, gitDir });
    await git.text(["symbolic-ref", "HEAD", `refs/heads/${await branchAtHead(context, prepared)}`]);
  }

  const owner = readHead(gitDir).branch;
  if (!prepared || owner === prepared) return;
  tell(
    prepared,
    `HEAD in ${root} had been moved off ${prepared}. That worktree keeps its files and changes, on ` +
      `${owner ? `the branch ${owner}` : "a detached HEAD"}, and ${prepared} has a worktree of its own.`,
  );
}

async function branchAtHead({ root, git }: Context, prepared: string | undefined): Promise<string> {
  const head = await git.text(["rev-parse", "HEAD"]);
  const isAtHead = async (branch: string) => (await commitOf(git, `refs/heads/${branch}`)) === head;
  if (prepared && !worktreeOn(root, prepared) && (await isAtHead(prepared))) return prepared;
  const made = `detached-${head.slice(0, 12)}`;
  if (!(await isAtHead(made))) await git.text(["branch", made, head]);
  return made;
}
