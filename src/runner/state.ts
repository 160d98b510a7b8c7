import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  statfsSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { hasCode } from "../errors.ts";
import { STATE_DIR } from "../protocol/messages.ts";

export const HOME = "/root";
export const MARKER = `${STATE_DIR}/repository.json`;
export const CHANGED = `${STATE_DIR}/changed`;
const SAVED = `${STATE_DIR}/saved`;

export function readIfThere(path: string): string | null {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    // A process that exits while its /proc entry is read gives ESRCH.
    if (hasCode(error, "ENOENT") || hasCode(error, "ESRCH")) return null;
    throw error;
  }
}

/** A file that this program wrote. One that a crash cut short counts as missing. */
export function readJson<Value>(path: string): Value | undefined {
  const text = readIfThere(path);
  return text?.endsWith("}\n") ? JSON.parse(text) : undefined;
}

/** Nothing, for a folder that is not there. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (hasCode(error, "ENOENT")) return [];
    throw error;
  }
}

/** Readers, in any runner, see the old text or the new. */
export function replaceFile(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${dirname(path)}/.draft-${process.pid}`;
  writeFileSync(draft, text);
  renameSync(draft, path);
}

/** Returns whether it had to write. */
export function ensureFile(path: string, text: string): boolean {
  const isStale = readIfThere(path) !== text;
  if (isStale) replaceFile(path, text);
  return isStale;
}

export function freeBytes(): number {
  const { bavail, bsize } = statfsSync(HOME);
  return bavail * bsize;
}

export const isDiskFull = () => freeBytes() < 256 * 1024;

/** The time of this empty file is the disk's version. Jobs set it too, when they end. */
export function markChanged(): void {
  mkdirSync(STATE_DIR, { recursive: true });
  writeFileSync(CHANGED, "");
}

export function unsavedVersion(): string | null {
  const version = statSync(CHANGED, { bigint: true, throwIfNoEntry: false })?.mtimeNs.toString();
  const saved = lstatSync(SAVED, { throwIfNoEntry: false }) && readlinkSync(SAVED);
  return version === undefined || version === saved ? null : version;
}

/** A symlink holds the version without a block of its own, so this works on a full disk. */
export function markSaved(version: string): void {
  const draft = `${SAVED}.${process.pid}.${Date.now()}`;
  symlinkSync(version, draft);
  renameSync(draft, SAVED);
}
