import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { STATE_DIR } from "../../protocol/messages.ts";
import { readIfThere, readJson } from "../state.ts";

const JOBS_DIR = `${STATE_DIR}/jobs`;
export const LOG_BYTES = 1024 ** 3;
const KEPT_JOBS = 200;
const KEPT_LOG_BYTES = 2 * LOG_BYTES;
/** A wrapper writes its pid within milliseconds. One that has not after this long never ran. */
const START_MS = 10_000;

/** Where a job runs, and for whom. */
export interface Origin {
  cwd: string;
  /** The branch in whose worktree it is an undo step, and that step. */
  branch?: string | undefined;
  step?: number | undefined;
  /** Whether it may write in worktrees that are not its branch's. */
  reachesOut?: boolean | undefined;
  /** For a git command that the runner started so that its hooks can run: what to call it. */
  hooks?: string | undefined;
}

export interface JobRecord extends Origin {
  /** The start of the command, for listings. */
  command: string;
  service: boolean;
  interactive: boolean;
  startedAt: number;
}

export interface Job extends JobRecord {
  id: string;
  dir: string;
  log: string;
}

const ENDINGS = ["exited", "timedOut", "stopped", "logFailed"] as const;

export interface JobState {
  status: "running" | "lost" | (typeof ENDINGS)[number];
  /** The wrapper's, while it runs. */
  pid?: number;
  exitCode?: number;
}

export function jobAt(id: string, record: JobRecord): Job {
  return { ...record, id, dir: `${JOBS_DIR}/${id}`, log: `${JOBS_DIR}/${id}/output.log` };
}

export function findJob(id: string): Job | undefined {
  // A record that a crash cut short belongs to a job that never started.
  const record = /^[a-z0-9]+$/.test(id) && readJson<JobRecord>(`${JOBS_DIR}/${id}/job.json`);
  return record ? jobAt(id, record) : undefined;
}

/** Newest first: an id begins with its time. */
export function jobIds(): string[] {
  mkdirSync(JOBS_DIR, { recursive: true });
  return readdirSync(JOBS_DIR).sort().reverse();
}

export function stateOf(job: Job): JobState {
  const recorded = recordedState(job);
  if (recorded.status !== "running") return recorded;
  const { pid } = recorded;
  // The command line tells the wrapper from a process that has its pid after a restore.
  const alive = pid ? readIfThere(`/proc/${pid}/cmdline`)?.includes(job.id) : Date.now() - job.startedAt < START_MS;
  if (alive) return recorded;
  const final = recordedState(job);
  return final.status === "running" ? { status: "lost" } : final;
}

function recordedState(job: Job): JobState {
  const text = readIfThere(`${job.dir}/state`);
  return text === null ? { status: "lost" } : parseState(text);
}

/** The wrapper writes in place, so a read can see only the start of its line. A part counts once its end is there. */
export function parseState(text: string): JobState {
  const [, pid, ending, code] = /^(\d+)\s(?:(\w+) (\d+)\n)?/.exec(text) ?? [];
  const status = ENDINGS.find((known) => known === ending);
  if (status) return { status, exitCode: Number(code) };
  return pid ? { status: "running", pid: Number(pid) } : { status: "running" };
}

export const logSize = (log: string) => statSync(log, { throwIfNoEntry: false })?.size ?? 0;

/** Returns a function that lists the running jobs. It reads a finished job once. */
export function trackRunning(): () => Job[] {
  let finished = new Set<string>();
  return () => {
    const running: Job[] = [];
    const ended = new Set<string>();
    for (const id of jobIds()) {
      const job = finished.has(id) ? undefined : findJob(id);
      if (job && stateOf(job).status === "running") running.push(job);
      else if (job || finished.has(id)) ended.add(id);
    }
    finished = ended;
    return running;
  };
}

/** Removes the oldest finished jobs, beyond a count and a total of log bytes. */
export async function prune(running: Job[]): Promise<void> {
  const kept = new Set(running.map((job) => job.id));
  let bytes = 0;
  const old = jobIds().filter((id, index) => {
    bytes += logSize(`${JOBS_DIR}/${id}/output.log`);
    return !kept.has(id) && (index >= KEPT_JOBS || bytes > KEPT_LOG_BYTES);
  });
  for (const id of old) await rm(`${JOBS_DIR}/${id}`, { recursive: true, force: true });
}

export function removeJob(job: Job): void {
  rmSync(job.dir, { recursive: true, force: true });
}
