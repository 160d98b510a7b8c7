import { byDeadline } from "../deadline.ts";
import { UserError } from "../errors.ts";
import type { Call } from "../mcp/types.ts";
import { type Report, showReport } from "../report.ts";
import type { Slow } from "./tool.ts";

const LONGEST_MS = 60 * 60_000;
const KEPT_MS = 10 * 60_000;
/** Changes that come through another replica are not seen here, so an outcome also goes stale with age. */
const RECENT_MS = 60_000;

interface Task {
  result: Promise<Report>;
  /** What it is doing now, and who is listening. */
  step: string;
  caller: Call;
  branch?: string | undefined;
  /** Whether a call that changes things has come since it answered `pending`. */
  overtaken?: boolean;
  /** Its end, if no call was waiting then. A failure has no report. */
  unseen?: { at: number; report?: Report };
}

interface Identity {
  key: string;
  slow: Slow;
  /** The branch that the work is on, if its arguments name one. A change to another branch does not outdate it. */
  branch: string | undefined;
}

type Work = (call: Call, ms: number) => Promise<Report>;

/** `earlier` is the unseen result of the same call, which was too old to hand over. */
function start(work: Work, caller: Call, earlier: Report | undefined): Task {
  const state = { step: "The work is under way", caller };
  const progress = (step: string) => {
    state.step = step;
    state.caller.progress(step);
  };
  const call = { signal: new AbortController().signal, progress };
  const notice = earlier?.fields.notice;
  const result = work(call, LONGEST_MS).then(
    (report) => (notice ? { ...report, fields: { notice, ...report.fields } } : report),
    (error) => {
      if (!earlier || !(error instanceof UserError)) throw error;
      throw new UserError(
        `The pending call had succeeded:\n${showReport(earlier)}\n\nThis one did not: ${error.message}`,
      );
    },
  );
  return Object.assign(state, { result });
}

function isStale({ unseen, overtaken }: Task, slow: Slow): boolean {
  if (!unseen) return false;
  const isOld = Date.now() - unseen.at > RECENT_MS;
  if (slow === "collect") return isOld && !unseen.report;
  return Boolean(overtaken) || isOld || (slow === "rerun" && unseen.report !== undefined);
}

export type Pending = ReturnType<typeof createPending>;

/** Lets slow work outlast its call, and the same call join it. Calls that overlap before either gives up stay apart. */
export function createPending(waitMs: number) {
  const tasks = new Map<string, Task>();

  function park(key: string, task: Task): void {
    if (tasks.has(key)) return;
    tasks.set(key, task);
    const onEnd = (report?: Report) => {
      task.unseen = { at: Date.now(), report };
      setTimeout(forget, KEPT_MS, key, task).unref();
    };
    task.result.then(onEnd, () => onEnd());
  }

  const forget = (key: string, task: Task | undefined) => tasks.get(key) === task && tasks.delete(key);

  return {
    /** Tell it of each call that changes things. `own` is that call's key, if it has one. */
    onChange(own: string | undefined, branch: string | undefined): void {
      const concerns = (task: Task) => branch === undefined || task.branch === undefined || task.branch === branch;
      for (const [key, task] of tasks) task.overtaken ||= key !== own && concerns(task);
    },

    async run({ key, slow, branch }: Identity, caller: Call, work: Work): Promise<Report> {
      const parked = tasks.get(key);
      if (parked && isStale(parked, slow)) tasks.delete(key);
      const task = tasks.get(key) ?? start(work, caller, parked?.unseen?.report);
      let gaveUp = false;
      const giveUp = () => {
        gaveUp = true;
        park(key, task);
      };
      Object.assign(task, { caller, branch });
      caller.signal.addEventListener("abort", giveUp);
      try {
        return await byDeadline(task.result, Date.now() + waitMs, () => {
          giveUp();
          throw new UserError(`${task.step}.`, "pending");
        });
      } finally {
        caller.signal.removeEventListener("abort", giveUp);
        if (!gaveUp) forget(key, task);
      }
    },
  };
}
