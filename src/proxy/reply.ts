import type { IncomingMessage } from "node:http";
import { createParser } from "eventsource-parser";
import type { Receiver } from "./call.ts";

export interface ReplyEvents {
  /** The whole body of a reply that is not an event stream. */
  onBody(body: string): void;
  /** An event stream has given all that was expected of it. */
  onDone(): void;
  onTooLarge(): void;
}

const MAX_REPLY_BYTES = 32 * 1024 * 1024;
/** How long a stream may stay open after its last answer. Waiting lets the connection be reused. */
const LINGER_MS = 1000;

export function isEventStream({ statusCode, headers }: IncomingMessage): boolean {
  return statusCode === 200 && /^text\/event-stream/i.test(headers["content-type"] ?? "");
}

export function readBody(reply: IncomingMessage, { onBody, onTooLarge }: ReplyEvents): void {
  const chunks: Buffer[] = [];
  let size = 0;
  reply.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) onTooLarge();
    else chunks.push(chunk);
  });
  reply.on("end", () => {
    if (size <= MAX_REPLY_BYTES) onBody(Buffer.concat(chunks).toString().trim());
  });
}

/** The cap is on each event, since a stream of notifications may rightly go on for days. */
export function readEvents(reply: IncomingMessage, receiver: Receiver, { onDone, onTooLarge }: ReplyEvents): void {
  let size = 0;
  let linger: NodeJS.Timeout | undefined;
  const check = () => {
    if (linger || !receiver.done()) return;
    linger = setTimeout(() => reply.destroy(), LINGER_MS);
    onDone();
  };
  const parser = createParser({
    onEvent({ event = "message", data }) {
      size = 0;
      if (event === "message" && data) receiver.receive(data);
    },
    onId(id) {
      receiver.lastEventId = id;
    },
    onRetry(ms) {
      receiver.retryMs = ms;
    },
  });
  reply.setEncoding("utf8").on("data", (chunk: string) => {
    size += Buffer.byteLength(chunk);
    if (size > MAX_REPLY_BYTES) onTooLarge();
    else parser.feed(chunk);
    check();
  });
  reply.on("close", () => clearTimeout(linger));
  check();
}
