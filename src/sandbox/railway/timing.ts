/** Milliseconds. */
export interface Timing {
  /** The time-out of an ordinary request, and of a connection. */
  request: number;
  /** The time-out of a create or a checkpoint, which copy a disk. */
  slowRequest: number;
  /** The first wait for a sandbox to run. Most take about three seconds. */
  bootPoll: number;
  /** The first wait for a template's build. */
  buildPoll: number;
  /** How long a build may take in all. */
  build: number;
}

export const TIMING: Timing = {
  request: 20_000,
  slowRequest: 290_000,
  bootPoll: 3_200,
  buildPoll: 10_000,
  build: 1_800_000,
};

/** When to poll next, counted from the start. Each poll is a request, so the gaps grow, up to a minute. */
export function nextPoll(elapsed: number, first: number): number {
  return elapsed + Math.min(Math.max(first, elapsed / 3), 60_000);
}
