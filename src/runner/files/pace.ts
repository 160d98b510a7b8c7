import { setImmediate } from "node:timers/promises";
import { UserError } from "../../errors.ts";

export const DEADLINE_MS = 20_000;
const TURN_MS = 8;

/** Awaited between the steps of long work: lets other calls have a turn, and throws at the deadline. */
export type Pace = () => Promise<void> | undefined;

export function createPace(advice: string): Pace {
  const start = performance.now();
  let turnStart = start;
  return () => {
    const now = performance.now();
    if (now - start > DEADLINE_MS) throw new UserError(`Stopped after ${DEADLINE_MS / 1000} s. ${advice}`);
    if (now - turnStart < TURN_MS) return undefined;
    return setImmediate().then(() => {
      turnStart = performance.now();
    });
  };
}
