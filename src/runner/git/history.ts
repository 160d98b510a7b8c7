import type { BranchRefs } from "./refs.ts";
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
