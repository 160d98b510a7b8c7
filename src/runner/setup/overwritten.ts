// Uncommitted work that a set-up job wrote over. An undo step has it, from before the job or from after a later edit.
import { relative } from "node:path";
import { isDependency } from "../git/ignored.ts";
import { createLookup, fromRaw, isWithin, listPaths, type RawPath, toRaw } from "../git/paths.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Undo } from "../undo/undo.ts";
import { type Kept, type Run, readSetup, updateSetup } from "./record.ts";

/** A folder's stamp says only that it is there. */
function createStamper(folder: string): (path: RawPath) => string {
  const lookup = createLookup(folder);
  return (path) => {
    const stats = lookup(path.replace(/\/$/, ""));
    if (!stats) return "";
    return stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeMs}`;
  };
}

export function keptBy(step: number | undefined, folder: string, paths: RawPath[]): Kept[] {
  const stampOf = createStamper(folder);
  return step === undefined ? [] : paths.map((path) => ({ path, stamp: stampOf(path), step }));
}

/** For a file tool that has just changed these absolute paths, under the `files` lock. */
export function keepEdit(worktree: Worktree, absolute: string[], undo: Pick<Undo, "beginEdit">): void {
  const { path: folder, gitDir } = worktree;
  const { run } = readSetup(gitDir);
  if (!run) return;
  const paths = absolute.filter((path) => isWithin(path, folder)).map((path) => toRaw(relative(folder, path)));
  const edits = keptBy(undo.beginEdit(worktree, "set-up, still running", absolute), folder, paths);
  updateSetup(gitDir, { run: { ...run, edits: [...(run.edits ?? []), ...edits] } });
}

/** Tracked files are put back. The rest are only named, since a script may well mean to change a `.env`. */
export async function rescueWork(worktree: Worktree, run: Run, isShared: boolean, undo: Pick<Undo, "run">) {
  if (run.before.branch !== worktree.branch) return [];
  const latest = new Map([...(run.before.kept ?? []), ...(run.edits ?? [])].map((one) => [one.path, one]));
  const stampOf = createStamper(worktree.path);
  const overwritten = [...latest.values()].filter(({ path, stamp }) => stampOf(path) !== stamp);
  if (overwritten.length === 0) return [];
  const tracked = new Set(isShared ? [] : await worktree.git.records(["ls-files", "-z"]));
  const notices: string[] = [];
  for (const step of new Set(overwritten.map((one) => one.step))) {
    const paths = overwritten.filter((one) => one.step === step).map(({ path }) => path);
    const back = paths.filter((path) => tracked.has(path));
    const named = paths.filter((path) => !tracked.has(path) && !isDependency(path));
    if (back.length > 0) {
      const { fields } = await undo.run({ step, paths: back.map(fromRaw) }, worktree);
      notices.push(`Set-up overwrote your edits to ${listPaths(back)}. They were put back, as step ${fields.step}.`);
    }
    if (named.length > 0) {
      const advice = `For what was there, call repository_undo with step ${step} and those paths.`;
      notices.push(`Set-up ${isShared ? "or another call " : ""}overwrote ${listPaths(named)}. ${advice}`);
    }
  }
  return notices;
}
