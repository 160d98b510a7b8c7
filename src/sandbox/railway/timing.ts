/** Milliseconds. */
export interface Timing {
  /** The time-out of an ordinary request. */
  request: number;
  /** The time-out of a create or a checkpoint, which copy a disk. */
  slowRequest: number;
  /** The first wait for a sandbox to run. Most take about three seconds. */
  bootPoll: number;
  /** The first wait for a template's build. */
  buildPoll: number;
  /** How long a build is waited for, before the plain image is used. */
  build: number;
  /** How long the plain image is used, before a template that failed is asked for again. */
  rebuild: number;
  /** The time-out of a connection. Railway's proxy may take 70 s to route one, and 30 s more to dial back. */
  route: number;
  /** How long the gateway may turn execs away, and the first wait between attempts. */
  gateway: number;
  gatewayPoll: number;
  /** How long a new sandbox's preview domains are waited for. */
  domains: number;
}

export const TIMING: Timing = {
  request: 20_000,
  slowRequest: 290_000,
  bootPoll: 3_200,
  buildPoll: 10_000,
  build: 600_000,
  rebuild: 3_600_000,
  route: 110_000,
  gateway: 120_000,
  gatewayPoll: 1_000,
  domains: 45_000,
};

/** When to poll next, counted from the start. Each poll is a request, so the gaps grow, up to a minute. */
export function nextPoll(elapsed: number, first: number): number {
  return elapsed + Math.min(Math.max(first, elapsed / 3), 60_000);
}
