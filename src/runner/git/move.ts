// Changes a worktree's files from one commit to another. The branch's record names the move until it is done.
import { rmSync } from "node:fs";
import { namesIn } from "../state.ts";
import { nulEnded, removeFiles } from "./paths.ts";
import { leaveNotice, type Move } from "./records.ts";
import { localRef, rescue, setRefs } from "./refs.ts";
import { commitOf, EMPTY_TREE } from "./run.ts";
import { compareTrees, NO_FILE, SUBMODULE } from "./status.ts";
import type { Worktree } from "./worktree.ts";

const READ_TREE = ["-c", "checkout.workers=0", "read-tree"];
const OPERATION_FILES =
  /^(rebase-merge|rebase-apply|sequencer|BISECT_\w+|MERGE_\w+|SQUASH_MSG|(REVERT|CHERRY_PICK|REBASE)_HEAD)$/;

type Checkout = Exclude<Move, { kind: "merge" }>;

/** Whether git can go from one commit to the other around the uncommitted changes. The index must be fresh. */
export async function canSwitch({ git }: Worktree, from: string | undefined, to: string): Promise<boolean> {
  return (await git.attempt(["read-tree", "--dry-run", "-m", "-u", from ?? EMPTY_TREE, to])).ok;
}

/** `again` is for a move that was cut short, after which the files that it changes may be in any state. */
export async function makeMove(worktree: Worktree, move: Checkout, again: boolean): Promise<void> {
  const { git, branch, path, gitDir } = worktree;
  const to = move.to ?? EMPTY_TREE;
  if (move.kind === "discard") {
    removeFiles(path, move.untracked);
    const leftovers = namesIn(gitDir).filter((name) => OPERATION_FILES.test(name));
    for (const name of leftovers) rmSync(`${gitDir}/${name}`, { recursive: true, force: true });
  }
  if (move.kind !== "switch") await git.text([...READ_TREE, "--reset", "-u", to]);
  else if (again) await switchAgain(worktree, move.from ?? EMPTY_TREE, to);
  else await git.text([...READ_TREE, "-m", "-u", move.from ?? EMPTY_TREE, to]);

  if (move.kind === "checkout") return;
  const tip = await commitOf(git, localRef(branch));
  if (tip !== move.to) {
    // While the move was stuck, a command by the sandbox's id may have committed.
    const isNew =
      again &&
      tip &&
      !(await git.text(["for-each-ref", "--count=1", `--contains=${tip}`, "refs/rescue", "refs/remotes"]));
    if (isNew)
      leaveNotice(
        branch,
        `Commits made during an unfinished prepare are kept at ${await rescue(git, "interrupted", tip)}.`,
      );
    await setRefs(git, `prepare: moving to ${to}`, { [localRef(branch)]: move.to });
  }
  await git.text(["symbolic-ref", "HEAD", localRef(branch)]);
}

/** The paths that differ held no work when the move began, so they are written anew. No other path is touched. */
async function switchAgain({ git, path }: Worktree, from: string, to: string): Promise<void> {
  const changes = await compareTrees(git, from, to);
  const written = changes.filter(({ newMode }) => ![NO_FILE, SUBMODULE].includes(newMode));
  removeFiles(
    path,
    changes.map((change) => change.path),
  );
  await git.text([...READ_TREE, "-m", "-u", from, to]);
  // If the index was already the new one, git takes the missing files for deletions and leaves them.
  const input = nulEnded(written.map((change) => change.path));
  await git.text(["checkout-index", "--force", "--index", "-z", "--stdin"], { input });
}
