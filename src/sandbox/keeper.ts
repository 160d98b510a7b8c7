import { type Clock, MINUTE } from "../clock.ts";
import type { Operation, Requests } from "../protocol/messages.ts";
import type { Replies } from "../protocol/replies.ts";
import type { Backend, SandboxInfo } from "./backend.ts";
import { createHeartbeat } from "./heartbeat.ts";

/** How long an unused channel stays open. */
const LINGER_MS = 5 * MINUTE;

/** A call of the server's own, which does not count as use. */
export type Ask = <Name extends Operation>(name: Name, request: Requests[Name], ms?: number) => Promise<Replies[Name]>;

/** Decides when a sandbox is checkpointed, and when it ends. The backend's time-out is held off until then. */
export interface Caretaker {
  /** Comes before each call, and resolves once the sandbox is sure to stay for it. */
  admit(): Promise<void>;
  /** Takes the last use through this server. It and `save` never fail. */
  look(usedAt: number): Promise<void>;
  /** Checkpoints now, if anything is at risk. */
  save(): Promise<void>;
  trouble(): string | undefined;
  stop(): void;
}

interface Parts {
  info: SandboxInfo;
  backend: Backend;
  clock: Clock;
  ask: Ask;
  /** Asked again for as long as it gives none, since a sandbox can become a repository's. */
  findCaretaker(): Caretaker | undefined;
  onIdle(): void;
}

export type Keeper = ReturnType<typeof createKeeper>;

/** Keeps one sandbox alive: while it is in use, or for as long as it has a caretaker. */
export function createKeeper({ info, backend, clock, ask, findCaretaker, onIdle }: Parts) {
  const lingerMs = Math.min(LINGER_MS, (info.idleTimeoutMinutes * MINUTE) / 2 || LINGER_MS);
  // A look costs no request.
  const lookMs = Math.min(MINUTE, lingerMs / 2);
  let found: Caretaker | undefined;
  let usedAt = 0;
  let calls = 0;
  let isLooking = false;
  let cancelTick = clock.after(lookMs, tick);

  function caretaker(): Caretaker | undefined {
    found ??= findCaretaker();
    return found;
  }

  const lastUse = () => (calls > 0 ? clock.now() : usedAt);
  const needsAnother = (sentAt: number) => caretaker() !== undefined || calls > 0 || usedAt > sentAt;
  const heartbeat = createHeartbeat({ info, backend, clock, needsAnother, onGone: onIdle });

  async function letGoIfIdle(): Promise<void> {
    const isIdle = () => clock.now() - lastUse() >= lingerMs;
    if (!isIdle()) return;
    const activity = await ask("activity", { now: clock.now() }).catch(() => undefined);
    if (activity?.busy) return heartbeat.schedule();
    // A heartbeat that is owed goes out now, so that the sandbox lives its whole time-out after its last use.
    await heartbeat.flush();
    if (isIdle()) onIdle();
  }

  async function tick(): Promise<void> {
    cancelTick = clock.after(lookMs, tick);
    if (caretaker()) heartbeat.schedule();
    if (isLooking) return;
    isLooking = true;
    await (caretaker()?.look(lastUse()) ?? letGoIfIdle());
    isLooking = false;
  }

  return {
    caretaker,
    opened: heartbeat.opened,

    /** Counts a call as use for as long as it takes. */
    during<Result>(work: Promise<Result>): Promise<Result> {
      calls++;
      heartbeat.schedule();
      return work.finally(() => {
        calls--;
        usedAt = clock.now();
      });
    },

    stop(): void {
      cancelTick();
      heartbeat.stop();
      found?.stop();
    },
  };
}
