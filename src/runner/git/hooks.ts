// Git commands that can run the repository's hooks. With hooks they are jobs, so they get a command's environment,
// can be watched and stopped, and outlive the runner.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { newJobId } from "../../protocol/jobs.ts";
import { tailOf } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import type { Context } from "../handlers.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { readOutput } from "../jobs/output.ts";
import { type Job, stateOf } from "../jobs/store.ts";
import type { Locks } from "../lock.ts";
import { checkUnsealed } from "../seal.ts";
import type { Setup } from "../setup/setup.ts";
import { markChanged } from "../state.ts";
import { clearOwnLocks, clearSharedLocks } from "./locks.ts";
import type { Worktree } from "./worktree.ts";
import type { Worktrees } from "./worktrees.ts";

const SHOWN_CHARS = 1500;
const PULSE_MS = 250;

export interface Outcome {
  ok: boolean;
  /** What git and the hooks printed. */
  output: string;
}

interface Parts {
  locks: Locks;
  jobs: Jobs;
  worktrees: Worktrees;
  setup: Pick<Setup, "wait">;
}

export async function hasHooks({ git, path }: Worktree, names: string[]): Promise<boolean> {
  const folder = resolve(path, await git.text(["rev-parse", "--git-path", "hooks"], { hooks: true }));
  const modeOf = (name: string) => statSync(`${folder}/${name}`, { throwIfNoEntry: false })?.mode ?? 0;
  return (
    statSync(folder, { throwIfNoEntry: false })?.isDirectory() === true && names.some((name) => modeOf(name) & 0o111)
  );
}

function describeWait(job: Job): string {
  const output = tailOf(readOutput(job.log, { growing: true }).text.trimEnd(), SHOWN_CHARS);
  return (
    `${job.hooks}, is running as job ${job.id}. Its output so far:\n${output || "(none)"}\n` +
    "To stop it, call sandbox_job_control with that jobId and stop: true"
  );
}

export type Hooks = ReturnType<typeof createHooks>;

export function createHooks({ locks, jobs, worktrees, setup }: Parts) {
  const runningOn = (branch: string) => jobs.working().find((job) => job.hooks && job.branch === branch);

  /** While a hook of the branch runs, the call says so, whoever started it. */
  function reportHooks(branch: string, { note }: Context): () => void {
    let last = "";
    const pulse = setInterval(() => {
      const job = runningOn(branch);
      const text = job ? describeWait(job) : "The work is under way";
      if (text !== last && (job || last)) note(text);
      if (job || last) last = text;
    }, PULSE_MS);
    return () => clearInterval(pulse);
  }

  const awaitEnd = (job: Job, { deadline }: Context) => jobs.wait(job, deadline - Date.now(), { deadline, note() {} });

  return {
    /** Runs one git workflow at a time on a branch. It first waits for hooks that an earlier runner left running. */
    async inTurn<Result>(context: Context, work: (worktree: Worktree) => Promise<Result>): Promise<Result> {
      // Set-up may be what installs the hooks, so there is no telling before it ends whether there are any.
      await setup.wait(context);
      const { branch } = await worktrees.open(context);
      const stopReporting = reportHooks(branch, context);
      const turn = async () => {
        const earlier = runningOn(branch);
        if (earlier) await awaitEnd(earlier, context);
        checkUnsealed();
        const worktree = await worktrees.open(context);
        clearSharedLocks(worktree.repository.root);
        await clearOwnLocks(worktree);
        return work(worktree).finally(markChanged);
      };
      return locks.holdBy(`git ${branch}`, context.deadline, turn).finally(stopReporting);
    },

    /** `label` says what it is in a list of jobs, such as "git commit, with its hooks". */
    start(worktree: Worktree, args: string[], label: string, step: number | undefined): Promise<Job> {
      const command = ["git", ...args].map(shellWord).join(" ");
      const { SANDBOX_RELAY = "", GIT_INDEX_FILE } = worktree.git.variables;
      // A push has uploaded its LFS objects by now, and git-lfs's own hook would ask about each again.
      const env = { SANDBOX_RELAY, GIT_LFS_SKIP_PUSH: "1", ...(GIT_INDEX_FILE && { GIT_INDEX_FILE }) };
      const request = { jobId: newJobId(), command, env, waitSeconds: 0 };
      return jobs.start(request, { cwd: worktree.path, branch: worktree.branch, step, hooks: label });
    },

    async outcomeOf(job: Job, context: Context): Promise<Outcome> {
      await awaitEnd(job, context);
      const { status, exitCode } = stateOf(job);
      const { text } = readOutput(job.log, { advice: `The log is ${job.log}.` });
      const ending = status === "exited" ? "" : `\n(Job ${job.id} ended as ${status}.)`;
      return { ok: status === "exited" && exitCode === 0, output: text.trim() + ending };
    },
  };
}

export async function runWithoutHooks({ git }: Worktree, args: string[]): Promise<Outcome> {
  const { ok, stdout, stderr } = await git.attempt(args);
  return { ok, output: `${stdout}${stderr}`.trim() };
}
