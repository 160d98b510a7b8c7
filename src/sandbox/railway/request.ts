import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { messageOf, UserError } from "../../errors.ts";
import { showDuration } from "../../report.ts";
import { Outage, Refusal } from "./failures.ts";

/** The `data` of a GraphQL answer. */
export type Data = Record<string, unknown>;

const Answer = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    data: v.nullish(v.record(v.string(), v.unknown())),
    errors: v.nullish(v.array(v.object({ message: v.string() }))),
  }),
);

/** How Railway words a failure of its own, which comes as HTTP 200 like any other error. */
const INTERNAL = /problem processing request|internal (server )?error/i;

/** Paid plans also limit requests by the second. Such a wait is sat out, this many times for one request. */
const BRIEF_MS = 2000;
const BRIEF_WAITS = 2;

/** Every request to Railway's API goes through here. It fails only with a `UserError` that holds no token. */
export function createSend(endpoint: string, token: string, onRequest: () => void) {
  let resumeAt = 0;
  const redact = (text: string) => text.replaceAll(token, "[token]");

  async function post(init: RequestInit, timeoutMs: number) {
    onRequest();
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      // A redirect would carry a project token's header to another host.
      const response = await fetch(endpoint, { ...init, signal, redirect: "manual" });
      return { status: response.status, headers: response.headers, text: await response.text() };
    } catch (error) {
      if (signal.aborted) throw new Outage(`Railway did not answer within ${showDuration(timeoutMs)}`);
      const cause = error instanceof Error ? (error.cause ?? error) : error;
      throw new Outage(`The connection to Railway failed (${redact(messageOf(cause))})`);
    }
  }

  return async function send(init: RequestInit, timeoutMs: number, waits = BRIEF_WAITS): Promise<Data> {
    if (Date.now() < resumeAt) throw rateLimited(resumeAt);
    const { status, headers, text } = await post(init, timeoutMs);
    if (status === 429) {
      const waitMs = retryAfterMs(headers.get("retry-after"));
      if (waitMs <= BRIEF_MS && waits > 0) return sleep(waitMs).then(() => send(init, timeoutMs, waits - 1));
      resumeAt = Date.now() + waitMs;
      throw rateLimited(resumeAt);
    }
    const answer = v.safeParse(Answer, text);
    const { data, errors } = answer.success ? answer.output : {};
    const said = errors?.[0] && redact(errors[0].message);
    if (status >= 500) throw new Outage(`Railway failed with HTTP ${status}`);
    if (said && INTERNAL.test(said)) throw new Outage("Railway had a problem processing the request");
    if (said) throw new Refusal(said);
    if (status === 401 || status === 403) throw new Refusal("Not Authorized");
    if (!data) throw new Outage(`Railway's answer (HTTP ${status}) held no data`);
    return data;
  };
}

/** Railway's limits are hourly, so no wait is longer than that. */
function retryAfterMs(header: string | null): number {
  const seconds = Number(header);
  return (seconds > 0 ? Math.min(seconds, 3600) : 60) * 1000;
}

function rateLimited(resumeAt: number): UserError {
  const wait = showDuration(Math.max(1000, resumeAt - Date.now()));
  return new UserError(
    `Railway's API rate limit is used up. Try again in ${wait}; sandboxes that are connected still work meanwhile.`,
  );
}
