// Commits that somebody took off the remote by force, such as a leaked key. No branch here may publish them again.
import { statSync, utimesSync, writeFileSync } from "node:fs";
import { shellWord } from "../../shell.ts";
import { readIfThere } from "../state.ts";
import { filesUnder, fromRaw, onDisk } from "./paths.ts";
import { type BranchRefs, listRefs, remoteRef, setRefs, shortName } from "./refs.ts";
import { type Git, isAncestor } from "./run.ts";

const REFS = "refs/withdrawn/";

export interface Withdrawn {
  /** The remote branch that held them. */
  from: string;
  /** The newest of them that the local branch has. */
  commit: string;
  /** What the local branch should build on instead. */
  onto: string;
}

/** The forced moves in a remote branch's reflog. A force-push of our own is logged in other words. */
function forcedMoves(reflog: string): { before: string; after: string }[] {
  const moves = reflog.matchAll(/^([0-9a-f]{40}) ([0-9a-f]{40}) [^\t\n]*\t[^\n]*: forced-update$/gm);
  return [...moves].map(([, before = "", after = ""]) => ({ before, after }));
}

/** Call it before and after a fetch, which may prune a branch with its reflog. It sees commands' fetches too. */
export async function recordWithdrawn(git: Git): Promise<void> {
  const logs = `${git.cwd}/.git/logs/${remoteRef("")}`;
  const mark = `${git.cwd}/.git/sandbox-reflogs-read`;
  if (!statSync(logs, { throwIfNoEntry: false })) return;
  const [since, now] = [statSync(mark, { throwIfNoEntry: false })?.mtimeMs ?? 0, new Date(Date.now() - 1000)];
  const isRecent = (name: string) => (statSync(onDisk(logs, name), { throwIfNoEntry: false })?.mtimeMs ?? 0) >= since;
  for (const branch of [...filesUnder(logs, "")].filter(isRecent).map(fromRaw)) {
    for (const { before, after } of forcedMoves(readIfThere(logs + branch) ?? "")) {
      const tips = [...new Set((await listRefs(git, "refs/heads")).values())];
      const held = tips.length > 0 && (await git.maybe(["merge-base", before, ...tips]));
      if (held && !(await isAncestor(git, held, after)))
        await setRefs(git, "withdrawn", { [`${REFS}${before}/${branch}`]: before });
    }
  }
  writeFileSync(mark, "");
  utimesSync(mark, now, now);
}

/** What the branch's own remote or its base has is published already. */
export async function findWithdrawn(
  git: Git,
  { branch, tip, remote, base, withdrawn }: BranchRefs,
): Promise<Withdrawn | undefined> {
  const published = [remote, base.ref.startsWith(remoteRef("")) ? base.commit : undefined].flatMap(
    (commit) => commit ?? [],
  );
  for (const [ref, before] of tip ? withdrawn : []) {
    const commit = await git.maybe(["merge-base", tip ?? "", before]);
    if (!commit || !(await git.text(["rev-list", "-1", commit, "--not", ...published]))) continue;
    const from = ref.slice(`${REFS}${before}/`.length);
    // The part of the history that the remote branch kept is no reason to refuse.
    if (from !== branch && (await isAncestor(git, commit, remoteRef(from)))) continue;
    return { from, commit, onto: from === branch && remote ? `origin/${branch}` : shortName(base.ref) };
  }
  return undefined;
}

export function describeWithdrawn({ from, commit, onto }: Withdrawn): string {
  const id = commit.slice(0, 12);
  return (
    `origin/${from} was force-pushed, and this branch still has commits that were removed from it, up to ${id}. ` +
    "A push would publish them again, so it is refused. To drop them and keep the commits made here, run " +
    `\`git rebase --autostash --onto ${shellWord(onto)} ${id}\`. If the user wants one of them back, cherry-pick it after that.`
  );
}
