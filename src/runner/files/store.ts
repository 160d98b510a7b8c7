import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { BeforeChange } from "../../protocol/files.ts";
import { gitDirOf } from "../git/layout.ts";
import type { Pace } from "./pace.ts";
import { isOnDisk } from "./paths.ts";

export interface NewContent {
  data: Buffer;
  /** The file whose mode and owner carry over. */
  like: fs.Stats | undefined;
  executable?: boolean | undefined;
}

/**
 * Makes every change or none; `undefined` deletes. Symlinks in the paths are already followed. All content is on disk
 * before the first rename, so a full disk stops the work while the old files are still in place.
 */
export async function store(
  changes: Map<string, NewContent | undefined>,
  pace: Pace,
  beforeChange?: BeforeChange,
): Promise<void> {
  beforeChange?.([...changes.keys()]);
  const undo: (() => void)[] = [];
  const backups: string[] = [];
  try {
    const staged: [temporary: string, path: string][] = [];
    for (const [path, content] of changes) {
      if (content) staged.push([stage(path, content, undo), path]);
      await pace();
    }
    for (const [temporary, path] of staged) {
      // A lone rename is all or nothing by itself.
      if (changes.size > 1 && isOnDisk(path)) setAside(path, fs.linkSync);
      else if (changes.size > 1) undo.push(() => fs.rmSync(path, { force: true }));
      fs.renameSync(temporary, path);
      if (changes.size > 1) await pace();
    }
    for (const [path, content] of changes) if (!content) setAside(path, fs.renameSync);
  } catch (error) {
    for (const step of undo.reverse()) attempt(step);
    throw error;
  }
  for (const backup of backups) attempt(() => fs.unlinkSync(backup));

  function setAside(path: string, keep: (from: string, to: string) => void): void {
    const backup = spareName(path);
    keep(path, backup);
    backups.push(backup);
    undo.push(() => {
      fs.renameSync(backup, path);
      // Renaming one link of a file onto another leaves both.
      fs.rmSync(backup, { force: true });
    });
  }
}

function stage(path: string, { data, like, executable }: NewContent, undo: (() => void)[]): string {
  makeFolder(dirname(path), undo);
  const temporary = spareName(path);
  const fd = fs.openSync(temporary, "wx", like ? 0o600 : 0o666);
  undo.push(() => fs.rmSync(temporary, { force: true }));
  try {
    fs.writeFileSync(fd, data);
    const fresh = fs.fstatSync(fd);
    // The owner goes first, because changing it clears the set-id bits.
    if (like && (like.uid !== fresh.uid || like.gid !== fresh.gid)) fs.fchownSync(fd, like.uid, like.gid);
    const mode = (like ?? fresh).mode & 0o7777;
    fs.fchmodSync(fd, executable === undefined ? mode : executable ? mode | ((mode & 0o444) >> 2) : mode & ~0o111);
  } finally {
    fs.closeSync(fd);
  }
  return temporary;
}

function makeFolder(folder: string, undo: (() => void)[]): void {
  if (fs.existsSync(folder)) return;
  makeFolder(dirname(folder), undo);
  fs.mkdirSync(folder);
  undo.push(() => fs.rmdirSync(folder));
}

/** In a repository this is in its git folder, so that no commit takes it: not one made meanwhile, nor one after a crash. */
function spareName(path: string): string {
  const name = `.${randomUUID()}.tmp`;
  const { dev, mode } = fs.statSync(dirname(path));
  // A rename cannot cross file systems, and a set-group-id folder gives its group only to files made in it.
  for (let folder = dirname(path); folder !== "/" && !(mode & 0o2000); folder = dirname(folder)) {
    const gitDir = gitDirOf(folder);
    if (gitDir && fs.statSync(gitDir).dev === dev) return join(gitDir, name);
  }
  return join(dirname(path), name);
}

/** One failed step of tidying must stop neither the others nor the real outcome from being reported. */
function attempt(step: () => void): void {
  try {
    step();
  } catch {}
}
