import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { STATE_DIR } from "../../protocol/messages.ts";
import { maskText } from "../secrets/shown.ts";
import { namesIn, readIfThere, readJson, replaceFile } from "../state.ts";

const FOLDER = `${STATE_DIR}/branches`;

/** A change of a worktree's files that is under way. A commit is undefined on a branch that has none. */
export type Move =
  | { kind: "checkout"; to: string | undefined }
  | { kind: "switch"; from: string | undefined; to: string | undefined }
  | { kind: "discard"; to: string | undefined; untracked: string[] }
  | { kind: "merge"; from: string; step: number };

/** What is left to do before a worktree is ready, in this order. It is written first, so a crash skips nothing. */
export interface Due {
  move?: Move | undefined;
  /** What was ignored before the move, to be looked at after it. */
  ignored?: string[] | undefined;
  copies?: boolean | undefined;
  submodules?: boolean | undefined;
}

/** A branch that has been prepared. While it has a worktree, only the holder of its `files` lock changes it. */
export interface BranchRecord {
  branch: string;
  /** Its worktree, while it has one. */
  path?: string | undefined;
  due?: Due | undefined;
  /** The worktree that it had last, which its chat may still name. */
  formerPath?: string | undefined;
  /** It was the default branch, which the remote has since renamed. */
  renamedTo?: string | undefined;
}

/** A branch's name in a form that fits in a file's name. */
export const keyOf = (branch: string) => createHash("sha256").update(branch).digest("hex").slice(0, 20);

const fileOf = (branch: string, ending = "json") => `${FOLDER}/${keyOf(branch)}.${ending}`;

export const readRecord = (branch: string) => readJson<BranchRecord>(fileOf(branch));

export function allRecords(): BranchRecord[] {
  const names = namesIn(FOLDER).filter((name) => name.endsWith(".json"));
  return names.flatMap((name) => readJson<BranchRecord>(`${FOLDER}/${name}`) ?? []);
}

/** Whether the branch still has this worktree, with nothing due. */
export function isReady({ branch, path }: { branch: string; path: string }): boolean {
  const record = readRecord(branch);
  return record?.path === path && !record.due;
}

/** The time of the record's file. */
export const lastUse = (branch: string) => statSync(fileOf(branch), { throwIfNoEntry: false })?.mtimeMs;

export function markUsed(branch: string, at = Date.now()): void {
  utimesSync(fileOf(branch), at / 1000, at / 1000);
}

export function updateRecord(branch: string, changes: Omit<BranchRecord, "branch">): void {
  const usedAt = lastUse(branch);
  replaceFile(fileOf(branch), `${JSON.stringify({ ...readRecord(branch), branch, ...changes })}\n`);
  markUsed(branch, usedAt);
}

export function releaseWorktree(branch: string): void {
  updateRecord(branch, { path: undefined, due: undefined, formerPath: readRecord(branch)?.path });
}

/** For the branch's next result, whichever call and runner that is. */
export function leaveNotice(branch: string, notice: string): void {
  mkdirSync(FOLDER, { recursive: true });
  appendFileSync(fileOf(branch, "notice"), `${maskText(notice)}\n`);
}

export function takeNotices(branch: string): string[] {
  const file = fileOf(branch, "notice");
  if (!existsSync(file)) return [];
  const lines = readIfThere(file)?.split("\n") ?? [];
  rmSync(file, { force: true });
  return [...new Set(lines)].filter(Boolean);
}
