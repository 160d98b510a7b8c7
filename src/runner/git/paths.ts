import { lstatSync, readdirSync, rmdirSync, type Stats, unlinkSync } from "node:fs";
import { hasCode } from "../../errors.ts";
import { showPath } from "../files/collect.ts";
import { decode, encode } from "../files/text.ts";

const NAMED = 10;

/** A path as git gives it, one character a byte, since a file's name need not be UTF-8. It starts at the worktree. */
export type RawPath = string;

export const toRaw: (path: string) => RawPath = encode;
export const fromRaw: (path: RawPath) => string = decode;

/** The path for a file system call. */
export const onDisk = (folder: string, path: RawPath) => Buffer.from(`${toRaw(folder)}/${path}`, "latin1");

/** The input of a `-z --stdin` command. */
export const nulEnded = (records: RawPath[]) => Buffer.from(records.map((one) => `${one}\0`).join(""), "latin1");

/** The folders that lead to a path, outermost first, each with its slash. */
export function parentsOf(path: RawPath): RawPath[] {
  const parents: RawPath[] = [];
  for (let end = path.indexOf("/"); end >= 0 && end < path.length - 1; end = path.indexOf("/", end + 1)) {
    parents.push(path.slice(0, end + 1));
  }
  return parents;
}

/** Whether the path is one of the names, or is in a folder among them, which has its slash. */
export const isUnderAny = (names: Set<RawPath>, path: RawPath) =>
  names.has(path) || parentsOf(path).some((parent) => names.has(parent));

export const isWithin = (path: string, folder: string) => `${path}/`.startsWith(`${folder}/`);

/** Returns an `lstat` that finds nothing behind a symlink or a file, as git sees a worktree. It remembers folders. */
export function createLookup(folder: string): (path: RawPath) => Stats | undefined {
  const isFolder = new Map<RawPath, boolean>();
  const stat = (path: RawPath) => lstatSync(onDisk(folder, path.replace(/\/$/, "")), { throwIfNoEntry: false });
  return (path) => {
    for (const parent of parentsOf(path)) {
      if (!isFolder.has(parent)) isFolder.set(parent, stat(parent)?.isDirectory() ?? false);
      if (!isFolder.get(parent)) return undefined;
    }
    return stat(path);
  };
}

/** Everything but folders under `path`, which ends in a slash. */
export function* filesUnder(folder: string, path: RawPath): Generator<RawPath> {
  for (const entry of readdirSync(onDisk(folder, path), { withFileTypes: true, encoding: "latin1" })) {
    if (entry.isDirectory()) yield* filesUnder(folder, `${path}${entry.name}/`);
    else yield path + entry.name;
  }
}

/** Deletes files, and the folders that this leaves empty. It follows no symlink. */
export function removeFiles(folder: string, paths: RawPath[]): void {
  const lookup = createLookup(folder);
  const files = paths.filter((path) => lookup(path)?.isDirectory() === false);
  for (const path of files) unlinkSync(onDisk(folder, path));
  const innermostFirst = [...new Set(files.flatMap(parentsOf))].sort().reverse();
  for (const parent of innermostFirst) {
    try {
      rmdirSync(onDisk(folder, parent));
    } catch (error) {
      if (!hasCode(error, "ENOTEMPTY")) throw error;
    }
  }
}

/** The first few, for a sentence. */
export function listPaths(paths: RawPath[]): string {
  const shown = paths.slice(0, NAMED).map((path) => showPath(fromRaw(path)).slice(0, 200));
  return shown.join(", ") + (paths.length > NAMED ? ` and ${paths.length - NAMED} more` : "");
}
