import { existsSync } from "node:fs";
import { type Report, showDuration } from "../../report.ts";
import { readOutput } from "./output.ts";
import { postgresAdvice } from "./postgres.ts";
import { type Job, type JobState, LOG_BYTES, logSize, stateOf } from "./store.ts";

const shownStatus = ({ status }: JobState) => (status === "logFailed" ? "stopped" : status);

export function showJob(job: Job, cursor = 0): Report {
  // The state is read first, so that the output of a finished job is complete.
  const state = stateOf(job);
  const advice = "Use sandbox_search or sandbox_read_file on the log.";
  const output = readOutput(job.log, { cursor, growing: state.status === "running", advice });
  return {
    fields: {
      status: shownStatus(state),
      exitCode: state.exitCode,
      jobId: job.id,
      step: job.step,
      cursor: output.cursor,
      log: output.cut ? job.log : undefined,
      note: explain(job, state),
      postgres: state.status === "exited" ? postgresAdvice(job.command, output.text) : undefined,
    },
    body: output.text || (cursor > 0 ? "(no new output)" : "(no output)"),
  };
}

function explain(job: Job, { status }: JobState): string | undefined {
  if (status === "timedOut")
    return "It reached its time-out. Raise timeoutSeconds, or run a server with service: true.";
  if (status === "lost")
    return "It left no exit code: a restart of the sandbox or a kill cut it off, or its record was deleted.";
  if (status === "running") {
    return `Get more with sandbox_job_output (jobId, cursor). ${job.interactive ? "Send input or stop" : "Stop"} it with sandbox_job_control.`;
  }
  if (status === "exited" && !existsSync(`${job.dir}/started`)) {
    return "The command did not run: the login profile ended the shell. Mend ~/.bash_profile or ~/.profile with the file tools.";
  }
  if (status !== "logFailed") return undefined;
  return logSize(job.log) >= LOG_BYTES
    ? "It was stopped at 1 GiB of output. Filter the output, or send it to a file."
    : "It was stopped because its output could not be written: the disk is full. Delete files, then run it again.";
}

export function summarise(job: Job): string {
  const what = job.hooks ?? job.command.replace(/\s+/g, " ").slice(0, 120);
  return `${job.id}${job.service ? " (service)" : ""}: ${what}`;
}

/** Jobs of other branches than `own` are marked, since they may be another chat's. */
export function showJobs(jobs: Job[], own: string | undefined): Report {
  const lines = jobs.map((job) => {
    const state = stateOf(job);
    const outcome = state.status === "exited" ? `exited ${state.exitCode}` : shownStatus(state);
    const whose = job.branch === undefined || job.branch === own ? "" : `, on the branch ${job.branch}`;
    return `${summarise(job)} [${outcome}, started ${showDuration(Date.now() - job.startedAt)} ago${whose}]`;
  });
  return { fields: { jobs: jobs.length }, body: lines.join("\n") || "(no jobs)" };
}
