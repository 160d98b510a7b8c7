// The ways in which prepare changes the files of a worktree that is in use. Each is an undo step, and each runs under
// the branch's `git` and `files` locks, with no job at work.
import { UserError } from "../../errors.ts";
import type { Undo } from "../undo/undo.ts";
import { readHead } from "./head.ts";
import { canSwitch } from "./move.ts";
import { inTheWayOf } from "./obstacles.ts";
import { createLookup, listPaths, type RawPath } from "./paths.ts";
import { updateRecord } from "./records.ts";
import { aheadRef, type BranchRefs, pushedRef, rescue, rescueDetached, setRefs, shortName } from "./refs.ts";
import { EMPTY_TREE, gitFailure, isAncestor } from "./run.ts";
import type { Settler } from "./settle.ts";
import { compareTrees, countChanges, refreshStatus } from "./status.ts";
import type { Worktree } from "./worktree.ts";

interface Parts {
  settler: Settler;
  undo: Undo;
}

export interface Update {
  step: number | undefined;
  notes: string[];
}

async function keepDetached({ git, gitDir }: Worktree, head: string | undefined): Promise<string[]> {
  const { branch, operation } = readHead(gitDir);
  const kept = head && (!branch || operation) && (await rescueDetached(git, head));
  return kept ? [`HEAD was detached. Its commits are kept at ${kept}.`] : [];
}

/** Moves the worktree to the branch at the commit `to`, unless that would touch uncommitted work or ignored files. */
export async function advance(
  worktree: Worktree,
  to: string,
  what: string,
  { settler, undo }: Parts,
): Promise<Update | undefined> {
  const { git, path } = worktree;
  const { head: from, ignored } = await refreshStatus(git);
  const changes = await compareTrees(git, from ?? EMPTY_TREE, to);
  if (inTheWayOf(path, changes).length > 0 || !(await canSwitch(worktree, from, to))) return undefined;
  const step = await undo.begin(worktree, `prepare: ${what}`);
  const notes = await keepDetached(worktree, from);
  await settler.move(worktree, { kind: "switch", from, to }, ignored);
  return { step, notes };
}

/** Resets the branch to the remote one, or else to its base. It removes nothing that undo could not bring back. */
export async function discard(
  worktree: Worktree,
  refs: BranchRefs,
  { settler, undo }: Parts,
): Promise<Update | undefined> {
  const { git, path, gitDir, branch } = worktree;
  const to = refs.remote ?? refs.base.commit;
  const status = await refreshStatus(git);
  const head = readHead(gitDir);
  const forgetPushes = () =>
    refs.remote || setRefs(git, "discard", { [pushedRef(branch)]: undefined, [aheadRef(branch)]: undefined });
  if (countChanges(status) === 0 && !head.operation && head.branch === branch && refs.tip === to) {
    await forgetPushes();
    return undefined;
  }

  const saved = await undo.beginScan(worktree, "prepare: discardChanges");
  if (!saved)
    throw new UserError(
      "Nothing was discarded, since undo could not save the files first. If the disk is full, make room.",
    );
  const { step, held } = saved;
  const lookup = createLookup(path);
  const isUnheld = (name: RawPath) => !held.has(name) && lookup(name)?.isDirectory() === false;
  const obstacles = inTheWayOf(path, await compareTrees(git, status.head ?? EMPTY_TREE, to ?? EMPTY_TREE), held);
  const atRisk = [...obstacles, ...[...status.changed, ...status.unmerged].filter(isUnheld)];
  if (atRisk.length > 0) {
    throw new UserError(
      `Nothing was discarded, because undo cannot hold these files, which are ignored or too large: ${listPaths(atRisk)}. ` +
        "Move or delete them with sandbox_exec, then prepare again.",
    );
  }

  const notes = [`Discarded. repository_undo with step ${step} brings back the files.`];
  if (refs.tip && !(to && (await isAncestor(git, refs.tip, to)))) {
    notes.push(`The discarded commits are kept at ${await rescue(git, "discarded", refs.tip)}.`);
  }
  notes.push(...(await keepDetached(worktree, status.head)));
  const stayed = [...status.untracked.filter(isUnheld), ...status.nested];
  if (stayed.length > 0)
    notes.push(`Left in place, as too large for undo or as repositories of their own: ${listPaths(stayed)}.`);
  await settler.move(
    worktree,
    { kind: "discard", to, untracked: status.untracked.filter((name) => held.has(name)) },
    status.ignored,
  );
  await forgetPushes();
  return { step, notes };
}

/** Merges the base into the branch. Conflicts are left in the files, for prepare to show. */
export async function mergeBase(
  worktree: Worktree,
  { tip, base }: BranchRefs,
  { settler, undo }: Parts,
): Promise<Update> {
  const { git, path, gitDir, branch } = worktree;
  const name = shortName(base.ref);
  if (!tip || !base.commit || (await isAncestor(git, base.commit, tip))) {
    return { step: undefined, notes: [`There is nothing in ${name} to merge.`] };
  }
  const start = await git.maybe(["merge-base", tip, base.commit]);
  const tracked = new Set(await git.records(["ls-files", "-z"]));
  const obstacles = inTheWayOf(path, await compareTrees(git, start ?? EMPTY_TREE, base.commit), tracked);
  if (obstacles.length > 0) {
    throw new UserError(
      `Nothing was merged: ${name} would overwrite files that git does not hold here: ${listPaths(obstacles)}. ` +
        "Move or commit them, then prepare again.",
    );
  }
  const commitFirst = `Nothing was merged. Call repository_commit for the uncommitted changes, then prepare again.`;
  // Git has the same rule, and taking back a merge that was cut short relies on it.
  if (!(await git.attempt(["diff-index", "--cached", "--quiet", tip])).ok)
    throw new UserError(`Some changes are staged. ${commitFirst}`);

  const step = await undo.begin(worktree, `prepare: merge ${name}`);
  if (step === undefined)
    throw new UserError(
      "Nothing was merged, since undo could not save the files first. If the disk is full, make room.",
    );
  const { ignored } = await refreshStatus(git);
  updateRecord(branch, { due: { move: { kind: "merge", from: tip, step }, ignored, submodules: true } });
  const options = ["--ff", "--no-edit", "--no-autostash", "--no-stat", "-m", `Merge ${name} into ${branch}`];
  const { ok, stderr } = await git.attempt(["merge", ...options, base.ref]);
  const isMerging = ok || readHead(gitDir).operation === "merge";
  await settler.finish(worktree, { ignored, submodules: isMerging }, false);
  if (!isMerging)
    throw gitFailure(/local changes/.test(stderr) ? commitFirst : "Nothing was merged, as git explains below.", stderr);
  return { step, notes: ok ? [`Merged ${name}.`] : [] };
}
