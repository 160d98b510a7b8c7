import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readSync, rmSync, statSync, writeFileSync } from "node:fs";
import { timeLeft } from "../deadline.ts";
import { UserError } from "../errors.ts";
import { type GitReply, type GitRequest, type Place, STATE_DIR } from "../protocol/messages.ts";
import type { Environment } from "./environment.ts";
import { DISK_FULL } from "./failure.ts";
import { JOURNAL } from "./guard.ts";
import type { Caller } from "./handlers.ts";
import type { Jobs } from "./jobs/jobs.ts";
import { readOutput } from "./jobs/output.ts";
import { summarise } from "./jobs/show.ts";
import type { Job } from "./jobs/store.ts";
import { jobsIn } from "./jobs/whereabouts.ts";
import type { Lock } from "./lock.ts";
import { isDiskFull } from "./state.ts";

const STDOUT_BYTES = 128 * 1024;

interface Parts {
  lock: Lock;
  jobs: Jobs;
  env: Environment;
  /** Throws if the workflow must not run. It is asked once the git lock is held. */
  check(place: Place): void;
}

/** Runs a git workflow. Its scripts write to files and have a session of their own, so they outlive the runner. */
export async function runGit(request: GitRequest, place: Place, parts: Parts, caller: Caller): Promise<GitReply> {
  const { worktree } = place;
  for (const folder of [worktree, STATE_DIR]) mkdirSync(folder, { recursive: true });
  const files = [scratchFile(), scratchFile(), openSync(`${STATE_DIR}/git.lock`, "a")] as const;
  const [stdout, stderr] = files;
  const env = { ...parts.env, ...request.variables, STATE_DIR, WORKTREE: worktree };

  async function run(command: string, args: string[], variables?: Environment): Promise<number> {
    const options = { cwd: worktree, env: { ...env, ...variables }, detached: true };
    const child = spawn(command, args, { ...options, stdio: ["ignore", ...files] });
    const timer = setTimeout(() => child.pid && process.kill(-child.pid, "SIGKILL"), timeLeft(caller.deadline));
    const [code]: unknown[] = await once(child, "exit").finally(() => clearTimeout(timer));
    if (typeof code === "number") return code;
    throw new UserError("Git was killed, or ran out of time. The work is safe: repeat the call.");
  }

  // The shell keeps the lock's descriptor, but does not pass it to the daemons that git and hooks leave behind.
  const runScript = (script: string, variables?: Environment) =>
    run("bash", ["-c", '{ eval "unset GIT_STEP; $GIT_STEP"; } 3>&-'], { ...variables, GIT_STEP: script });

  async function runExclusive(script: string): Promise<number> {
    const atWork = () => jobsIn(worktree, parts.jobs.working());
    const list = (jobs: Job[]) => jobs.map(summarise).join("\n");
    if (request.stopJobs) await Promise.all(atWork().map((job) => parts.jobs.stop(job, caller)));
    return parts.lock(caller.deadline, async () => {
      // The lock dies with this runner and the script does not, so the journal holds other runners off as well.
      writeFileSync(JOURNAL, "", { flag: "a" });
      try {
        return await runScript(script, {
          RUNNING_JOBS: list(atWork()),
          RUNNING_SERVICES: list(parts.jobs.services()),
        });
      } finally {
        if (statSync(JOURNAL, { throwIfNoEntry: false })?.size === 0) rmSync(JOURNAL);
      }
    });
  }

  try {
    let exitCode = await run("flock", ["3"]);
    parts.check(place);
    for (const { script, exclusive } of request.steps) {
      if (exitCode === 0) exitCode = await (exclusive ? runExclusive(script) : runScript(script));
    }
    // On a full disk git cannot even write its complaint.
    const hint = exitCode !== 0 && isDiskFull() ? `${DISK_FULL}\n` : "";
    const bytes = Buffer.allocUnsafe(STDOUT_BYTES);
    return {
      exitCode,
      stdout: bytes.toString("utf8", 0, readSync(stdout, bytes, 0, STDOUT_BYTES, 0)),
      stderr:
        hint + readOutput(`/proc/self/fd/${stderr}`, { advice: "Run it with sandbox_exec to get all of it." }).text,
    };
  } finally {
    for (const fd of files) closeSync(fd);
  }
}

function scratchFile(): number {
  const path = `${STATE_DIR}/scratch.${process.pid}`;
  const fd = openSync(path, "a+");
  rmSync(path);
  return fd;
}
