import * as v from "valibot";
import { UserError } from "../errors.ts";
import { newJobId } from "../protocol/jobs.ts";
import {
  DEFAULT_WAIT_SECONDS,
  described,
  Flag,
  NonEmpty,
  Payload,
  SandboxRef,
  WaitSeconds,
  Word,
  wholeNumber,
} from "./arguments.ts";
import { defineTool } from "./services.ts";

/** Long enough to show that it started, or why it did not. */
const SERVICE_WAIT_SECONDS = 3;

const Cursor = v.optional(described(wholeNumber(0), "From an earlier result, to get only what is new"));
const VariableName = v.pipe(v.string(), v.regex(/^[A-Za-z_]\w*$/, "is not a variable's name"));

const exec = defineTool({
  name: "sandbox_exec",
  description:
    "Run a command with bash -lc, in the worktree by default. Returns the exit code and output (head and tail if " +
    "long). If it is still running after waitSeconds, it goes on as a job: follow it with sandbox_job_output, and " +
    "do not run it again. cd and variables do not carry over between calls.",
  effect: "overwrite",
  openWorld: true,
  input: {
    sandbox: SandboxRef,
    command: described(NonEmpty, "At most 100,000 bytes"),
    cwd: v.optional(Word),
    env: v.optional(v.record(VariableName, Word)),
    stdin: v.optional(described(Payload, "At most 5 MB")),
    interactive: v.optional(described(v.boolean(), "Keep stdin open for sandbox_job_control, and answer in 3 s")),
    service: v.optional(described(v.boolean(), "For a dev server or database: answers in 3 s, and has no time-out")),
    waitSeconds: WaitSeconds,
    timeoutSeconds: v.optional(described(wholeNumber(1, 86_400), "Default 1800, at most 86400")),
  },
  async run({ sandbox, command, waitSeconds, ...rest }, { workspaces }) {
    const usualWait = rest.service || rest.interactive ? SERVICE_WAIT_SECONDS : DEFAULT_WAIT_SECONDS;
    const job = { jobId: newJobId(), command: command.replaceAll("\r\n", "\n"), waitSeconds: waitSeconds ?? usualWait };
    const workspace = await workspaces.open(sandbox);
    return workspace.call("exec", { ...rest, ...job });
  },
});

const output = defineTool({
  name: "sandbox_job_output",
  description:
    "Wait up to waitSeconds for a job to end, then return its status and output. With no jobId, list recent jobs.",
  effect: "read",
  input: { sandbox: SandboxRef, jobId: v.optional(NonEmpty), cursor: Cursor, waitSeconds: WaitSeconds },
  async run({ sandbox, jobId, cursor, waitSeconds = DEFAULT_WAIT_SECONDS }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    if (jobId === undefined) return workspace.call("listJobs", null);
    return workspace.call("jobOutput", { jobId, cursor, waitSeconds });
  },
});

const control = defineTool({
  name: "sandbox_job_control",
  description: "Send input to an interactive job, close its input, or stop a job and all of its processes.",
  effect: "overwrite",
  input: {
    sandbox: SandboxRef,
    jobId: NonEmpty,
    input: v.optional(described(Payload, "Sent as it is: end a line with \\n")),
    closeInput: Flag,
    stop: Flag,
    cursor: Cursor,
  },
  async run({ sandbox, ...request }, { workspaces }) {
    if (Boolean(request.stop) === Boolean(request.input || request.closeInput)) {
      throw new UserError("Pass input or closeInput, or else stop: true. To only read, use sandbox_job_output.");
    }
    const workspace = await workspaces.open(sandbox);
    return workspace.call("jobControl", request);
  },
});

export const jobTools = [exec, output, control];
