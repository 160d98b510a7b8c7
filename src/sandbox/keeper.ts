import { hasCode, messageOf } from "../errors.ts";
import type { Operation, Requests } from "../protocol/messages.ts";
import type { Replies } from "../protocol/replies.ts";
import type { Backend, SandboxInfo } from "./backend.ts";
import { scheduleFor } from "./lifecycle.ts";

export interface KeeperParts {
  info: SandboxInfo;
  backend: Backend;
  minuteMs: number;
  call<Name extends Operation>(name: Name, request: Requests[Name]): Promise<Replies[Name]>;
  /** The name of the automatic checkpoint, for a sandbox that has one. */
  checkpointName(): string | undefined;
  /** Given the trouble, or undefined once it is over. */
  onTrouble(text: string | undefined): void;
  onIdle(): void;
}

export interface Keeper {
  /** Counts a call as use for as long as it takes. */
  during<Result>(work: Promise<Result>): Promise<Result>;
  /** Opening a channel resets the idle timer, as a heartbeat does. */
  opened(): void;
  /** Checkpoints now, if anything is at risk. Never fails. */
  save(): Promise<void>;
  stop(): void;
}

/** Looks after one sandbox while it is in use: heartbeats, automatic checkpoints, and letting go. */
export function createKeeper({
  info,
  backend,
  minuteMs,
  call,
  checkpointName,
  onTrouble,
  onIdle,
}: KeeperParts): Keeper {
  const schedule = scheduleFor(info.idleTimeoutMinutes);
  const automaticCheckpoint = () => (schedule.heartbeat === undefined ? undefined : checkpointName());
  const ticker = setInterval(tick, schedule.look * minuteMs).unref();
  let lastBeat = Date.now();
  let lastUse = Date.now();
  let calls = 0;
  let beatTimer: NodeJS.Timeout | undefined;
  let looking: Promise<void> | undefined;
  let savedBlind = false;
  let stopped = false;

  /** Makes sure of one heartbeat, as late as is safe. */
  function keepAlive(notBeforeMs = 0): void {
    if (beatTimer || stopped || schedule.heartbeat === undefined) return;
    const due = lastBeat + schedule.heartbeat * minuteMs;
    beatTimer = setTimeout(beat, Math.max(notBeforeMs, due - Date.now())).unref();
  }

  async function beat(): Promise<void> {
    const sentAt = Date.now();
    clearTimeout(beatTimer);
    const failure = await backend.heartbeat(info.id).catch((error: Error) => error);
    beatTimer = undefined;
    if (hasCode(failure, "gone")) return onIdle();
    if (failure) return keepAlive((info.idleTimeoutMinutes * minuteMs) / 20);
    lastBeat = sentAt;
    if (calls > 0 || lastUse > sentAt) keepAlive();
  }

  const inUse = () => calls > 0 || Date.now() - lastUse < schedule.linger * minuteMs;

  /** Resolves to whether a job is at work. */
  async function saveTo(name: string | undefined, last: boolean): Promise<boolean> {
    const { busy, unsaved } = await call("activity", { last }).catch(async (error) => {
      // A checkpoint needs no runner. One is enough, since no call can change anything meanwhile.
      if (name && !savedBlind && !stopped && !hasCode(error, "gone")) await backend.checkpoint(info.id, name);
      savedBlind = true;
      throw error;
    });
    savedBlind = false;
    if (busy) keepAlive();
    if (name && unsaved) {
      await call("sync", null);
      await backend.checkpoint(info.id, name);
      await call("markSaved", unsaved);
    }
    return busy;
  }

  async function look(last: boolean): Promise<void> {
    const name = automaticCheckpoint();
    const lookedAt = Date.now();
    const wasIdle = !inUse();
    try {
      const busy = await saveTo(name, last || wasIdle);
      onTrouble(undefined);
      if (busy || !wasIdle) return;
      // A heartbeat that is owed goes out now, so that the sandbox lives its whole time-out after its last use.
      if (beatTimer) await beat();
      if (lastUse < lookedAt && calls === 0) onIdle();
    } catch (error) {
      if (hasCode(error, "gone") || (!name && !inUse())) return onIdle();
      if (!name) return;
      keepAlive();
      onTrouble(
        `The automatic checkpoint failed, so the sandbox alone holds recent changes. Push them. ${messageOf(error)}`,
      );
    }
  }

  function tick(last = false): Promise<void> {
    // A checkpoint can take longer than the time-out.
    if (looking) keepAlive();
    looking ??= look(last).finally(() => {
      looking = undefined;
    });
    return looking;
  }

  return {
    during(work) {
      calls++;
      keepAlive();
      return work.finally(() => {
        calls--;
        lastUse = Date.now();
      });
    },
    opened() {
      lastBeat = Date.now();
      clearTimeout(beatTimer);
      beatTimer = undefined;
    },
    async save() {
      if (!automaticCheckpoint()) return;
      await looking;
      await tick(true);
    },
    stop() {
      stopped = true;
      clearInterval(ticker);
      clearTimeout(beatTimer);
    },
  };
}
