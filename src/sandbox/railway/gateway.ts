import { RailwayConnectionError } from "railway";
import { hasCode } from "../../errors.ts";
import { showDuration } from "../../report.ts";
import { NotReady } from "../channel.ts";
import type { Timing } from "./timing.ts";

/** Why the gateway ran nothing, though it may later. */
export type Delay = "starting" | "crowded";

const POLICY = 1008;
const TRY_AGAIN_LATER = 1013;
const TOO_MANY_SESSIONS = 4001;

export function delayOf(error: unknown): Delay | undefined {
  const code = error instanceof RailwayConnectionError ? error.closeCode : undefined;
  if (code === POLICY) return "starting";
  return code === TOO_MANY_SESSIONS || code === TRY_AGAIN_LATER ? "crowded" : undefined;
}

/** An unbroken run of execs that were turned away. */
interface Wait {
  since: number;
  /** The gateway has called the sandbox not ready ever since it was made, so no server can have worked in it. */
  neverRan: boolean;
}

export type Gateway = ReturnType<typeof createGateway>;

/** Railway's exec gateway can turn a running sandbox's execs away for a while. This decides how long to keep trying. */
export function createGateway(destroy: (id: string) => Promise<void>, timing: Timing) {
  const waits = new Map<string, Wait>();
  const justMade = new Set<string>();
  let lastRefusal: string | undefined;

  /** Destroys a sandbox that never ran, so that it is not billed. Resolves to a sentence on how that went. */
  async function discard(id: string): Promise<string> {
    const removed = await destroy(id).then(
      () => true,
      (failure) => hasCode(failure, "gone"),
    );
    return removed ? "It has been destroyed." : "It may still be billed: remove it with sandbox_destroy.";
  }

  async function giveUp(id: string, delay: Delay, what: string, { neverRan }: Wait): Promise<NotReady> {
    const sentences = [`For ${showDuration(timing.gateway)}, Railway ran no command in sandbox ${id} (${what}).`];
    if (neverRan) sentences.push("It was new.", await discard(id));
    if (delay === "crowded") sentences.push("Too many sessions are open: close the shells and execs that you can.");
    return new NotReady(`${sentences.join(" ")} Try again; if it goes on, see https://status.railway.com.`);
  }

  /** Call it when a connection works, or fails for good in another way. */
  function settled(id: string): void {
    waits.delete(id);
    justMade.delete(id);
  }

  return {
    discard,
    settled,
    lastRefusal: () => lastRefusal,

    created(id: string): void {
      justMade.add(id);
      setTimeout(() => justMade.delete(id), timing.request).unref();
    },

    /** Where the runner cannot start, no server can work. Resolves to what became of a sandbox that is new. */
    async cannotRun(id: string): Promise<string> {
      const isNew = justMade.has(id);
      settled(id);
      return isNew ? ` It was new. ${await discard(id)}` : "";
    },

    /** Resolves to the error to fail with. */
    async turnedAway(id: string, delay: Delay, what: string): Promise<NotReady> {
      const wait = waits.get(id) ?? { since: Date.now(), neverRan: justMade.has(id) };
      wait.neverRan &&= delay === "starting";
      lastRefusal = what;
      const waited = Date.now() - wait.since;
      if (waited >= timing.gateway) {
        settled(id);
        return giveUp(id, delay, what, wait);
      }
      waits.set(id, wait);
      // Each attempt is a request, so the gaps double.
      const retryMs = Math.min(Math.max(timing.gatewayPoll, waited), timing.gateway - waited);
      return new NotReady(`Sandbox ${id} takes no commands yet (${what}).`, retryMs);
    },
  };
}
