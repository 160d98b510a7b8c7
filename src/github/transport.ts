import { setTimeout } from "node:timers/promises";
import * as v from "valibot";
import { UserError } from "../errors.ts";
import { showDuration } from "../report.ts";
import { rateLimitOf } from "./refusal.ts";

export interface Limits {
  readonly signal: AbortSignal;
  /** When the answer is due, in epoch milliseconds. */
  readonly deadline: number;
}

/** What the calls made with one token share. */
export interface Account {
  readonly token: string;
  /** GitHub may ban a token that goes on asking during a rate limit. */
  limitedUntil: number;
}

/** Requests end this long before the deadline, which leaves time to say what happened. */
const MARGIN_MS = 1000;
const READ_RETRIES_MS = [200, 1000];
const NetworkError = v.object({ cause: v.object({ code: v.string() }) });

/** One call's requests. Rate limits are waited out and reads are retried while there is time; no redirect is followed. */
export function createTransport(account: Account, limits: Limits) {
  const end = limits.deadline - MARGIN_MS;
  const timeout = AbortSignal.timeout(Math.max(0, Math.ceil(end - Date.now())));
  const signal = AbortSignal.any([limits.signal, timeout]);
  let skew = 0;

  /** GitHub's clock, which its timestamps must be compared with. */
  const now = () => Date.now() + skew;
  const hide = (text: string) => text.replaceAll(account.token, "***");

  /** Only an error's code is shown, since its message can hold a header or a signed URL. */
  function causeOf(error: unknown): string {
    if (timeout.aborted) return "no answer in time";
    return v.is(NetworkError, error) ? error.cause.code : "the request failed";
  }

  async function sleep(ms: number): Promise<void> {
    await setTimeout(ms, undefined, { signal }).catch(() => {
      throw new UserError("The wait for GitHub was cut short. Repeat the call.");
    });
  }

  async function waitOutRateLimit(): Promise<void> {
    const wait = account.limitedUntil - Date.now();
    if (wait <= 0) return;
    if (account.limitedUntil < end - 5000) return sleep(wait);
    throw new UserError(`GitHub's rate limit for GITHUB_TOKEN is reached. Repeat the call in ${showDuration(wait)}.`);
  }

  async function attempt(method: string, url: string, body: object | undefined, etag: string | undefined) {
    const headers = {
      accept: "application/vnd.github+json",
      authorization: `Bearer ${account.token}`,
      "user-agent": "railway-sandbox-mcp",
      "x-github-api-version": "2022-11-28",
      ...(body && { "content-type": "application/json" }),
      ...(etag && { "if-none-match": etag }),
    };
    signal.throwIfAborted();
    // A write outlasts a client that hangs up, so that the client's retry waits for it and finds it made.
    const request = { method, headers, body: JSON.stringify(body), signal: body ? timeout : signal };
    const response = await fetch(url, { ...request, redirect: "manual" });
    skew = Date.parse(response.headers.get("date") ?? "") - Date.now() || skew;
    const text = hide(await response.text());
    return response.status >= 500 ? `status ${response.status}` : { response, text };
  }

  async function send(method: string, url: string, { body, etag }: { body?: object; etag?: string } = {}) {
    const retries = [...READ_RETRIES_MS];
    for (;;) {
      await waitOutRateLimit();
      const answer = await attempt(method, url, body, etag).catch(causeOf);
      if (typeof answer !== "string") {
        const wait = rateLimitOf(answer.response, answer.text, now());
        if (wait === undefined) return answer;
        account.limitedUntil = Math.max(account.limitedUntil, Date.now() + wait);
        continue;
      }
      if (method !== "GET") {
        throw new UserError(
          `GitHub did not confirm the change (${answer}), so it may or may not have been made. ` +
            "Repeat the same call: it looks first, and does nothing twice.",
        );
      }
      const pause = retries.shift();
      if (pause === undefined || signal.aborted) {
        throw new UserError(`GitHub could not be read (${answer}). Repeat the call in a moment.`);
      }
      await sleep(pause);
    }
  }

  /** Streams a signed URL as text, without the token. */
  async function* download(url: string): AsyncGenerator<string> {
    let failure: string;
    try {
      const response = await fetch(url, { signal });
      if (response.ok && response.body) return yield* response.body.pipeThrough(new TextDecoderStream());
      await response.body?.cancel();
      failure = `status ${response.status}`;
    } catch (error) {
      failure = causeOf(error);
    }
    throw new UserError(`The download failed (${failure}). Repeat the call in a moment.`);
  }

  return { send, download, sleep, now, hide };
}
