// All worktrees share the first one's .git, so one careless `rm -rf` there would take every branch's commits. A copy
// made of hard links takes no room, and git replaces its files rather than changing them, so the copy keeps its state.
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { STATE_DIR } from "../../protocol/messages.ts";
import { runProgram } from "../program.ts";
import { listRefs, setRefs } from "./refs.ts";
import type { Git } from "./run.ts";

const SPARE = `${STATE_DIR}/spare.git`;
const [NEXT, LAST] = [`${SPARE}.next`, `${SPARE}.last`];
/** In .git. A repository that lacks it is new, or has been deleted or replaced. */
const WHOLE = "sandbox-whole";

export const wholeMark = (root: string) => `${root}/.git/${WHOLE}`;

/** Links what `to` lacks. Files come and go while git works, so the caller judges the result by what is there. */
async function linkMissing(from: string, to: string): Promise<void> {
  mkdirSync(to, { recursive: true });
  const { errors, code } = await runProgram("cp", ["--archive", "--link", "--no-clobber", `${from}/.`, to]);
  const isSerious = code === null || /No space left|quota exceeded|cross-device|not permitted/.test(errors);
  if (isSerious) throw new Error(errors.slice(0, 2000) || "cp was killed");
}

const remove = (path: string) => rm(path, { recursive: true, force: true, maxRetries: 3 });

/** Call it under the `spare` lock. */
export async function renewSpare(root: string): Promise<void> {
  await remove(NEXT);
  await linkMissing(`${root}/.git`, NEXT);
  // A ref that was linked late may name objects that came after their folder's turn.
  await linkMissing(`${root}/.git/objects`, `${NEXT}/objects`);
  if (!existsSync(wholeMark(root)) || !existsSync(`${NEXT}/HEAD`)) return;
  await remove(`${NEXT}/${WHOLE}`);
  if (existsSync(SPARE)) {
    await remove(LAST);
    renameSync(SPARE, LAST);
  }
  renameSync(NEXT, SPARE);
  await remove(LAST);
}

/** Puts back what the repository at `git` lacks, and overwrites nothing. Resolves to whether there was a copy. */
export async function restoreSpare(git: Git): Promise<boolean> {
  const spare = [SPARE, LAST].find((folder) => existsSync(`${folder}/HEAD`));
  if (!spare) return false;
  await linkMissing(spare, `${git.cwd}/.git`);
  // A clone that took the repository's place has packed refs of its own, which hide the copy's.
  const prefixes = ["refs/heads", "refs/pushed", "refs/rescue", "refs/withdrawn"];
  const kept = await listRefs(git.at(spare, { GIT_DIR: spare }), ...prefixes);
  const present = await listRefs(git, ...prefixes);
  for (const [ref, commit] of kept) if (!present.has(ref)) await setRefs(git, "restored", { [ref]: commit });
  return true;
}
