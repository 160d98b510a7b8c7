import { setTimeout as sleep } from "node:timers/promises";
import { Outage } from "./failures.ts";
import { nextPoll } from "./timing.ts";

/** Spaces out the polls of one wait, which starts now. A poll only reads, so it outlasts a brief outage. */
export function createPoller(first: number) {
  const start = performance.now();
  let due = nextPoll(0, first);
  return async function poll<T>(send: () => Promise<T>, retries = 2): Promise<T> {
    await sleep(Math.max(0, start + due - performance.now()));
    due = nextPoll(performance.now() - start, first);
    try {
      return await send();
    } catch (error) {
      if (error instanceof Outage && retries > 0) return poll(send, retries - 1);
      throw error;
    }
  };
}
