import { setTimeout as sleep } from "node:timers/promises";

/** The time that idleness is measured in. Tests bring one that they move themselves. */
export interface Clock {
  now(): number;
  /** Returns what cancels the action. It does not keep the process alive. */
  after(ms: number, action: () => Promise<unknown>): () => void;
  wait(ms: number): Promise<void>;
}

export const MINUTE = 60_000;

export const realClock: Clock = {
  now: () => Date.now(),
  after(ms, action) {
    const timer = setTimeout(action, ms).unref();
    return () => clearTimeout(timer);
  },
  wait: (ms) => sleep(ms),
};
