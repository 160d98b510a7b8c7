import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, mkdirSync, openSync, symlinkSync, writeFileSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, UserError } from "../../errors.ts";
import type { JobRequests } from "../../protocol/jobs.ts";
import { shellWord } from "../../shell.ts";
import type { Environment } from "../environment.ts";
import { formsIn } from "../secrets/held.ts";
import { secretsForJob } from "../secrets/job.ts";
import { maskText } from "../secrets/shown.ts";
import { CHANGED, isDiskFull } from "../state.ts";
import { type Job, jobAt, LOG_BYTES, type Origin, removeJob, stateOf } from "./store.ts";
import wrapper from "./wrapper.sh";

const DEFAULT_TIMEOUT_SECONDS = 1800;
const MEMORY_LOG_BYTES = 1024 * 1024;
const INPUT_WAIT_MS = 5000;

/**
 * The script and the command travel in variables, so that `pkill -f` on a word of either spares the job's own shells.
 * The local backend knows a running job by the name `sandbox-job`.
 */
function spawnWrapper(job: Job, cwd: string, env: Environment, stdio: (number | "ignore")[]): ChildProcess {
  return spawn("bash", ["-c", 'eval "$JOB_WRAPPER"', job.id], {
    argv0: "sandbox-job",
    cwd,
    detached: true,
    stdio,
    env: { ...env, JOB_WRAPPER: wrapper, JOB_ID: job.id, JOB_DIR: job.dir },
  });
}

/** Input that quotes a secret stays in memory. */
function keepInput(job: Job, input: Buffer): void {
  const file = `${job.dir}/stdin`;
  if (formsIn(input).length > 0) symlinkSync(`/dev/shm/sandbox-input-${job.id}`, file);
  writeFileSync(file, input);
}

export async function startJob(
  request: JobRequests["exec"],
  origin: Origin,
  env: Environment,
): Promise<{ job: Job; child: ChildProcess }> {
  const { jobId, command, stdin, service = false, interactive = false } = request;
  const { cwd } = origin;
  const record = { ...origin, command: maskText(command).slice(0, 200), service, interactive, startedAt: Date.now() };
  const job = jobAt(jobId, record);
  const opened: number[] = [];
  const open = (name: string, flags: string) => {
    const fd = openSync(`${job.dir}/${name}`, flags);
    opened.push(fd);
    return fd;
  };
  // The login profile resets PATH, and the caller's variables must not upset the wrapper.
  const exports = Object.entries(request.env ?? {}).map(([name, value]) => `export ${shellWord(`${name}=${value}`)}; `);
  const secrets = secretsForJob();
  try {
    // On a full disk the job is kept in memory, so that the command which makes room can still run.
    const inMemory = isDiskFull();
    const dir = inMemory ? `/dev/shm/sandbox-job-${jobId}` : job.dir;
    mkdirSync(dir, { recursive: true });
    if (inMemory) symlinkSync(dir, job.dir);
    writeFileSync(`${job.dir}/state`, "\n");
    if (stdin) keepInput(job, Buffer.from(stdin));
    writeFileSync(`${job.dir}/job.json`, `${JSON.stringify(record)}\n`);
    if (interactive) execFileSync("mkfifo", [`${job.dir}/input`]);
    const holder = interactive ? [open("input", "r+")] : [];
    const input = interactive ? open("input", "r") : stdin ? open("stdin", "r") : "ignore";
    const settings = {
      ...secrets.variables,
      JOB_COMMAND: [...secrets.exports, ...exports, request.prelude ?? "", command].join(""),
      JOB_CWD: cwd,
      JOB_LIMIT: String(request.timeoutSeconds ?? (service ? "" : DEFAULT_TIMEOUT_SECONDS)),
      JOB_LOG_KIB: String((inMemory ? MEMORY_LOG_BYTES : LOG_BYTES) / 1024),
      JOB_CHANGED: CHANGED,
      JOB_MODE: interactive && stdin ? "feed" : "run",
    };
    const child = spawnWrapper(job, cwd, { ...env, ...settings }, [
      input,
      open("output.log", "a"),
      "ignore",
      ...holder,
    ]);
    await once(child, "spawn");
    return { job, child };
  } catch (error) {
    removeJob(job);
    throw error;
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}

/** The wrapper writes its pid once it can take signals. Resolves to whether the job was still running. */
export async function signalJob(job: Job, signal: "stop" | "closeInput"): Promise<boolean> {
  for (let state = stateOf(job); state.status === "running"; state = stateOf(job)) {
    try {
      if (state.pid) return process.kill(state.pid, signal === "stop" ? "SIGUSR1" : "SIGUSR2");
    } catch (error) {
      if (!hasCode(error, "ESRCH")) throw error;
    }
    await sleep(5);
  }
  return false;
}

/** Ends what a finished job left in the background. */
export async function sweepJob(job: Job, env: Environment): Promise<void> {
  await once(spawnWrapper(job, "/", { ...env, JOB_MODE: "sweep" }, ["ignore", "ignore", "ignore"]), "exit");
}

export async function sendInput(job: Job, text: string): Promise<void> {
  const bytes = Buffer.from(text);
  const deadline = Date.now() + INPUT_WAIT_MS;
  let sent = 0;
  let fd: number | undefined;
  try {
    fd = openSync(`${job.dir}/input`, constants.O_WRONLY | constants.O_NONBLOCK);
    while (sent < bytes.length && Date.now() < deadline) {
      try {
        sent += writeSync(fd, bytes, sent);
      } catch (error) {
        if (!hasCode(error, "EAGAIN")) throw error;
        await sleep(5);
      }
    }
  } catch (error) {
    if (!hasCode(error, "ENXIO") && !hasCode(error, "EPIPE")) throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
  if (sent === bytes.length) return;
  throw new UserError(
    `Job ${job.id} took ${sent} of ${bytes.length} bytes, and is not reading more. See why with sandbox_job_output.`,
  );
}
