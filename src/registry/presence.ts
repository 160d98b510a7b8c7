import { setTimeout as sleep } from "node:timers/promises";
import { type Clock, MINUTE } from "../clock.ts";
import type { Ask } from "../sandbox/keeper.ts";

const LEAVING_POLL_MS = 200;

interface Parts {
  ask: Ask;
  clock: Clock;
  /** Given what was stopped for a sleep that did not happen. */
  onStopped(jobs: string[]): void;
}

/**
 * Tells a sandbox that it is in use. Once it has answered, no replica puts it to sleep for a whole idle time, so only
 * the first call after a long pause waits for that answer, and no change is ever sent into a sandbox that is leaving.
 */
export function createPresence({ ask, clock, onStopped }: Parts) {
  let confirmedAt = 0;
  let confirming: Promise<void> | undefined;

  /** In a sandbox that is leaving, this ends as `gone`, which sends the caller on to the restored one. */
  async function tellOfUse(): Promise<void> {
    for (;;) {
      const sentAt = clock.now();
      const { leaving, stopped } = await ask("use", sentAt);
      if (stopped.length > 0) onStopped(stopped);
      if (!leaving) {
        confirmedAt = sentAt;
        return;
      }
      await sleep(LEAVING_POLL_MS);
    }
  }

  function confirm(): Promise<void> {
    confirming ??= tellOfUse().finally(() => {
      confirming = undefined;
    });
    return confirming;
  }

  /** `capture` is a checkpoint that is under way. */
  return async function announce(idleMs: number, capture: Promise<unknown> | undefined): Promise<void> {
    const age = clock.now() - confirmedAt;
    // A capture may stall the sandbox, and a change that is sent into a stall has an unknown outcome.
    if (capture) await confirm().catch(() => capture.then(confirm, confirm));
    // Until its first call, even a sandbox that never sleeps may be leaving, after a renewal.
    else if (confirmedAt === 0 || age >= idleMs / 2) await confirm();
    else if (age >= MINUTE) confirm().catch(() => {});
  };
}
