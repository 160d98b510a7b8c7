import { renameSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { clip } from "../../report.ts";
import { DISK_FULL, explainFailure } from "../failure.ts";
import { runProgram } from "../program.ts";

/** New worktrees leave room to work in: this much, or this share of a small disk. */
const SPARE_BYTES = 256 * 1024 * 1024;
const SPARE_SHARE = 0.05;

export function isShortOfRoom(folder: string): boolean {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return bavail * bsize < Math.min(SPARE_BYTES, blocks * bsize * SPARE_SHARE);
}

/** Git does not always say that it is a full disk that stopped it. */
export function reasonFor(error: unknown, folder: string): string {
  const reason = clip(explainFailure(error).message, 1000);
  return isShortOfRoom(folder) && !reason.includes(DISK_FULL) ? `${DISK_FULL} ${reason}` : reason;
}

export const remove = (path: string) => rmSync(path, { recursive: true, force: true });

/** Replaces a file in one step, with text that has one character a byte. */
export function replaceBytes(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, "latin1");
  renameSync(`${path}.new`, path);
}

export async function mustRun(command: string, args: string[], cwd: string, input?: Buffer): Promise<void> {
  const { errors, code } = await runProgram(command, args, cwd, input);
  if (code !== 0) throw new UserError(`${command} failed. ${errors.slice(-2000)}`.trim());
}

/** A checkpoint holds only what has reached the disk, so this comes before the only other copy is given up. */
export const flushDisk = (folder: string) => mustRun("sync", ["--file-system", "."], folder);
