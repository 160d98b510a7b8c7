// Gives a new worktree the dependencies and local settings that the others have, so that it needs no install.
import { mkdirSync, readlinkSync, renameSync, type Stats, symlinkSync, unlinkSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { messageOf } from "../../errors.ts";
import { runProgram } from "../program.ts";
import { forgetSetup, inheritSetup, readSetup } from "../setup/record.ts";
import { readJson, replaceFile } from "../state.ts";
import { findEnvFiles, isDependency, listIncluded, whichIgnored } from "./ignored.ts";
import { type GitWorktree, gitDirOf } from "./layout.ts";
import { findObstacles } from "./obstacles.ts";
import {
  createLookup,
  filesUnder,
  isUnderAny,
  listPaths,
  nulEnded,
  onDisk,
  parentsOf,
  type RawPath,
  toRaw,
} from "./paths.ts";
import type { Git } from "./run.ts";
import { readStatus } from "./status.ts";
import type { Worktree } from "./worktree.ts";

const recordOf = (gitDir: string) => `${gitDir}/sandbox-copies.json`;
const stampOf = ({ size, mtimeMs, mode }: Stats) => `${size} ${Math.floor(mtimeMs)} ${mode}`;

/** Returns a test of whether an ignored file or folder is still as it was copied in or set up, and so holds no work. */
export function untouchedCopies({ path: folder, gitDir }: GitWorktree): (path: RawPath) => boolean {
  const stamps = new Map(Object.entries(readJson<Record<RawPath, string>>(recordOf(gitDir)) ?? {}));
  const lookup = createLookup(folder);
  return (path) => {
    for (const file of path.endsWith("/") ? filesUnder(folder, path) : [path]) {
      const stats = lookup(file);
      if (stats && stamps.get(file) !== stampOf(stats)) return false;
    }
    return true;
  };
}

/** Records the files as they are now, for `untouchedCopies`. `folder` is where they are, if not yet in the worktree. */
export function markUntouched({ path, gitDir }: GitWorktree, files: RawPath[], folder = path): void {
  const lookup = createLookup(folder);
  const stamps = readJson<Record<RawPath, string>>(recordOf(gitDir)) ?? {};
  for (const file of files) {
    const stats = lookup(file);
    if (stats && !stats.isDirectory()) stamps[file] = stampOf(stats);
  }
  replaceFile(recordOf(gitDir), `${JSON.stringify(stamps)}\n`);
}

/** The ignored paths of a worktree that are worth copying. `hooks` is the folder that git looks for hooks in. */
function chooseCopies(ignored: RawPath[], included: RawPath[], hooks: RawPath | undefined): RawPath[] {
  const isHook = (path: RawPath) => hooks !== undefined && path.startsWith(`${hooks}/`);
  const chosen = new Set(ignored.filter((path) => isDependency(path) || isHook(path)));
  const allIgnored = new Set(ignored);
  return [...chosen, ...included.filter((path) => isUnderAny(allIgnored, path) && !isUnderAny(chosen, path))];
}

async function offeredBy(source: Git): Promise<RawPath[]> {
  const [{ ignored }, included, hooks] = await Promise.all([
    readStatus(source),
    listIncluded(source),
    source.maybe(["config", "core.hooksPath"], { hooks: true }),
  ]);
  return chooseCopies(
    ignored,
    [...new Set([...findEnvFiles(source.cwd, ignored), ...included])],
    hooks?.replace(/^\.\/|\/$/g, ""),
  );
}

/** Those that have room in the worktree and would be ignored there, if only by a .gitignore that comes with them. */
async function wantedBy({ git, path: folder }: Worktree, offered: RawPath[]): Promise<RawPath[]> {
  const free = offered.filter((path) => findObstacles(folder, [path]).length === 0);
  const ignored = await whichIgnored(git, free);
  const rules = new Set(free.filter((path) => path.endsWith("/.gitignore")));
  return free.filter((path) => ignored.has(path) || parentsOf(path).some((parent) => rules.has(`${parent}.gitignore`)));
}

async function run(command: string, args: string[], cwd: string, input?: Buffer): Promise<Buffer> {
  const { output, errors, code } = await runProgram(command, args, cwd, input);
  // A process in the other worktree may delete a file before its turn comes.
  const serious = errors.split("\n").find((line) => line && !line.endsWith("No such file or directory"));
  if (code !== 0 && (serious || !errors)) throw new Error(serious ?? "the copy was interrupted");
  return output;
}

/** A link that leads into the source would let one branch change another, so it is turned to the same place here. */
async function turnLinks(staging: string, source: string, target: string): Promise<void> {
  const found = await run("find", [".", "-type", "l", "-lname", "/*", "-print0"], staging);
  for (const link of found.toString("latin1").split("\0").slice(0, -1)) {
    const leadsTo = readlinkSync(onDisk(staging, link), "latin1");
    if (!`${leadsTo}/`.startsWith(`${toRaw(source)}/`)) continue;
    unlinkSync(onDisk(staging, link));
    symlinkSync(Buffer.from(toRaw(target) + leadsTo.slice(toRaw(source).length), "latin1"), onDisk(staging, link));
  }
}

/** Each path arrives whole or not at all. */
async function copyPaths(source: string, worktree: Worktree, paths: RawPath[], stagingRoot: string): Promise<void> {
  const names = paths.map((path) => path.replace(/\/$/, ""));
  const staging = await mkdtemp(`${stagingRoot}/`);
  const copy = ["cp", "--archive", "--reflink=auto", "--parents", `--target-directory=${staging}`, "--"];
  await run("xargs", ["-0", ...copy], source, nulEnded(names));
  await turnLinks(staging, source, worktree.path);
  const arrived = names.filter(createLookup(staging));
  markUntouched(worktree, arrived, staging);
  for (const name of arrived) {
    mkdirSync(onDisk(worktree.path, parentsOf(name).at(-1) ?? ""), { recursive: true });
    renameSync(onDisk(staging, name), onDisk(worktree.path, name));
  }
}

export interface Source {
  path: string;
  /** Whether a job is at work there, and so may be halfway through an install. */
  busy: boolean;
}

/** Each path comes from the first source that has it. Resolves to notes: a failure costs only an install. */
export async function copyInto(worktree: Worktree, sources: Source[]): Promise<string[]> {
  const stagingRoot = `${worktree.gitDir}/sandbox-copying`;
  const clear = () => rm(stagingRoot, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
  const notes: string[] = [];
  forgetSetup(worktree.gitDir);
  const offers = await Promise.all(sources.map(({ path }) => offeredBy(worktree.git.at(path)).catch(() => [])));
  for (const [index, { path, busy }] of sources.entries()) {
    const gitDir = gitDirOf(path);
    if (!gitDir) continue;
    const before = readSetup(gitDir);
    // Half an install is of no use, and this worktree's own set-up will make a whole one.
    const offered = (offers[index] ?? []).filter((one) => !(before.run && isDependency(one)));
    const paths = await wantedBy(worktree, offered);
    if (paths.length === 0) continue;
    try {
      mkdirSync(stagingRoot, { recursive: true });
      await copyPaths(path, worktree, paths, stagingRoot);
      if (readSetup(gitDir).lastJob === before.lastJob) inheritSetup({ path, gitDir }, worktree, paths);
      const doubt =
        busy && paths.some(isDependency) ? " A job was running there, so install again if they seem incomplete." : "";
      notes.push(`Copied from ${path}: ${listPaths(paths)}.${doubt}`);
    } catch (error) {
      notes.push(`Not copied from ${path}: ${listPaths(paths)} (${messageOf(error).slice(0, 200)}).`);
    }
    await clear();
  }
  return notes;
}
