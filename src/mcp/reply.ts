import { type Answer, type Id, toResponse } from "./jsonrpc.ts";
import type { Call } from "./types.ts";

/** How long a call may take before its reply becomes a stream, and how often the stream then shows life. */
const BEAT_MS = 1000;

/** One HTTP request, and the tool calls that its reply waits for. */
export interface Exchange {
  request: Request;
  calls: RunningCall[];
}

/** A class, because a getter on a prototype costs nothing a call, and one in an object literal costs a lot. */
export class RunningCall implements Call {
  readonly #request: Request;
  /** Unset when the client wants no progress, and once the call has ended. */
  progressToken: Id | undefined;
  message: string | undefined;

  constructor(request: Request, progressToken: Id | undefined) {
    this.#request = request;
    this.progressToken = progressToken;
  }

  /** The Node adapter makes the request's signal on first use. */
  get signal(): AbortSignal {
    return this.#request.signal;
  }

  readonly progress = (message: string): void => {
    this.message = message;
  };
}

/** JSON if the answer comes within a beat, or if the client takes nothing else. Otherwise server-sent events. */
export function replyWhenReady(answer: Promise<Answer>, exchange: Exchange): Promise<Response> {
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined = setTimeout(() => {
      if (!/text\/event-stream/i.test(exchange.request.headers.get("accept") ?? "")) return;
      timer = undefined;
      resolve(streamUntil(answer, exchange.calls));
    }, BEAT_MS);
    answer.then((ready) => {
      if (timer === undefined) return;
      clearTimeout(timer);
      resolve(toResponse(ready));
    });
  });
}

function streamUntil(answer: Promise<Answer>, calls: RunningCall[]): Response {
  let timer: NodeJS.Timeout | undefined;
  const stop = () => {
    clearInterval(timer);
    timer = undefined;
  };
  const body = new ReadableStream<Uint8Array>({
    start(stream) {
      let beats = 0;
      const beat = () => stream.enqueue(Buffer.from(progressEvents(calls, ++beats) || ": keep-alive\n\n"));
      beat();
      timer = setInterval(beat, BEAT_MS);
      answer.then(({ text }) => {
        if (timer === undefined) return;
        stop();
        stream.enqueue(Buffer.from(event(text)));
        stream.close();
      });
    },
    cancel: stop,
  });
  return new Response(body, {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    },
  });
}

function progressEvents(calls: RunningCall[], progress: number): string {
  return calls
    .filter((call) => call.progressToken !== undefined)
    .map(({ progressToken, message }) => ({ progressToken, progress, message }))
    .map((params) => event(JSON.stringify({ jsonrpc: "2.0", method: "notifications/progress", params })))
    .join("");
}

function event(json: string): string {
  return `event: message\ndata: ${json}\n\n`;
}
