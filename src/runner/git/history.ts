import { shellWord } from "../../shell.ts";
import { type BranchRefs, remoteRef, shortName } from "./refs.ts";
import { type Git, isAncestor } from "./run.ts";

export interface Distance {
  ahead: number;
  behind: number;
}

export async function distance(git: Git, from: string | undefined, to: string | undefined): Promise<Distance> {
  if (!from || !to || from === to) return { ahead: 0, behind: 0 };
  const counts = await git.text(["rev-list", "--left-right", "--count", `${from}...${to}`]);
  const [ahead = 0, behind = 0] = counts.split("\t").map(Number);
  return { ahead, behind };
}

/** Whether the base has all that the branch brought. After a squash or a rebase it has the changes without the commits. */
export async function isMerged(git: Git, { tip, wasAhead, base }: BranchRefs): Promise<boolean> {
  if (!tip || !base.commit || !wasAhead) return false;
  if (await isAncestor(git, tip, base.commit)) return true;
  const [merged, trees] = await Promise.all([
    git.maybe(["merge-tree", "--write-tree", base.commit, tip]),
    git.lines(["rev-parse", `${base.commit}^{tree}`]),
  ]);
  // A branch whose commits cancel out changes nothing either, so the base must have moved.
  return merged === trees[0] && !(await isAncestor(git, base.commit, tip));
}

/** Commits that somebody took off the remote by force, and that the branch still has. */
export interface Withdrawn {
  /** The remote branch that held them. */
  ref: string;
  /** The newest of them. */
  commit: string;
}

const REFLOG_ENTRIES = 100;

/** Where a remote branch has been since this sandbox last pushed it. What an own force-push replaced does not count. */
async function formerTips(git: Git, ref: string): Promise<string[]> {
  const log = await git.maybe(["log", "--walk-reflogs", `-${REFLOG_ENTRIES}`, "--format=%H %gs", ref, "--"]);
  const entries = log ? log.split("\n") : [];
  const ownPush = entries.findIndex((entry) => entry.endsWith(" update by push"));
  return entries.slice(0, ownPush < 0 ? undefined : ownPush + 1).map((entry) => entry.slice(0, 40));
}

/** Looks at the branch's own remote and at its base, since a push would publish the commits of either again. */
export async function findWithdrawn(git: Git, refs: BranchRefs): Promise<Withdrawn | undefined> {
  const { branch, tip, remote, pushed, base } = refs;
  const baseCommit = base.ref.startsWith(remoteRef("")) ? base.commit : undefined;
  const published = [remote, baseCommit].flatMap((commit) => commit ?? []);
  if (!tip || published.includes(tip)) return undefined;

  async function check(ref: string, now: string | undefined, alsoHeld?: string): Promise<Withdrawn | undefined> {
    if (!tip || !now) return undefined;
    const former = [...new Set([...(await formerTips(git, ref)), alsoHeld ?? now])].filter((commit) => commit !== now);
    const commit = former.length > 0 && (await git.maybe(["merge-base", tip, ...former]));
    const isGone = commit && (await git.text(["rev-list", "-1", commit, "--not", ...published]));
    return isGone ? { ref, commit } : undefined;
  }

  const [own, fromBase] = await Promise.all([check(remoteRef(branch), remote, pushed), check(base.ref, baseCommit)]);
  return own ?? fromBase;
}

export function describeWithdrawn({ ref, commit }: Withdrawn): string {
  const name = shortName(ref);
  return (
    `${name} was force-pushed, and this branch still has commits that were removed from it, up to ${commit.slice(0, 12)}. ` +
    "A push would publish them again, so it is refused. To drop them and keep the commits made here, run " +
    `\`git rebase --autostash --onto ${shellWord(name)} ${commit.slice(0, 12)}\`. If the user wants one of them back, ` +
    "cherry-pick it after that."
  );
}
