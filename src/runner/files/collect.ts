// What listing and searching share: where to look, and when to stop.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import type { FileRequests } from "../../protocol/files.ts";
import { BODY_CHARS } from "../../report.ts";
import { streamGit } from "./git.ts";
import { type Glob, parseGlob } from "./globs.ts";
import { DEADLINE_MS } from "./pace.ts";
import { notFound, realPath, resolvePath, statFile } from "./paths.ts";

export interface Target {
  folder: string;
  /** Set when the path names one file, which is in `folder`. */
  file: string | undefined;
  /** How results spell the path: the file, or the folder with a slash. Empty for the working directory. */
  shown: string;
  globs: Glob[];
  withIgnored: boolean;
}

export interface Output {
  /** Aborts once the lines fill a body, or at the deadline. */
  signal: AbortSignal;
  add: (line: string) => void;
}

export function findTarget({ path = ".", glob = "" }: FileRequests["listFiles"], cwd: string): Target {
  const absolute = resolvePath(path, cwd);
  const inner = relative(cwd, absolute);
  const name = inner === ".." || inner.startsWith("../") ? absolute : inner;
  const real = realPath(absolute);
  if (statSync(real, { throwIfNoEntry: false })?.isDirectory()) {
    const shown = name === "" ? "" : join(name, "/");
    const globs = parseGlob(glob, [shown, join(absolute, "/")]);
    return { folder: real, file: undefined, shown, globs, withIgnored: false };
  }
  if (!statFile(real)) throw notFound(absolute);
  return { folder: dirname(real), file: basename(real), shown: name, globs: [], withIgnored: true };
}

/** Collects the lines that `look` finds. A folder that was asked for by name is looked into even if it is ignored. */
export async function collectLines(target: Target, look: (target: Target, output: Output) => Promise<void>) {
  const controller = new AbortController();
  const { signal } = controller;
  const lines: string[] = [];
  let chars = 0;
  let note: string | undefined;
  const stop = (why: string) => {
    note ??= `${why} Narrow it with path or glob.`;
    controller.abort();
  };
  const add = (line: string) => {
    chars += line.length + 1;
    if (chars > BODY_CHARS) stop("Cut to fit: there are more.");
    else lines.push(line);
  };
  const timer = setTimeout(stop, DEADLINE_MS, `Stopped after ${DEADLINE_MS / 1000} s: there may be more.`);
  try {
    await look(target, { signal, add });
    if (lines.length === 0 && !target.withIgnored && target.shown !== "" && (await isIgnored(target.folder, signal))) {
      await look({ ...target, withIgnored: true }, { signal, add });
    }
  } finally {
    clearTimeout(timer);
    controller.abort();
  }
  return { lines, note };
}

async function isIgnored(folder: string, signal: AbortSignal): Promise<boolean> {
  const root = findWorktree(folder);
  if (root === undefined || root === folder) return false;
  const args = ["check-ignore", "--quiet", "--no-index", "--", `./${relative(root, folder)}`];
  return streamGit({ args, folder: root, separator: "\n", take: () => {}, signal });
}

/** The top of the worktree that holds the folder, found without the cost of asking git. */
export function findWorktree(folder: string): string | undefined {
  if (basename(folder) === ".git") return undefined;
  if (existsSync(join(folder, ".git"))) return folder;
  return folder === "/" ? undefined : findWorktree(dirname(folder));
}

/** Quoted if it would not read as one line. */
export function showPath(path: string): string {
  return /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
}
