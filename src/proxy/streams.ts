import { type Call, createCall, type Receiver } from "./call.ts";
import type { Ending } from "./ending.ts";
import type { Headers } from "./headers.ts";
import { type Message, messageFrom } from "./message.ts";
import type { Upstream } from "./upstream.ts";

const RETRY_MS = 1000;
const MIN_RETRY_MS = 20;
const MAX_BACK_OFF_MS = 30_000;

function pause(ms: number, signal: AbortSignal): Promise<void> {
  const { setTimeout } = process.getBuiltinModule("node:timers/promises");
  return setTimeout(Math.min(Math.max(ms, MIN_RETRY_MS), 2 ** 31 - 1), undefined, { signal }).catch(() => {});
}

function reopen(upstream: Upstream, session: Headers, receiver: Receiver, endless: boolean): Promise<Ending> {
  const headers = receiver.lastEventId ? { ...session, "last-event-id": receiver.lastEventId } : session;
  return upstream.send({ method: "GET", headers, receiver, endless });
}

/** Fetches the rest of a reply that closed early, where the server numbers its events. The request is not sent again. */
export async function resume(upstream: Upstream, session: Headers, call: Call, silenceMs: number): Promise<void> {
  let deadline = Date.now() + silenceMs;
  while (call.lastEventId && !call.done()) {
    const { lastEventId, retryMs = RETRY_MS } = call;
    if (Date.now() + retryMs > deadline) return;
    await pause(retryMs, call.signal);
    if ((await reopen(upstream, session, call, false)).kind !== "closed") return;
    if (call.lastEventId !== lastEventId) deadline = Date.now() + silenceMs;
  }
}

/** Relays what the server sends outside any request, until `signal` aborts or the server declines. */
export async function listen(
  upstream: Upstream,
  session: Headers,
  deliver: (reply: Message) => void,
  signal: AbortSignal,
) {
  const receiver: Receiver = { receive: createCall(messageFrom([]), deliver).receive, done: () => false, signal };
  let failures = 0;
  while (!signal.aborted) {
    const { kind, status = 0 } = await reopen(upstream, session, receiver, true);
    // 409: the server has not yet noticed that the last stream broke.
    const passing = status === 409 || status === 429 || status >= 502;
    if (kind === "accepted" || (kind === "refused" && !passing)) return;
    failures = kind === "closed" ? 0 : failures + 1;
    const backOff = failures && Math.min(RETRY_MS * 2 ** (failures - 1), MAX_BACK_OFF_MS);
    await pause(Math.max(receiver.retryMs ?? RETRY_MS, backOff), signal);
  }
}
