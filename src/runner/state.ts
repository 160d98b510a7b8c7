import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { hasCode } from "../errors.ts";
import { STATE_DIR } from "./messages.ts";

const CHANGED = `${STATE_DIR}/changed`;
const SAVED = `${STATE_DIR}/saved`;
const RESERVE = `${STATE_DIR}/reserve`;
const RESERVE_BYTES = 1024 * 1024;

export function readIfThere(path: string): string | null {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    // A process that exits while its /proc entry is read gives ESRCH.
    if (hasCode(error, "ENOENT") || hasCode(error, "ESRCH")) return null;
    throw error;
  }
}

/** Readers, in any runner, see the old text or the new. */
export function replaceFile(path: string, text: string): void {
  withReserve(() => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.${process.pid}`, text);
    renameSync(`${path}.${process.pid}`, path);
  });
}

/** Holds some disk back, so that on a full one there is still room to run the command that clears it. */
export function keepReserve(): void {
  if (statSync(RESERVE, { throwIfNoEntry: false })?.size === RESERVE_BYTES) return;
  try {
    writeFileSync(RESERVE, Buffer.alloc(RESERVE_BYTES));
  } catch {
    rmSync(RESERVE, { force: true });
  }
}

export function withReserve<Result>(write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    if (!hasCode(error, "ENOSPC")) throw error;
    rmSync(RESERVE, { force: true });
    return write();
  }
}

/** The time of this empty file is the disk's version. Jobs set it too, when they end. */
export function markChanged(): void {
  mkdirSync(STATE_DIR, { recursive: true });
  writeFileSync(CHANGED, "");
}

export function unsavedVersion(): string | null {
  const version = statSync(CHANGED, { bigint: true, throwIfNoEntry: false })?.mtimeNs.toString();
  return version === undefined || version === readIfThere(SAVED) ? null : version;
}

export function markSaved(version: string): void {
  replaceFile(SAVED, version);
}
