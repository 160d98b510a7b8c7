import type { Clock } from "../clock.ts";

/** When a step is next due, and why it last failed. The pause doubles with each failure, since each try costs requests. */
export function createRetry(clock: Clock, firstMs: number, longestMs: number) {
  let dueAt = 0;
  let pauseMs = firstMs;
  let failure: string | undefined;

  return {
    isDue: () => clock.now() >= dueAt,
    failure: () => failure,
    hurry(): void {
      dueAt = 0;
    },
    succeeded(restMs = 0): void {
      dueAt = clock.now() + restMs;
      pauseMs = firstMs;
      failure = undefined;
    },
    failed(why: string): void {
      dueAt = clock.now() + pauseMs;
      pauseMs = Math.min(2 * pauseMs, longestMs);
      failure = why;
    },
  };
}
