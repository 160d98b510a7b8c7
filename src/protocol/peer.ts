import { Readable } from "node:stream";
import { hasCode, messageOf, UserError } from "../errors.ts";
import { type Frame, INLINE_CHARS } from "./frames.ts";
import { createOutbox } from "./outbox.ts";
import { createStreams } from "./streams.ts";

/** More than all windows together, so only a peer that does not read can reach it. */
const BACKLOG_CHARS = 64 * 1024 * 1024;

const NOTE_CHARS = 2000;
/** The codes that the other end may give an error. The rest say what only this end can know. */
const SHARED_CODES = ["pending", "empty"] as const;

/** A call's input or its reply, with bytes that follow as a stream. Whoever gets a body must read or destroy it. */
export interface Packet {
  value: unknown;
  body?: Readable | undefined;
}

export type Handler = (name: string, packet: Packet, note: (text: string) => void) => Promise<Packet>;

export interface Peer {
  /** The handler's failure comes back as a `UserError`. An aborted call is forgotten, not undone. */
  call(name: string, packet: Packet, onNote?: (text: string) => void): { reply: Promise<Packet>; abort: Abort };
  /** Throws when the frame breaks the protocol. */
  receive(frame: Frame): void;
  close(reason: Error): void;
}

type Abort = (reason: Error) => void;
type Message = Partial<Record<"id" | "call" | "value" | "body" | "error" | "code" | "note" | "large", unknown>>;

interface Waiter {
  resolve(packet: Packet): void;
  reject: Abort;
  onNote: ((text: string) => void) | undefined;
}

interface PeerParts {
  write(text: string): Promise<void>;
  handle: Handler;
  onBroken(error: unknown): void;
  /** On a message from a peer that is not trusted. Its parts are what make JSON slow and large to parse. */
  limits?: { bytes: number; parts: number };
}

function countParts(json: string): number {
  const separator = /[[{,]/g;
  let count = 0;
  while (separator.test(json)) count++;
  return count;
}

/** Calls in both directions, many at once. The server and the runner each hold one end. */
export function createPeer({ write, handle, onBroken, limits }: PeerParts): Peer {
  const outbox = createOutbox(write, onBroken);
  const streams = createStreams(outbox);
  const waiters = new Map<number, Waiter>();
  let lastId = 0;
  let closed: Error | undefined;
  // Large messages go one at a time each way, which bounds the memory that they take.
  let sending = Promise.resolve();
  let assembling = Promise.resolve();

  function post(message: Message, body?: Readable): void {
    if (closed) return void body?.destroy();
    const json = JSON.stringify(body ? { ...message, body: streams.send(body).id } : message);
    if (json.length <= INLINE_CHARS) outbox.send({ kind: "message", json });
    else postLarge(json);
  }

  function postLarge(json: string): void {
    sending = sending.then(() => {
      if (closed) return;
      const { id, sent } = streams.send(Readable.from(Buffer.from(json)));
      post({ large: id });
      return sent;
    });
  }

  async function assemble(source: Readable): Promise<void> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of source) {
      size += chunk.length;
      if (limits && size > limits.bytes) throw new Error("an oversized message");
      chunks.push(chunk);
    }
    const json = Buffer.concat(chunks).toString();
    if (limits && countParts(json) > limits.parts) throw new Error("an oversized message");
    dispatch(json);
  }

  function answer(id: number, name: string, packet: Packet): void {
    handle(name, packet, (note) => post({ id, note })).then(
      ({ value, body }) => post({ id, value }, body),
      (error) => {
        packet.body?.destroy();
        post({ id, error: messageOf(error), code: SHARED_CODES.find((code) => hasCode(error, code)) });
      },
    );
  }

  function dispatch(json: string): void {
    const { id, call, value, body, error, code, note, large }: Message = JSON.parse(json);
    if (typeof large === "number") {
      const source = streams.receive(large);
      assembling = assembling.then(() => assemble(source)).catch(onBroken);
      return;
    }
    if (typeof id !== "number") throw new Error("a message with no id");
    const packet = { value, body: typeof body === "number" ? streams.receive(body) : undefined };
    if (typeof call === "string") answer(id, call, packet);
    else if (typeof note === "string") waiters.get(id)?.onNote?.(note.slice(0, NOTE_CHARS));
    else if (typeof error === "string")
      take(id)?.reject(
        new UserError(
          error,
          SHARED_CODES.find((known) => known === code),
        ),
      );
    else if (waiters.has(id)) take(id)?.resolve(packet);
    else packet.body?.destroy();
  }

  function take(id: number): Waiter | undefined {
    const waiter = waiters.get(id);
    waiters.delete(id);
    return waiter;
  }

  return {
    call(name, { value, body }, onNote) {
      const id = ++lastId;
      const reply = new Promise<Packet>((resolve, reject) => {
        if (closed) return reject(closed);
        waiters.set(id, { resolve, reject, onNote });
        post({ id, call: name, value }, body);
      });
      return { reply, abort: (reason) => take(id)?.reject(reason) };
    },
    receive(frame) {
      if (limits && outbox.backlog() > BACKLOG_CHARS) throw new Error("frames while it reads none");
      if (frame.kind === "message") dispatch(frame.json);
      else streams.handle(frame);
    },
    close(reason) {
      closed ??= reason;
      streams.close(reason);
      for (const waiter of waiters.values()) waiter.reject(reason);
      waiters.clear();
    },
  };
}
