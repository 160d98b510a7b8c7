import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../errors.ts";
import type { CheckpointInfo } from "../../sandbox/backend.ts";
import { expectOutput, type Finding, REPORT, showSeconds, stopwatch, type Trial, warn } from "../trial.ts";

const WRITE_GAP_MS = 200;
/** A write that takes this long was held up by more than the network. */
const STALL_MS = 2000;
/** The pauses before each look at the list, while a checkpoint is replaced. Each look is a request. */
const LOOKS_MS = [100, 500, 1500, 4000];

/** Captures a checkpoint, and meanwhile runs `watch`, which is to end once `isOver`. */
async function capture<Seen>(
  trial: Trial,
  before: CheckpointInfo | undefined,
  watch: (isOver: () => boolean) => Promise<Seen>,
) {
  await trial.call("sync", null);
  let over = false;
  const elapsed = stopwatch();
  const captured = trial
    .checkpoint(before)
    .then((wasAnswered) => `${elapsed()}${wasAnswered ? "" : " (the answer was lost, and the list confirmed it)"}`)
    .finally(() => {
      over = true;
    });
  const watched = watch(() => over);
  // Both end first, or the clean-up could come before the checkpoint.
  await Promise.allSettled([captured, watched]);
  return { took: await captured, seen: await watched };
}

/** Three checks, in order: capture, capture again under that name, and start a sandbox from the result. */
export function checkpointChecks(trial: Trial) {
  const listed = async () => (await trial.backend.checkpoints()).find(({ name }) => name === trial.name);
  let kept = "";

  async function keep(text: string): Promise<void> {
    kept = text;
    await trial.call("writeFile", { path: "kept", content: text });
  }

  async function slowestWrite(isOver: () => boolean): Promise<number> {
    let slowest = 0;
    do {
      await sleep(WRITE_GAP_MS);
      const start = performance.now();
      // A long stall closes the channel. That is a finding about the capture, and no failure of it.
      await trial.call("writeFile", { path: "written", content: String(start) }).catch(() => {});
      slowest = Math.max(slowest, performance.now() - start);
    } while (!isOver());
    return slowest;
  }

  /** Whether the checkpoint was listed, at each look. */
  async function looks(isOver: () => boolean): Promise<boolean[]> {
    const seen: boolean[] = [];
    for (const pause of LOOKS_MS) {
      await sleep(pause);
      if (isOver()) break;
      seen.push((await listed()) !== undefined);
    }
    return seen;
  }

  return {
    async first(): Promise<Finding> {
      await keep("first capture");
      const { took, seen: slowest } = await capture(trial, undefined, slowestWrite);
      const detail = `captured in ${took}, and the slowest write meanwhile took ${showSeconds(slowest)}`;
      return slowest < STALL_MS ? detail : warn(`${detail}. A capture stalls the sandbox.`);
    },

    async replace(): Promise<Finding> {
      const before = await listed();
      if (!before) throw new UserError(`The checkpoint is not listed, so it would never be restored. ${REPORT}`);
      await keep("second capture");
      const { took, seen } = await capture(trial, before, looks);
      if (seen.includes(false)) {
        return warn(`replaced in ${took}, and missing meanwhile. A capture that fails may lose the one before it.`);
      }
      if ((await listed())?.createdAt === before.createdAt) {
        return warn(`replaced in ${took}, but its time stayed, so the server cannot tell a checkpoint's age.`);
      }
      const meanwhile = seen.length > 0 ? `listed at each look meanwhile (${seen.length})` : "too quick to watch";
      return `replaced in ${took}, ${meanwhile}, and its time changed`;
    },

    async restore(): Promise<Finding> {
      const elapsed = stopwatch();
      const { id } = await trial.create({ source: { checkpoint: trial.name } });
      expectOutput((await trial.exec("cat kept", id)).body, kept, "Checkpoints lose work here, so push it often.");
      return `a second sandbox had the newest file, after ${elapsed()}`;
    },
  };
}
