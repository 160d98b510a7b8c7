// Keeps a worktree set up: starts a job when something is due, and has commands and hooks wait for it.
import { resolve } from "node:path";
import { hasCode, messageOf, UserError } from "../../errors.ts";
import type { SetupStatus } from "../../protocol/git.ts";
import { showDuration } from "../../report.ts";
import { leaveNotice } from "../git/records.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Worktrees } from "../git/worktrees.ts";
import type { Context } from "../handlers.ts";
import { findJob, type Job, stateOf } from "../jobs/store.ts";
import { jobsIn } from "../jobs/whereabouts.ts";
import { isDiskFull } from "../state.ts";
import { dueIn, failedIn, type Scope } from "./due.ts";
import { createPlanner } from "./inputs.ts";
import type { Task } from "./plan.ts";
import { entryOf, isInstalledByHand, readSetup, updateSetup } from "./record.ts";
import { concludeRun, lastLinesOf, type RunParts, startRun } from "./run.ts";
import { setPath } from "./tools.ts";

const CONCLUDE_MS = 60_000;
const PULSE_MS = 1000;
/** A call that waits in vain keeps this long to say so. */
const ANSWER_MS = 2000;

interface Parts extends RunParts {
  worktrees: Worktrees;
  /** Puts the server's files back, which the last command may have removed. */
  beforeCommand(): void;
}

interface Standing {
  status: SetupStatus;
  notes: string[];
}

function runningIn({ gitDir }: Worktree): Job | undefined {
  const job = findJob(readSetup(gitDir).run?.jobId ?? "");
  return job && stateOf(job).status === "running" ? job : undefined;
}

const titlesOf = (tasks: Pick<Task, "title">[]) => tasks.map(({ title }) => title).join("; ");

function describeWait(job: Job): string {
  return (
    `Nothing has run yet, because set-up has been running for ${showDuration(Date.now() - job.startedAt)}, as job ${job.id}. ` +
    `Its last lines:\n${lastLinesOf(job) || "(none)"}\n` +
    "File tools work meanwhile. To go on without it, call sandbox_job_control with that jobId and stop: true"
  );
}

export type Setup = ReturnType<typeof createSetup>;

