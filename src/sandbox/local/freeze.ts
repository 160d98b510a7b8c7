import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { HOST_ENV, lock, withLock } from "./host.ts";
import { findProcesses, type Process, signal, threadsOf, watchBirths } from "./proc.ts";

// A shell takes a child that stops for one that was suspended, and the kernel hangs up on a stopped process whose
// parent ends. So that no process sees another one stopped, the oldest stop first and go on last.

/** The pids to continue, each written before it is stopped. */
const FROZEN = "frozen";
const THAW = `read -r; kill -CONT $(tac ${FROZEN}); rm -f ${FROZEN}`;
/** For a process in a system call that takes no signal. Once that returns, it runs nothing more. */
const STOP_MS = 5000;
const FREEZE_MS = 60_000;

/** The lock on a sandbox's disk is exclusive for as long as the sandbox is frozen. */
const diskOf = (folder: string) => join(folder, "disk");

/** Returns a function that thaws. The thaw also comes when this server dies, and holds the lock until it is done. */
async function startThawer(folder: string, held?: number): Promise<() => Promise<void>> {
  const thawer = spawn("bash", ["--norc", "-c", THAW, "sandbox-thaw"], {
    cwd: folder,
    env: HOST_ENV,
    detached: true,
    stdio: ["pipe", "ignore", "ignore", held ?? "ignore"],
  });
  await once(thawer, "spawn");
  const exited = once(thawer, "exit");
  return async () => {
    thawer.stdin?.destroy();
    await exited;
  };
}

/** For when the thawer was killed too. The caller holds the lock. */
async function thawIfFrozen(folder: string): Promise<void> {
  if (!existsSync(join(folder, FROZEN))) return;
  // The pids on the list mean nothing once the sandbox has ended.
  if (findProcesses(folder).inside.length === 0) return rm(join(folder, FROZEN), { force: true });
  const thaw = await startThawer(folder);
  await thaw();
}

const isStill = (pid: number) => threadsOf(pid).every(({ state }) => "TtZX".includes(state));

async function stopProcess(folder: string, pid: number): Promise<void> {
  // One that was stopped before stays so afterwards.
  if (threadsOf(pid).some(({ state }) => state === "T")) return;
  appendFileSync(join(folder, FROZEN), `${pid}\n`);
  signal(pid, "SIGSTOP");
  for (const deadline = Date.now() + STOP_MS; !isStill(pid) && Date.now() < deadline; ) await setTimeout(1);
}

/** A process may start others until it stops, so this looks again until it finds none that is new. */
async function stopAll(folder: string): Promise<void> {
  const deadline = Date.now() + FREEZE_MS;
  const startOf = new Map<number, number>();
  const isNew = ({ pid, startedAt }: Process) => startOf.get(pid) !== startedAt;

  async function stopInOrder(processes: Process[]): Promise<void> {
    if (Date.now() > deadline) throw new Error("the sandbox starts processes faster than they can be paused");
    // The sort is stable, and parents come first as it is.
    for (const process of processes.sort((a, b) => a.startedAt - b.startedAt)) {
      startOf.set(process.pid, process.startedAt);
      await stopProcess(folder, process.pid);
    }
  }

  const born = watchBirths();
  for (;;) {
    let found = findProcesses(folder).inside.filter(isNew);
    if (found.length === 0) return;
    // A short-lived process is over before a whole search is, so its successors are caught by a quicker one.
    while (found.length > 0) {
      await stopInOrder(found);
      found = born((pid) => startOf.has(pid)).filter(isNew);
    }
  }
}

/** Runs `work` while nothing in the sandbox runs, and nothing can start it. */
export async function whileFrozen(folder: string, work: () => Promise<void>): Promise<void> {
  const held = await lock(diskOf(folder), "exclusive");
  try {
    await thawIfFrozen(folder);
    const thaw = await startThawer(folder, held.fd);
    await stopAll(folder).then(work).finally(thaw);
  } finally {
    await thawIfFrozen(folder).finally(() => held.close());
  }
}

/** Runs `work` once no copy has the sandbox frozen, and keeps the next copy waiting. */
export function betweenFreezes<T>(folder: string, work: () => Promise<T>): Promise<T> {
  return withLock(diskOf(folder), "shared", () => thawIfFrozen(folder).then(work));
}
