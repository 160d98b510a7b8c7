import type { ChildProcess } from "node:child_process";
import { existsSync, statSync, watch, writeFileSync } from "node:fs";
import { timeLeft } from "../../deadline.ts";
import { UserError } from "../../errors.ts";
import type { JobRequests } from "../../protocol/jobs.ts";
import type { Report } from "../../report.ts";
import type { Environment } from "../environment.ts";
import type { Caller } from "../handlers.ts";
import { readIfThere, replaceFile } from "../state.ts";
import { lastLine } from "./output.ts";
import { withPorts } from "./ports.ts";
import { sendInput, signalJob, startJob, sweepJob } from "./process.ts";
import { showJob, showJobs, summarise } from "./show.ts";
import { findJob, type Job, jobIds, logSize, type Origin, prune, stateOf, trackRunning } from "./store.ts";

const MAX_RUNNING = 64;
const LISTED = 20;
const PRUNE_EVERY = 50;
const PRUNE_AFTER_LOG_BYTES = 16 * 1024 * 1024;
const STOP_MS = 8000;
/** After input, the answer is whatever comes before the job has been quiet this long. */
const QUIET_MS = 300;
const ANSWER_MS = 3000;

export type Jobs = ReturnType<typeof createJobs>;

export function createJobs(env: Environment) {
  const running = trackRunning();
  /** The wrappers that this runner started, whose exit it hears without watching the disk. */
  const children = new Map<string, ChildProcess>();
  let started = 0;

  /** Resolves when the job ends or the time is up, or with `settle`, once its output has come and paused. */
  function wait(job: Job, ms: number, { deadline, note }: Caller, settle = false): Promise<void> {
    const child = children.get(job.id);
    if (!child && stateOf(job).status !== "running") return Promise.resolve();
    return new Promise((resolve) => {
      let quiet: NodeJS.Timeout | undefined;
      const finish = () => {
        for (const timer of [limit, pulse, quiet]) clearTimeout(timer);
        child?.off("exit", finish);
        watcher?.close();
        resolve();
      };
      const check = () => stateOf(job).status === "running" || finish();
      const onChange = (_event: string, file: string | null) => {
        if (file !== "output.log") return check();
        clearTimeout(quiet);
        quiet = setTimeout(finish, QUIET_MS);
      };
      const watched = settle ? job.dir : child ? undefined : `${job.dir}/state`;
      const watcher = watched ? watch(watched, onChange).on("error", finish) : undefined;
      const limit = setTimeout(finish, Math.min(ms, timeLeft(deadline)));
      // A wrapper that is killed changes nothing on disk, so the pulse that reports progress also looks for that.
      const pulse = setInterval(() => check() && note(lastLine(job.log)), 1000);
      child?.once("exit", finish);
      if (!child) check();
    });
  }

  function get(id: string): Job {
    const job = findJob(id.trim().toLowerCase());
    if (job) return job;
    throw new UserError(
      `There is no job ${id.slice(0, 40)}. Call sandbox_job_output with no jobId to list recent ones.`,
    );
  }

  async function stop(job: Job, caller: Caller): Promise<void> {
    if (await signalJob(job, "stop")) await wait(job, STOP_MS, caller);
    else await sweepJob(job, env);
  }

  function pruneSoon(): void {
    // A failure leaves old logs for the next pruning.
    setImmediate(async () => prune(running()).catch(() => {}));
  }

  return {
    running,
    /** The running jobs that are not services: those that keep a sandbox awake and block a discard or a destroy. */
    working: () => running().filter((job) => !job.service),
    services: () => running().filter((job) => job.service),
    get,
    wait,
    stop,

    checkStart(cwd: string): void {
      if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
        throw new UserError(`cwd ${cwd} is not a directory. Create it first, or leave cwd out.`);
      }
      if (running().length >= MAX_RUNNING) {
        throw new UserError(
          `${MAX_RUNNING} jobs are running, the most allowed. List them with sandbox_job_output, and stop some.`,
        );
      }
    },

    /** Call it under a `files` lock, which makes the check for an id and the start one step among all runners. */
    async start(request: JobRequests["exec"], origin: Origin, onEnd?: () => void): Promise<Job> {
      const { job, child } = await startJob(request, origin, env);
      const isDue = started++ % PRUNE_EVERY === 0;
      children.set(job.id, child.setMaxListeners(0));
      child.once("exit", () => {
        children.delete(job.id);
        onEnd?.();
        if (isDue || logSize(job.log) > PRUNE_AFTER_LOG_BYTES) pruneSoon();
      });
      return job;
    },

    async output({ jobId, cursor, waitSeconds }: JobRequests["jobOutput"], caller: Caller): Promise<Report> {
      const job = get(jobId);
      await wait(job, waitSeconds * 1000, caller);
      return withPorts(showJob(job, cursor), job, running());
    },

    async control(request: JobRequests["jobControl"], caller: Caller): Promise<Report> {
      const job = get(request.jobId);
      const closed = `${job.dir}/input-closed`;
      if (request.stop) {
        await stop(job, caller);
        return showJob(job, request.cursor);
      }
      if (!job.interactive) throw new UserError(`Job ${job.id} takes no input. Start it with interactive: true.`);
      if (request.input && (existsSync(closed) || stateOf(job).status !== "running")) {
        throw new UserError(`Job ${job.id} has ended or its input is closed. See its output with sandbox_job_output.`);
      }
      const cursor = request.cursor ?? logSize(job.log);
      if (request.input) await sendInput(job, request.input);
      if (request.closeInput) {
        await signalJob(job, "closeInput");
        writeFileSync(closed, "");
      }
      await wait(job, logSize(job.log) > cursor && !request.closeInput ? QUIET_MS : ANSWER_MS, caller, true);
      const report = showJob(job, cursor);
      const isIgnored = logSize(job.log) <= cursor && !request.closeInput && !request.input?.endsWith("\n");
      return isIgnored ? { ...report, body: "(no new output; the input did not end with a newline)" } : report;
    },

    list(branch: string | undefined): Report {
      const ids = new Set([...running().map((job) => job.id), ...jobIds().slice(0, LISTED)]);
      return showJobs(
        [...ids].flatMap((id) => findJob(id) ?? []),
        branch,
      );
    },

    /** A lost job is put down to the first restore that finds it. */
    lostTo(sandboxId: string): string[] {
      const blame = (job: Job) => `${job.dir}/lost-to`;
      const lost = jobIds()
        .flatMap((id) => findJob(id) ?? [])
        .filter((job) => stateOf(job).status === "lost" && (readIfThere(blame(job)) ?? sandboxId) === sandboxId);
      for (const job of lost) replaceFile(blame(job), sandboxId);
      return lost.map(summarise);
    },
  };
}