export function createSetup(parts: Parts) {
  const { jobs, worktrees } = parts;
  const planOf = createPlanner();

  /** A failure here is met again by the next call. */
  function concludeSoon(worktree: Worktree): void {
    worktrees.lock(worktree, Date.now() + CONCLUDE_MS, () => concludeRun(worktree, parts)).catch(() => {});
  }

  /** Call it under the `files` lock. Resolves to the tasks that it started, and to why any could not start. */
  async function startDue(worktree: Worktree, scope: Scope): Promise<{ started: Task[]; obstacle?: string }> {
    const { gitDir, path } = worktree;
    await concludeRun(worktree, parts);
    const plan = await planOf(worktree);
    const { entries, run } = readSetup(gitDir);
    if (run) return { started: [] };
    const byHand = plan.tasks.filter((task) => isInstalledByHand(path, task, entries[task.title]));
    for (const task of byHand) entries[task.title] = entryOf(task, "done", entries[task.title]);
    if (byHand.length > 0) updateSetup(gitDir, { entries });

    const due = dueIn(plan, { entries }, path, scope);
    if (due.length === 0) return { started: [] };
    const atWork = jobsIn(path, jobs.working()).map(({ id }) => id);
    if (atWork.length > 0) {
      const obstacle = `Dependencies may be stale. Set-up is due (${titlesOf(due)}), and starts with the first command after these jobs end: ${atWork.join(", ")}.`;
      return { started: [], obstacle };
    }
    parts.beforeCommand();
    await startRun(worktree, due, parts, () => concludeSoon(worktree));
    return { started: due };
  }

  /** A branch that skips set-up needs this too, since the worktree may have had another branch's tools. */
  async function planWithPath(worktree: Worktree) {
    const plan = await planOf(worktree);
    const folders = plan.bins.map((bin) => resolve(worktree.path, bin));
    setPath(worktree.path, folders);
    return plan;
  }

  /** Takes no lock when nothing is due, which is nearly always. */
  async function refresh(worktree: Worktree, scope: Scope, deadline: number) {
    const { gitDir, path } = worktree;
    const plan = await planWithPath(worktree);
    const record = readSetup(gitDir);
    const isSettled = !record.run && dueIn(plan, record, path, scope).length === 0;
    const done = isSettled ? undefined : await worktrees.lock(worktree, deadline, () => startDue(worktree, scope));
    return { plan, started: done?.result.started ?? [], obstacle: done?.result.obstacle };
  }

  /** Call it under the `files` lock, before the worktree's files are moved. What was left to do stays due. */
  async function interrupt(worktree: Worktree, context: Context): Promise<void> {
    const job = runningIn(worktree);
    if (job) await jobs.stop(job, context);
    await concludeRun(worktree, parts, job !== undefined);
  }

  async function skip(worktree: Worktree, context: Context): Promise<Standing> {
    const { run, skippedBy } = readSetup(worktree.gitDir);
    if (!run && skippedBy === worktree.branch) return { status: "skipped", notes: [] };
    await worktrees.lock(worktree, context.deadline, async () => {
      await interrupt(worktree, context);
      updateSetup(worktree.gitDir, { skippedBy: worktree.branch });
    });
    return { status: "skipped", notes: [] };
  }

  async function begin(worktree: Worktree, isAsked: boolean, { deadline }: Context): Promise<Standing> {
    const { gitDir, path } = worktree;
    if (readSetup(gitDir).skippedBy !== undefined) {
      await worktrees.lock(worktree, deadline, async () => updateSetup(gitDir, { skippedBy: undefined }));
    }
    const { plan, obstacle } = await refresh(worktree, isAsked ? "failed" : "missing", deadline);
    const record = readSetup(gitDir);
    const failed = failedIn(plan, record, path);
    const standing = (status: SetupStatus, ...notes: string[]) => ({ status, notes: [...notes, ...plan.notes] });
    if (obstacle) return standing("skipped", obstacle);
    if (record.run) {
      const { jobId, tasks } = record.run;
      const advice = "File tools work now, and commands wait for it, so do not install by hand.";
      return standing("running", `Set-up is running as job ${jobId}: ${titlesOf(tasks)}. ${advice}`);
    }
    if (failed.length === 0) return standing(plan.tasks.length > 0 ? "ready" : "none");
    const advice = `Its log is job ${record.lastJob}. To try again, prepare with setup: true.`;
    return standing("failed", `Set-up did not do this: ${titlesOf(failed)}. ${advice}`);
  }

  async function outlast(job: Job, until: number, context: Context): Promise<void> {
    const pulse = setInterval(() => context.note(describeWait(job)), PULSE_MS);
    const quiet = { deadline: context.deadline - ANSWER_MS, note() {} };
    await jobs.wait(job, until - Date.now(), quiet).finally(() => clearInterval(pulse));
    if (stateOf(job).status === "running") throw new UserError(`${describeWait(job)}.`, "pending");
    context.note("Set-up has ended, and the work is under way");
  }

  async function waitUntil(worktree: Worktree, until: number, context: Context): Promise<void> {
    const { branch, gitDir } = worktree;
    // The last round only takes in the outcome, so a set-up that changes its own inputs cannot hold a call for ever.
    for (let round = 0; round < 2; round++) {
      const { plan, started, obstacle } = await refresh(worktree, "changed", context.deadline);
      if (obstacle) leaveNotice(branch, obstacle);
      if (started.length > 0) {
        leaveNotice(branch, [`Set-up was due, and started first: ${titlesOf(started)}.`, ...plan.notes].join("\n"));
      }
      if (!readSetup(gitDir).run) return;
      const job = runningIn(worktree);
      if (job) await outlast(job, until, context);
      if (readSetup(gitDir).skippedBy === branch) return;
    }
    await worktrees.lock(worktree, context.deadline, () => concludeRun(worktree, parts));
  }

  /** Set-up blocks nothing, least of all the command that would mend what is in its way. */
  function explain(error: unknown): string {
    if (hasCode(error, "pending")) throw error;
    return `Set-up could not run, so dependencies may be stale: ${messageOf(error).replace(/\s+/g, " ").slice(0, 300)}`;
  }

  return {
    interrupt,

    /** The jobs without the worktree's set-up. */
    without(all: Job[], { gitDir }: Worktree): Job[] {
      const own = readSetup(gitDir).lastJob;
      return all.filter(({ id }) => id !== own);
    },

    /** For prepare, whose `setup` argument is `wish`. It waits for no job. */
    start(worktree: Worktree, wish: boolean | undefined, context: Context): Promise<Standing> {
      const starting = wish === false ? skip(worktree, context) : begin(worktree, wish === true, context);
      return starting.catch((error) => ({ status: "failed", notes: [explain(error)] }));
    },

    /** For a command that has ended. One like `git pull && npm test` has itself met the old dependencies. */
    async warnIfDue(worktree: Worktree): Promise<void> {
      const { branch, gitDir, path } = worktree;
      const record = readSetup(gitDir);
      if (record.skippedBy === branch || record.run) return;
      const due = dueIn(await planOf(worktree), record, path, "changed");
      const stale = due.filter((task) => !isInstalledByHand(path, task, record.entries[task.title]));
      if (stale.length === 0) return;
      leaveNotice(branch, `Set-up is now due, so this command may have met stale dependencies: ${titlesOf(stale)}.`);
    },

    /** Resolves once the handle's worktree is set up, or cannot be. After `ms` it fails with the code `pending`. */
    async wait(context: Context, ms = Number.POSITIVE_INFINITY): Promise<void> {
      const until = Date.now() + ms;
      const worktree = await worktrees.open(context);
      const isSkipped = readSetup(worktree.gitDir).skippedBy === worktree.branch;
      await (isSkipped ? planWithPath(worktree) : waitUntil(worktree, until, context)).catch((error) => {
        const notice = explain(error);
        if (!isDiskFull()) leaveNotice(worktree.branch, notice);
      });
    },
  };
}
