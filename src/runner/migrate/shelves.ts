import { readHead } from "../git/head.ts";
import { type GitWorktree, linkedWorktrees } from "../git/layout.ts";
import { inTheWayOf } from "../git/obstacles.ts";
import { rescue } from "../git/refs.ts";
import { commitOf, EMPTY_TREE, type Git, isAncestor } from "../git/run.ts";
import { compareTrees, countChanges } from "../git/status.ts";
import { replaceFile } from "../state.ts";
import type { Carried } from "./carried.ts";
import type { Context } from "./context.ts";
import { branchOfShelf, shelfRef } from "./formats.ts";
import { commitTree, readMessage, STAGED_MESSAGE } from "./snapshot.ts";
import { finishSwitch, readOldStatus } from "./switch.ts";
import { flushDisk, reasonFor } from "./system.ts";
import { makeWorktree } from "./worktree.ts";

const MOVED = "The branch has moved since, and git could not merge them onto it.";

export interface Shelf {
  branch: string;
  commit: string;
}

export async function listShelves(git: Git): Promise<Shelf[]> {
  const lines = await git.lines(["for-each-ref", "--format=%(objectname) %(refname)", "refs/shelves"]);
  return lines.flatMap((line) => {
    const [commit = "", ref = ""] = line.split(" ");
    const branch = branchOfShelf(ref);
    return branch ? { branch, commit } : [];
  });
}

/** The worktree that has the branch checked out. One whose folder is gone counts, as it does for git. */
export function worktreeOn(root: string, branch: string): GitWorktree | undefined {
  const all = [{ path: root, gitDir: `${root}/.git` }, ...linkedWorktrees(`${root}/.git`)];
  return all.find(({ gitDir }) => readHead(gitDir).branch === branch);
}

/** The first worktree's own branch has a shelf if git itself was used to go back to it. */
export async function restoreInPlace(context: Context, shelf: Shelf): Promise<void> {
  const { root, git, stateDir, note } = context;
  const { branch } = shelf;
  const status = await readOldStatus(context);
  if (countChanges(status) > 0 || readHead(`${root}/.git`).operation) {
    return displace(context, shelf, "The branch has newer changes.");
  }
  const fitted = await fit(git, shelf);
  if (!fitted) return displace(context, shelf, MOVED);

  const from = status.head ?? EMPTY_TREE;
  const steps = await Promise.all([`${fitted.shelf}^`, fitted.shelf].map((to) => compareTrees(git, from, to)));
  if (steps.some((changes) => inTheWayOf(root, changes).length > 0)) {
    return displace(context, shelf, "They would overwrite an ignored file or a nested repository.");
  }
  // As a switch, with a journal, so that the next run finishes it if this one is killed.
  await flushDisk(root);
  replaceFile(`${stateDir}/journal`, `1 ${branch} ${fitted.tip ?? "-"} ${fitted.shelf} ${status.head ?? "-"} -\n`);
  await finishSwitch(context, { branch, ...fitted, from: status.head, keep: undefined });
  note(`Put back the changes that were shelved on ${branch}.`);
}

/** Resolves to the new worktree's path, unless the shelf became a rescue ref. */
export async function restoreBeside(context: Context, shelf: Shelf, carried: Carried): Promise<string | undefined> {
  const { branch } = shelf;
  const taken = worktreeOn(context.root, branch);
  let reason = taken ? `The branch is checked out in ${taken.path}.` : MOVED;
  try {
    const fitted = taken ? undefined : await fit(context.git, shelf);
    if (fitted) return await makeWorktree(context, { branch, ...fitted }, carried);
  } catch (error) {
    reason = reasonFor(error, context.root);
  }
  await displace(context, shelf, reason);
  return undefined;
}

async function displace(context: Context, { branch, commit }: Shelf, reason: string): Promise<void> {
  const { root, git } = context;
  const ref = await rescue(git, "displaced", commit);
  const text =
    `Changes shelved on ${branch} were not put back. They are kept at ${ref}; ` +
    `\`git cherry-pick --no-commit ${ref}~1 ${ref}\` applies them. ${reason}`;
  context.note(text);
  context.tell(branch, text);
  await flushDisk(root);
  await git.text(["update-ref", "-d", shelfRef(branch)]);
}

/** The branch's commit, and the shelf as it is on that commit. Undefined if the two conflict. */
async function fit(
  git: Git,
  { branch, commit }: Shelf,
): Promise<{ tip: string | undefined; shelf: string } | undefined> {
  const base = await commitOf(git, `${commit}~2`);
  const tip = (await commitOf(git, `refs/heads/${branch}`)) ?? (await startBranch(git, branch, base));
  if (!tip || tip === base) return { tip, shelf: commit };
  if (base && !(await isAncestor(git, base, tip))) return undefined;

  const merge = (side: string) => git.maybe(["merge-tree", "--write-tree", "--allow-unrelated-histories", tip, side]);
  const index = await merge(`${commit}^`);
  const files = await merge(commit);
  if (!index || !files) return undefined;
  const staged = await commitTree(git, index, tip, STAGED_MESSAGE);
  return { tip, shelf: await commitTree(git, files, staged, await readMessage(git, commit)) };
}

/** A branch that was deleted starts again where its shelf was made. One that had no commit starts from the remote's. */
async function startBranch(git: Git, branch: string, base: string | undefined): Promise<string | undefined> {
  const remote = `refs/remotes/origin/${branch}`;
  const given = await git.maybe(["config", `branch.${branch}.sandboxBase`]);
  for (const start of [base, remote, given, "refs/remotes/origin/HEAD"]) {
    const commit = start && (await commitOf(git, start));
    if (!commit) continue;
    await git.text(["branch", "--quiet", start === remote ? "--track" : "--no-track", "--", branch, start]);
    return commit;
  }
  return undefined;
}
