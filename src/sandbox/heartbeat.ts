import { type Clock, MINUTE } from "../clock.ts";
import { hasCode } from "../errors.ts";
import type { Backend, SandboxInfo } from "./backend.ts";

interface Parts {
  info: SandboxInfo;
  backend: Pick<Backend, "heartbeat">;
  clock: Clock;
  /** Asked after each heartbeat, with the time at which it was sent. */
  needsAnother(sentAt: number): boolean;
  onGone(): void;
}

/** Holds off the backend's own time-out, with as few requests as is safe. */
export function createHeartbeat({ info, backend, clock, needsAnother, onGone }: Parts) {
  const timeoutMs = info.idleTimeoutMinutes * MINUTE;
  let lastBeat = 0;
  let cancel: (() => void) | undefined;
  let stopped = false;

  /** Makes sure of one heartbeat. A fifth of the time-out is kept for one that has to be sent again. */
  function schedule(notBeforeMs = 0): void {
    if (cancel || stopped || timeoutMs === 0) return;
    cancel = clock.after(Math.max(notBeforeMs, lastBeat + 0.8 * timeoutMs - clock.now()), beat);
  }

  async function beat(): Promise<void> {
    const sentAt = clock.now();
    cancel?.();
    const failure = await backend.heartbeat(info.id).catch((error: Error) => error);
    cancel?.();
    cancel = undefined;
    if (hasCode(failure, "gone")) return onGone();
    if (failure) return schedule(timeoutMs / 20);
    lastBeat = sentAt;
    if (needsAnother(sentAt)) schedule();
  }

  return {
    schedule,
    /** Sends the one that is scheduled now. */
    flush: async () => cancel && beat(),
    /** Opening a channel resets the idle timer, as a heartbeat does. */
    opened(at: number): void {
      lastBeat = at;
      cancel?.();
      cancel = undefined;
      if (needsAnother(at)) schedule();
    },
    stop(): void {
      stopped = true;
      cancel?.();
    },
  };
}
