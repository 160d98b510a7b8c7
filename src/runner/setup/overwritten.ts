// Uncommitted work that a set-up job wrote over. The step before the job has it.
import { isDependency } from "../git/ignored.ts";
import { createLookup, fromRaw, listPaths, type RawPath } from "../git/paths.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Undo } from "../undo/undo.ts";
import type { Before } from "./record.ts";

/** One for each path, in order. A folder's says only that it is there. */
export function stampsOf(folder: string, paths: RawPath[]): string[] {
  const lookup = createLookup(folder);
  return paths.map((path) => {
    const stats = lookup(path.replace(/\/$/, ""));
    return !stats ? "" : stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeMs}`;
  });
}

interface Others {
  edited: RawPath[];
  isShared: boolean;
}

/** Tracked files are put back. The rest are only named, since a script may well mean to change a `.env`. */
export async function rescueWork(
  worktree: Worktree,
  { work, stamps = [], step, branch }: Before,
  { edited, isShared }: Others,
  undo: Pick<Undo, "run">,
): Promise<string[]> {
  if (step === undefined || branch !== worktree.branch) return [];
  const now = stampsOf(worktree.path, work);
  const overwritten = work.filter((path, at) => now[at] !== stamps[at] && !edited.includes(path));
  if (overwritten.length === 0) return [];
  const tracked = new Set(isShared ? [] : await worktree.git.records(["ls-files", "-z"]));
  const back = overwritten.filter((path) => tracked.has(path));
  const named = overwritten.filter((path) => !tracked.has(path) && !isDependency(path));
  const notices: string[] = [];
  if (back.length > 0) {
    const { fields } = await undo.run({ step, paths: back.map(fromRaw) }, worktree);
    notices.push(
      `Set-up changed files that you had edited: ${listPaths(back)}. Your edits were put back, as step ${fields.step}.`,
    );
  }
  if (named.length > 0) {
    notices.push(
      `Set-up ${isShared ? "or another job " : ""}overwrote ${listPaths(named)}. ` +
        `For what was there, call repository_undo with step ${step} and those paths.`,
    );
  }
  return notices;
}
