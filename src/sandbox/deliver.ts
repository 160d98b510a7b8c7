import { byDeadline } from "../deadline.ts";
import { hasCode, UserError } from "../errors.ts";
import type { Operation } from "../protocol/messages.ts";

const ATTEMPTS = 3;
/** With less time than this left, a call is not sent. */
export const LEAST_MS = 3000;

const LOOK_FIRST = "Read the file to see whether it changed before you repeat the call.";
const REPEAT = "The work is safe: repeat the call, which picks up where this one ended.";

/** The operations that change something, and what to do when nobody knows whether they did. */
const CHANGES: Partial<Record<Operation, string>> = {
  writeFile: LOOK_FIRST,
  editFile: LOOK_FIRST,
  applyPatch: LOOK_FIRST,
  prepare: REPEAT,
  commit: REPEAT,
  push: REPEAT,
  pushDefault: REPEAT,
  undo: REPEAT,
  jobControl: "Call sandbox_job_output to see whether it took effect.",
  exec: "Before you run the command again, call sandbox_job_output with no jobId to see whether it started.",
};

function notYet(): never {
  throw new UserError("The sandbox is still being reached.", "pending");
}

/**
 * Connects and sends, and does so again after a drop where that is harmless. It is for `exec` too, whose job id makes
 * the second one join the first. An error keeps a code only if nothing can have changed, so callers may retry on it.
 */
export async function deliver<Reply>(
  name: Operation,
  deadline: number,
  connect: () => Promise<() => Promise<Reply>>,
): Promise<Reply> {
  const inTime = () => Date.now() < deadline - LEAST_MS;
  let inDoubt = false;
  for (let attempt = 1; ; attempt++) {
    let sent = false;
    try {
      const send = await byDeadline(connect(), deadline - LEAST_MS, notYet);
      if (!inTime()) notYet();
      sent = true;
      return await send();
    } catch (error) {
      const dropped = hasCode(error, "dropped");
      if (sent && !dropped && !inDoubt) throw error;
      inDoubt ||= sent && name in CHANGES;
      if (dropped && (!inDoubt || name === "exec") && attempt < ATTEMPTS && inTime()) continue;
      if (!inDoubt) throw error;
      throw new UserError(`The connection to the sandbox was lost, so the outcome is unknown. ${CHANGES[name]}`);
    }
  }
}
