// The files that release 0.1.0 kept in the state folder.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readdirSync, readlinkSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { listProcesses } from "../processes.ts";
import { namesIn, readIfThere } from "../state.ts";
import { remove } from "./system.ts";

const SCRATCH = /^(next|raw\.git|git-scratch.*|branch\.new)$/;
const RECORDS = /^(branch|journal|fetched|fetch-error|recreated|submodules-due|git\.lock)$/;
const WAIT_SECONDS = 20;

const matching = (stateDir: string, pattern: RegExp) => namesIn(stateDir).filter((name) => pattern.test(name));

export const hasOldState = (stateDir: string) => [SCRATCH, RECORDS].some((it) => matching(stateDir, it).length > 0);

export function removeScratch(stateDir: string): void {
  for (const name of matching(stateDir, SCRATCH)) remove(`${stateDir}/${name}`);
}

export function removeOldState(stateDir: string): void {
  removeScratch(stateDir);
  for (const name of matching(stateDir, RECORDS)) remove(`${stateDir}/${name}`);
}

/** The scripts of 0.1.0 outlive their server, and hold the `flock` of git.lock while they run. */
export async function withOldLock<Result>(stateDir: string, work: () => Promise<Result>): Promise<Result> {
  const lock = `${stateDir}/git.lock`;
  if (!existsSync(lock)) return work();
  const fd = openSync(lock, "r");
  try {
    // The lock belongs to the open file, so it stays ours after flock has ended.
    const flock = spawn("flock", ["--wait", String(WAIT_SECONDS), "3"], { stdio: ["ignore", "ignore", "ignore", fd] });
    const [code]: unknown[] = await once(flock, "exit");
    if (code !== 0) throw stillRunning(lock);
    return await work();
  } finally {
    closeSync(fd);
  }
}

function stillRunning(lock: string): UserError {
  const holder = listProcesses().find(({ pid }) => pid !== process.pid && hasOpen(pid, lock));
  const group = holder && /^.*\) \S \d+ (\d+)/s.exec(readIfThere(`/proc/${holder.pid}/stat`) ?? "")?.[1];
  const wayOut = group ? ` If it never ends, as with a stuck hook, stop it with \`kill -- -${group}\`.` : "";
  return new UserError(`A prepare, commit or push that release 0.1.0 began is still running. Wait for it.${wayOut}`);
}

function hasOpen(pid: number, file: string): boolean {
  try {
    return readdirSync(`/proc/${pid}/fd`).some((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`) === file);
  } catch {
    return false;
  }
}
