import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UserError } from "../errors.ts";
import { showDuration } from "../report.ts";
import { type Finding, IDLE_MINUTES } from "./trial.ts";

const PROGRESS_MS = 30_000;
/** After Ctrl-C the check under way gets this long, so that what it is making can be cleaned up. */
const WIND_DOWN_MS = 15_000;
const MARK_WIDTH = 6;
const TITLE_WIDTH = 12;

interface Parts {
  print(line: string): void;
  redact(text: string): string;
  stopRequested: Promise<void>;
  /** Whether Ctrl-C also reaches the backend's own programs, whose errors would then point the wrong way. */
  stopsBackend: boolean;
}

export type Checklist = ReturnType<typeof createChecklist>;

/** Runs doctor's checks one by one, and prints a line for each. */
export function createChecklist({ print, redact, stopRequested, stopsBackend }: Parts) {
  let failures = 0;
  let warnings = 0;
  let stopping = false;

  function say(mark: string, title: string, detail: string): void {
    const indented = redact(detail).replaceAll("\n", `\n${" ".repeat(MARK_WIDTH + TITLE_WIDTH)}`);
    print(`${mark.padEnd(MARK_WIDTH)}${title.padEnd(TITLE_WIDTH)}${indented}`);
  }

  /** Resolves to whether the work did not fail. */
  async function always(title: string, work: () => Promise<Finding>): Promise<boolean> {
    const started = Date.now();
    const ticker = setInterval(() => say("...", title, `${showDuration(Date.now() - started)} so far`), PROGRESS_MS);
    try {
      const finding = await work();
      const { mark, detail } = typeof finding === "string" ? { mark: "ok", detail: finding } : finding;
      if (mark === "warn") warnings++;
      say(mark, title, detail);
      return true;
    } catch (error) {
      failures++;
      say("FAIL", title, messageOf(error));
      return false;
    } finally {
      clearInterval(ticker);
    }
  }

  const givenUp = stopRequested.then(() => {
    stopping = true;
    print("Stopping, to clean up. Another Ctrl-C leaves at once, without that.");
    return sleep(
      WIND_DOWN_MS,
      `Cut short. Railway ends a sandbox that it was making after ${IDLE_MINUTES} idle minutes.`,
    );
  });
  const cutShort = () => givenUp.then((message) => Promise.reject(new UserError(message)));
  const blameStop = (error: unknown) => Promise.reject(stopping && stopsBackend ? new UserError("Cut short.") : error);

  function verdict(): string {
    if (stopping) return "Stopped before the end.";
    if (failures > 0) return `${failures} of the checks failed.`;
    return warnings > 0 ? `No check failed, but ${warnings} gave a warning.` : "Every check passed.";
  }

  return {
    say,
    always,
    /** As `always`, but it does nothing after Ctrl-C. */
    check: async (title: string, work: () => Promise<Finding>) =>
      !stopping && always(title, () => Promise.race([work().catch(blameStop), cutShort()])),

    /** Prints the verdict, and returns the exit code. */
    end(): number {
      print(`\n${verdict()}`);
      return stopping ? 130 : Math.min(failures, 1);
    },
  };
}
