// One set-up job: its start, and taking in how it ended. Call each function under the branch's `files` lock.
import { appendFileSync } from "node:fs";
import { messageOf } from "../../errors.ts";
import { newJobId } from "../../protocol/jobs.ts";
import { tailOf } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import { fromRaw } from "../git/paths.ts";
import { leaveNotice } from "../git/records.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { readOutput } from "../jobs/output.ts";
import { findJob, type Job, type JobState, stateOf } from "../jobs/store.ts";
import { markChanged, readIfThere, replaceFile } from "../state.ts";
import { markStale } from "../undo/store.ts";
import type { Undo } from "../undo/undo.ts";
import { readBefore, tidyUp } from "./leftovers.ts";
import type { Task } from "./plan.ts";
import { entryOf, isThere, readSetup, updateSetup } from "./record.ts";
import { TOOL_FUNCTIONS } from "./tools.ts";

const SHOWN_CHARS = 1500;
/** A set-up that is cut off more often than this may be the cause, as by taking all the memory. */
const MOST_RESTARTS = 2;
const SIGNALLED = 128;

export interface RunParts {
  jobs: Jobs;
  undo: Pick<Undo, "begin" | "beginScan" | "run" | "snapshotSoon">;
}

/** The job adds a line for each task that ends: its number, and its exit code. */
const resultsOf = (gitDir: string) => `${gitDir}/sandbox-setup.results`;

const SHARED = "shared";

/** For a change that is no undo step, which would otherwise be taken for the job's. It needs no lock. */
export function markShared({ gitDir }: Worktree): void {
  if (readSetup(gitDir).run) appendFileSync(resultsOf(gitDir), `${SHARED}\n`);
}

/** A task that fails does not stop the rest. */
function scriptOf(tasks: Task[], results: string): string {
  const blocks = tasks.map(
    ({ title, command }, number) => `echo ${shellWord(`== ${title}`)}\n(\nset -e\n${command}\n)\nended ${number} $?`,
  );
  const ended = `ended() { echo "$1 $2" >>${shellWord(results)}; (($2 == 0)) || { echo "== failed with code $2"; failed=1; }; }`;
  return [TOOL_FUNCTIONS, ended, "failed=0", ...blocks, "exit $failed\n"].join("\n");
}

export async function startRun(worktree: Worktree, tasks: Task[], parts: RunParts, onEnd: () => void): Promise<void> {
  const { jobs, undo } = parts;
  const { gitDir, path, branch } = worktree;
  const script = `${gitDir}/sandbox-setup.sh`;
  const before = await readBefore(worktree, undo);
  const jobId = newJobId();
  // What another package manager once put in the same folder is about to go.
  const replaced = tasks.flatMap(({ kind, outputs }) => (kind === "install" ? outputs : []));
  const earlier = Object.entries(readSetup(gitDir).entries);
  const entries = Object.fromEntries(earlier.filter(([, it]) => !it.outputs.some((one) => replaced.includes(one))));
  for (const task of tasks) {
    const outputs = task.kind === "script" ? (entries[task.title]?.outputs ?? []) : task.outputs;
    entries[task.title] = { ...entryOf(task, "started", new Map(earlier).get(task.title)), outputs };
  }
  replaceFile(resultsOf(gitDir), "");
  replaceFile(script, scriptOf(tasks, resultsOf(gitDir)));
  const run = { jobId, tasks: tasks.map(({ title, kind }) => ({ title, kind })), before };
  updateSetup(gitDir, { entries, run, lastJob: jobId });
  await jobs.start({ jobId, command: `bash ${shellWord(script)}`, waitSeconds: 0 }, { cwd: path, branch }, onEnd);
  markStale(branch);
  markChanged();
}

const wasCutOff = ({ status, exitCode = 0 }: JobState) =>
  status === "lost" || (status === "exited" && exitCode > SIGNALLED);

export const lastLinesOf = (job: Job) => tailOf(readOutput(job.log, { growing: true }).text.trimEnd(), SHOWN_CHARS);

/** The end of what the first failed task printed, which a later task's output would otherwise bury. */
function failureIn(job: Job): string {
  const { text } = readOutput(job.log);
  const end = text.search(/== failed with code \d+$/m);
  return end < 0 ? lastLinesOf(job) : tailOf(text.slice(0, end).trimEnd(), SHOWN_CHARS);
}

function describeFailure(job: Job | undefined, { status }: JobState, titles: string[]): string {
  const how = { stopped: "was stopped", timedOut: "reached its time-out", lost: "was cut off again and again" };
  const ending = new Map(Object.entries(how)).get(status) ?? "failed";
  const lines = job && failureIn(job).split("\n").filter(Boolean).join(" | ");
  return (
    `Set-up ${ending}, and did not do this: ${titles.join("; ")}. Commands run all the same, with what the sandbox has. ` +
    `To try again, prepare with setup: true.${job ? ` Last lines of job ${job.id}: ${lines}` : ""}`
  );
}

/** Does nothing while the job runs. What an `interrupted` job had left to do stays due, as after a kill. */
export async function concludeRun(worktree: Worktree, { undo }: RunParts, interrupted = false): Promise<void> {
  const { gitDir, branch, path } = worktree;
  const { run, entries, cutOff = 0 } = readSetup(gitDir);
  const job = run && findJob(run.jobId);
  const state: JobState = job ? stateOf(job) : { status: "lost" };
  if (!run || state.status === "running") return;

  const results = (readIfThere(resultsOf(gitDir)) ?? "").split("\n");
  run.before.shared ||= results.includes(SHARED);
  const isCutOff = !interrupted && wasCutOff(state);
  const runsAgain = interrupted || (isCutOff && cutOff < MOST_RESTARTS);
  const outputs = run.tasks.flatMap(({ title }) => entries[title]?.outputs ?? []);
  const { notices, made } = await tidyUp(worktree, run, outputs, undo).catch((error) => ({
    notices: [`What set-up changed could not be checked: ${messageOf(error).replace(/\s+/g, " ").slice(0, 300)}`],
    made: [],
  }));
  const generated = made.map(fromRaw).filter((one) => !outputs.some((output) => one.startsWith(output)));
  const failed: string[] = [];
  for (const [number, { title, kind }] of run.tasks.entries()) {
    const entry = entries[title];
    if (!entry) continue;
    const isDone = results.includes(`${number} 0`);
    const all = kind === "script" ? [...entry.outputs, ...made.map(fromRaw)] : entry.outputs;
    entry.outputs = [...new Set(all)].filter((output) => isThere(path, output));
    if (kind === "install") entry.generated = [...new Set([...(entry.generated ?? []), ...generated])];
    entry.outcome = isDone ? "done" : runsAgain ? "started" : "failed";
    if (entry.outcome === "failed") failed.push(title);
  }
  if (failed.length > 0) notices.unshift(describeFailure(job, state, failed));
  if (notices.length > 0) leaveNotice(branch, notices.join("\n"));
  updateSetup(gitDir, { entries, run: undefined, cutOff: isCutOff && runsAgain ? cutOff + 1 : 0 });
  markStale(branch);
  markChanged();
  undo.snapshotSoon(worktree);
}
