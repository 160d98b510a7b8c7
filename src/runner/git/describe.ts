// What prepare says about the branch that it leaves ready.
import { shellWord } from "../../shell.ts";
import type { Distance } from "./history.ts";
import { type BranchRefs, remoteRef, shortName } from "./refs.ts";
import { describeWithdrawn, type Withdrawn } from "./withdrawn.ts";

export interface Position {
  refs: BranchRefs;
  fromRemote: Distance;
  fromBase: Distance;
  merged: boolean;
  withdrawn: Withdrawn | undefined;
}

export function describeRemote(
  { refs, fromRemote: { ahead, behind }, withdrawn }: Position,
  isCheckedOut: boolean,
): string[] {
  const { branch, tip, remote, pushed, base } = refs;
  const merge = `\`git merge ${shellWord(`origin/${branch}`)}\``;
  const warning = withdrawn ? [describeWithdrawn(withdrawn)] : [];
  if (!tip && !isCheckedOut) return [`There is no branch ${branch} any more.`];
  if (!tip && (remote || base.commit)) {
    return [
      "The remote now has commits, but files or jobs here are in their way. Move those files, then prepare again.",
    ];
  }
  if (!tip) return [`The remote is empty, and ${branch} has no commits yet.`];
  if (!remote && pushed) {
    return [
      `origin/${branch} was deleted, as happens when its pull request is merged. For new work, prepare a new branch; ` +
        `discardChanges: true restarts this one from ${shortName(base.ref)}.`,
    ];
  }
  if (!remote) return [`${branch} is not on the remote.`, ...warning];
  if (ahead + behind === 0) return [`Level with origin/${branch}.`];
  const counts = `${ahead} ahead of origin/${branch}, ${behind} behind.`;
  if (withdrawn || behind === 0) return [counts, ...warning];
  if (ahead === 0) {
    return [
      counts,
      `It was not fast-forwarded, because of running jobs or local files. When those are out of the way or committed, run ${merge}.`,
    ];
  }
  return [
    counts,
    `They have diverged. Run ${merge} before pushing; if you rewrote these commits, push with force: true.`,
  ];
}

export function describeBase({ refs: { branch, base }, fromBase: { ahead, behind }, merged }: Position): string[] {
  const name = shortName(base.ref);
  if (base.ref === remoteRef(branch)) return [];
  if (merged)
    return [
      `${name} already has all that is committed here, so this branch looks merged. For new work, prepare a new branch.`,
    ];
  if (ahead + behind === 0) return [];
  const counts = `${ahead} ahead of the base ${name}, ${behind} behind.`;
  return behind === 0 ? [counts] : [counts, `${name} has moved. To take it in, prepare with mergeBase: true.`];
}
