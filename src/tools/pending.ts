import { byDeadline } from "../deadline.ts";
import { UserError } from "../errors.ts";
import type { Call } from "../mcp/types.ts";
import type { Report } from "../report.ts";
import type { Tool, ToolCall } from "./tool.ts";

const LONGEST_MS = 60 * 60_000;
const KEPT_MS = 10 * 60_000;

interface Task {
  result: Promise<Report>;
  /** What it is doing now, and who is listening. */
  step: string;
  caller: Call;
  /** Set when it succeeded while no call was waiting. */
  unseen?: Report;
}

type Work = (call: ToolCall) => Promise<Report>;

function start(work: Work, caller: Call, earlier: Report | undefined): Task {
  const state = { step: "The work is under way", caller };
  const progress = (step: string) => {
    state.step = step;
    state.caller.progress(step);
  };
  const call = { deadline: Date.now() + LONGEST_MS, signal: new AbortController().signal, progress };
  const notice = earlier?.fields.notice;
  const withNotice = (report: Report) => (notice ? { ...report, fields: { notice, ...report.fields } } : report);
  return Object.assign(state, { result: work(call).then(withNotice) });
}

/** Lets slow work outlast its call, and the same call join it. Calls that overlap before either gives up stay apart. */
export function createPending(waitMs: number) {
  const tasks = new Map<string, Task>();

  return async (key: string, slow: Tool<unknown>["slow"], caller: Call, work: Work): Promise<Report> => {
    const parked = tasks.get(key);
    const isStale = slow === "rerun" && parked?.unseen;
    if (isStale) tasks.delete(key);
    const task = parked && !isStale ? parked : start(work, caller, parked?.unseen);
    const forget = () => tasks.get(key) === task && tasks.delete(key);
    const keepAWhile = () => setTimeout(forget, KEPT_MS).unref();
    let isParked = false;
    const park = () => {
      isParked = true;
      if (tasks.has(key)) return;
      tasks.set(key, task);
      task.result.then((unseen) => Object.assign(task, { unseen })).then(keepAWhile, keepAWhile);
    };
    task.caller = caller;
    caller.signal.addEventListener("abort", park);
    try {
      return await byDeadline(task.result, Date.now() + waitMs, () => {
        park();
        throw new UserError(`${task.step}.`, "pending");
      });
    } finally {
      caller.signal.removeEventListener("abort", park);
      if (!isParked) forget();
    }
  };
}
