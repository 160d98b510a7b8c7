// What set-up has done in a worktree. It is kept in the git folder, so it stays when another branch takes that over.
import { existsSync, rmSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { GitWorktree } from "../git/layout.ts";
import { fromRaw, type RawPath } from "../git/paths.ts";
import { ensureFile, readJson } from "../state.ts";
import { folderOf, lockedVersions, parseManifest } from "./files.ts";
import { readFiles } from "./inputs.ts";
import { keyOf, type Task } from "./plan.ts";

export interface Entry extends Pick<Task, "recipe" | "key" | "inputs" | "outputs"> {
  outcome: "started" | "done" | "failed";
  /** Ignored paths that appeared during an install, such as a generated client. */
  generated?: string[] | undefined;
}

/** A file of the user's, and the undo step that has it as it was stamped. */
export interface Kept {
  path: RawPath;
  stamp: string;
  step: number;
}

/** How the worktree stood when a job began. */
export interface Before {
  at: number;
  branch: string;
  /** Paths that were changed or untracked, and ignored ones that held work. */
  work: RawPath[];
  kept?: Kept[];
  /** The undo step that holds the work, if there was any. */
  step?: number | undefined;
  ignored: RawPath[];
  /** Whether another process could write there. */
  shared: boolean;
}

/** A job whose outcome has not been taken in yet. */
export interface Run {
  jobId: string;
  tasks: Pick<Task, "title" | "kind">[];
  before: Before;
  /** What file tools have written since. */
  edits?: Kept[];
}

/** Only the holder of the branch's `files` lock changes it. */
export interface SetupRecord {
  /** By the task's title. */
  entries: Record<string, Entry>;
  run?: Run | undefined;
  lastJob?: string | undefined;
  /** How many jobs in a row were cut off. */
  cutOff?: number | undefined;
  /** The branch that was last prepared here, if that was with `setup: false`. */
  skippedBy?: string | undefined;
}

const fileOf = (gitDir: string) => `${gitDir}/sandbox-setup.json`;

export const readSetup = (gitDir: string) => readJson<SetupRecord>(fileOf(gitDir)) ?? { entries: {} };

export function updateSetup(gitDir: string, changes: Partial<SetupRecord>): void {
  ensureFile(fileOf(gitDir), `${JSON.stringify({ ...readSetup(gitDir), ...changes })}\n`);
}

export const forgetSetup = (gitDir: string) => rmSync(fileOf(gitDir), { force: true });

export const isThere = (folder: string, path: string) => existsSync(resolve(folder, path));

export function entryOf({ recipe, key, inputs, outputs }: Task, outcome: Entry["outcome"], last?: Entry): Entry {
  return { recipe, key, inputs, outputs, outcome, generated: last?.generated };
}

/** npm writes its receipt even when it installs nothing, as with `--package-lock-only`. */
function hasPackagesOf(folder: string, lock: string): boolean {
  return lockedVersions(readFiles(folder, [lock]).get(lock)).every(([path, version]) => {
    const manifest = `${folderOf(lock)}${path}/package.json`;
    const text = readFiles(folder, [manifest]).get(manifest);
    return text !== undefined && (version === undefined || version === parseManifest(text).version);
  });
}

/** Whether a command has installed from the lock file as it is now, as `npm install some-package` does. */
export function isInstalledByHand(folder: string, task: Task, entry: Entry | undefined): boolean {
  if (!task.receipt || (entry && (entry.outcome !== "done" || entry.recipe !== task.recipe))) return false;
  const timeOf = (path: string) => statSync(`${folder}/${path}`, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const installedAt = timeOf(task.receipt);
  return (
    entry?.key !== task.key && task.inputs.every((path) => timeOf(path) <= installedAt && hasPackagesOf(folder, path))
  );
}

/** Passes on what was done in `source`, where its results were `copied` and still match the lock files there. */
export function inheritSetup(source: GitWorktree, target: GitWorktree, copied: RawPath[]): void {
  const names = copied.map(fromRaw);
  const inherited = Object.entries(readSetup(source.gitDir).entries).flatMap(([title, entry]) => {
    const { outputs, inputs, recipe, key, outcome, generated = [] } = entry;
    if (!outputs.some((output) => names.some((name) => name.startsWith(output)))) return [];
    const needed = [...outputs, ...generated.filter((path) => isThere(source.path, path))];
    const isWhole = outcome === "done" && needed.every((output) => isThere(target.path, output));
    const holds = isWhole && keyOf(recipe, inputs, readFiles(source.path, inputs)) === key;
    return [[title, { ...entry, outcome: holds ? "done" : "started" }] as const];
  });
  if (inherited.length === 0) return;
  updateSetup(target.gitDir, { entries: { ...readSetup(target.gitDir).entries, ...Object.fromEntries(inherited) } });
}
