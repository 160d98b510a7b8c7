import { Readable } from "node:stream";
import type { Frame } from "./frames.ts";
import type { Outbox } from "./outbox.ts";

const CHUNK_BYTES = 24 * 1024;
/** The most bytes of one stream that are sent and not yet consumed. */
const WINDOW_BYTES = 1024 * 1024;
const MAX_INCOMING = 64;

export interface Streams {
  /** Starts sending on a later turn, after the message that names the stream. Resolves when all of it has left. */
  send(source: Readable): { id: number; sent: Promise<void> };
  receive(id: number): Readable;
  /** Throws when the other side breaks a limit. */
  handle(frame: Exclude<Frame, { kind: "message" }>): void;
  close(reason: Error): void;
}

/** Byte streams over the channel. The pipe has no back-pressure of its own, so each has a window. */
export function createStreams(outbox: Outbox): Streams {
  const outgoing = new Map<number, { source: Readable; room: number; wake?: () => void }>();
  const incoming = new Map<number, { sink: Readable; unacknowledged: number; ended?: boolean }>();
  let lastId = 0;

  async function pump(stream: number, source: Readable): Promise<void> {
    const state: { source: Readable; room: number; wake?: () => void } = { source, room: WINDOW_BYTES };
    outgoing.set(stream, state);
    try {
      for await (const chunk of source) {
        for (let at = 0; at < chunk.length; at += CHUNK_BYTES) {
          while (state.room < CHUNK_BYTES && outgoing.has(stream)) {
            await new Promise<void>((resolve) => {
              state.wake = resolve;
            });
          }
          if (!outgoing.has(stream)) return;
          const bytes: Buffer = chunk.subarray(at, at + CHUNK_BYTES);
          state.room -= bytes.length;
          outbox.send({ kind: "data", stream, bytes });
        }
      }
      outbox.send({ kind: "end", stream });
    } catch {
      outbox.send({ kind: "abort", stream });
    } finally {
      outgoing.delete(stream);
    }
  }

  function stopSending(stream: number): void {
    const state = outgoing.get(stream);
    outgoing.delete(stream);
    state?.source.destroy();
    state?.wake?.();
  }

  function acknowledge(stream: number): void {
    const state = incoming.get(stream);
    if (!state?.unacknowledged) return;
    outbox.send({ kind: "ack", stream, count: state.unacknowledged });
    state.unacknowledged = 0;
  }

  return {
    send(source) {
      const id = ++lastId;
      return { id, sent: pump(id, source) };
    },
    receive(stream) {
      if (incoming.size >= MAX_INCOMING || incoming.has(stream)) throw new Error("too many streams");
      const sink = new Readable({
        read: () => acknowledge(stream),
        destroy(error, done) {
          // A stream keeps its place until it has been read, since until then it holds memory.
          if (!incoming.get(stream)?.ended) outbox.send({ kind: "cancel", stream });
          incoming.delete(stream);
          done(error);
        },
      });
      // A stream can fail before anyone reads it; the reader still gets the error.
      sink.on("error", () => {});
      incoming.set(stream, { sink, unacknowledged: 0 });
      return sink;
    },
    handle(frame) {
      if (frame.kind === "cancel") return stopSending(frame.stream);
      if (frame.kind === "ack") {
        const state = outgoing.get(frame.stream);
        if (!state) return;
        state.room += frame.count;
        if (state.room > WINDOW_BYTES) throw new Error("an acknowledgement of bytes that were not sent");
        return state.wake?.();
      }
      const state = incoming.get(frame.stream);
      if (!state || state.ended) return;
      if (frame.kind === "data") {
        state.unacknowledged += frame.bytes.length;
        if (state.unacknowledged > WINDOW_BYTES) throw new Error("more bytes than the window allows");
        if (state.sink.push(frame.bytes)) acknowledge(frame.stream);
        return;
      }
      state.ended = true;
      if (frame.kind === "end") state.sink.push(null);
      else state.sink.destroy(new Error("The stream broke off at its source."));
    },
    close(reason) {
      for (const stream of outgoing.keys()) stopSending(stream);
      for (const { sink } of incoming.values()) sink.destroy(reason);
    },
  };
}
