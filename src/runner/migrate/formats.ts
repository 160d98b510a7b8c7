// The text formats of release 0.1.0, which docs/upgrading.md describes.
import { UserError } from "../../errors.ts";
import { parentsOf, type RawPath } from "../git/paths.ts";

const SHELVES = "refs/shelves/";
const BLOCK_START = "# Ignored on an earlier branch. Delete a line to let repository_commit take that path.";
const BLOCK_END = "# End of the paths from earlier branches.";

export const shelfRef = (branch: string) => `${SHELVES}${branch}.shelf`;
export const branchOfShelf = (ref: string) => /^refs\/shelves\/(.+)\.shelf$/.exec(ref)?.[1];

/** The state that a switch was to reach. */
export interface Journal {
  branch: string;
  /** Undefined for a branch with no commit. */
  tip: string | undefined;
  shelf: string | undefined;
  /** The commit that holds the files being left, and the ref that it must stay under. */
  from: string | undefined;
  keep: string | undefined;
}

const JOURNAL = /^1 ([^ \n]+)((?: (?:[0-9a-f]{40}|-)){3}) (refs\/[^ \n]+|-)\n?$/;

/** An empty journal means that no file is half switched. */
export function parseJournal(text: string, file: string): Journal | undefined {
  if (text === "") return undefined;
  const [, branch, commits, ref] = JOURNAL.exec(text) ?? [];
  if (!branch) {
    throw new UserError(
      `${file} records an unfinished branch switch, but it is damaged or not of version 1, so nothing was changed. ` +
        "Finish the switch with the release that began it, or delete that file to take the worktree as it is.",
    );
  }
  const parts = `${commits} ${ref}`.slice(1).split(" ");
  const [tip, shelf, from, keep] = parts.map((part) => (part === "-" ? undefined : part));
  return { branch, tip, shelf, from, keep };
}

/** The `st_mode` of files. A snapshot's message has those that git's own two modes do not cover. */
export type Modes = [path: RawPath, mode: number][];

export function showModes(modes: Modes): string {
  const escaped = (path: RawPath) => path.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
  const unusual = modes.filter(([, mode]) => mode !== 0o100644 && mode !== 0o100755);
  return unusual.map(([path, mode]) => `mode ${mode.toString(16)} ${escaped(path)}\n`).join("");
}

export function parseModes(message: string): Modes {
  const unescaped = (path: string) => path.replace(/\\([\\n])/g, (_, letter) => (letter === "n" ? "\n" : "\\"));
  return message.split("\n").flatMap((line): Modes => {
    const [, mode, path] = /^mode ([0-9a-f]{4}) (.+)$/s.exec(line) ?? [];
    return mode && path ? [[unescaped(path), Number.parseInt(mode, 16)]] : [];
  });
}

/** A pattern cannot hold a line break, so a wildcard stands for it. */
const withoutBreaks = (path: RawPath) => path.replace(/[\r\n]/g, "?");

/** The ignore pattern for one path. */
export const patternFor = (path: RawPath) => `/${withoutBreaks(path.replace(/[\\*?[ ]/g, "\\$&"))}`;

export interface Excludes {
  hasBlock: boolean;
  /** The file without the block. */
  rest: string;
  /** The path in the block that is, or holds, this one. */
  carrierOf(path: RawPath): RawPath | undefined;
}

/** Reads `.git/info/exclude`, given one character a byte. */
export function parseExcludes(text: string): Excludes {
  const carried = new Set<RawPath>();
  let rest = "";
  let isInside = false;
  for (const ended of text.split(/(?<=\n)/)) {
    const line = ended.replace(/\n$/, "");
    if (line === BLOCK_START) isInside = true;
    else if (line === BLOCK_END) isInside = false;
    else if (isInside && /^\/./s.test(line)) carried.add(line.slice(1).replace(/\\(.)/gs, "$1"));
    else rest += ended;
  }
  const carrierOf = (path: RawPath) => [...parentsOf(path), path].find((one) => carried.has(withoutBreaks(one)));
  return { hasBlock: rest !== text, rest, carrierOf };
}
