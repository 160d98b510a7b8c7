import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { hasCode, messageOf, UserError } from "../errors.ts";
import { createFrameReader } from "../protocol/frames.ts";
import type { Envelope, Operation, Place, Requests } from "../protocol/messages.ts";
import { createPeer, type Packet } from "../protocol/peer.ts";
import { REPLIES, type Replies } from "../protocol/replies.ts";
import type { Report } from "../report.ts";
import type { Backend, Pipe, SandboxInfo } from "./backend.ts";

/** After this long, a login profile is taken to hang. */
const START_MS = 15_000;
/** With no profile to blame, the wait is for the way in: Railway's proxy may take 100 s. */
const LAST_START_MS = 110_000;
/** The runner stops waiting this long before the deadline, so that its answer still arrives. */
const RETURN_MS = 1500;
/** The largest honest replies are an image, and the output of a git script. */
const REPLY_LIMITS = { bytes: 6 * 1024 * 1024, parts: 200_000 };
const PULSE_MS = 2000;
/** With a call waiting, a runner that has been silent for this many pulses, pings included, is given up. */
const SILENT_PULSES = 6;

export interface CallOptions {
  /** Epoch milliseconds. */
  deadline: number;
  startedAt?: number | undefined;
  place?: Place | undefined;
  onNote?: ((text: string) => void) | undefined;
}

export interface Channel {
  info: SandboxInfo;
  /** Fails with the code `dropped` when the channel closes first. */
  call<Name extends Operation>(name: Name, request: Requests[Name], options: CallOptions): Promise<Replies[Name]>;
  close(): void;
}

/** What a backend does through a channel once the server works there, and what the model should hear of that. */
export interface Watcher {
  start(): void;
  /** Asked with each result of a command. It never fails. */
  notice(result: Report, deadline: number): Promise<string | undefined>;
}

export interface WatchedBackend extends Backend {
  watch?(id: string, call: Channel["call"]): Watcher;
}

/** A backend's word that it could run nothing yet. It says when to try again, or with no time, that it has given up. */
export class NotReady extends UserError {
  readonly retryMs: number | undefined;

  constructor(message: string, retryMs?: number) {
    super(message);
    this.retryMs = retryMs;
  }
}

export interface ChannelParts {
  backend: WatchedBackend;
  /** The runner's source. */
  runner: string;
  onRelay(packet: Packet): Promise<Packet>;
  /** Called once, for a channel that had opened. */
  onClose(): void;
}

/** Reads the runner from stdin and runs it, since a command line has no room for it. */
const loader = (bytes: number) =>
  `process.stdin.on("readable", function load() { const source = this.read(${bytes}); if (source) {` +
  ` this.off("readable", load); require("vm").runInThisContext(String(source), "runner.js"); } })`;

export async function openChannel(id: string, parts: ChannelParts): Promise<Channel> {
  try {
    const channel = await startRunner(id, parts, false);
    const watcher = parts.backend.watch?.(id, channel.call);
    return watcher ? watched(channel, watcher) : channel;
  } catch (error) {
    if (!(error instanceof NotReady) || error.retryMs === undefined) throw error;
    await sleep(error.retryMs, undefined, { ref: false });
    return openChannel(id, parts);
  }
}

const isReport = (reply: unknown): reply is Report => v.is(v.object({ fields: v.object({}) }), reply);

function watched(channel: Channel, watcher: Watcher): Channel {
  return {
    ...channel,
    async call(name, request, options) {
      // A channel that only finds out whose a sandbox is never attaches, so it starts nothing there.
      if (name === "attach") watcher.start();
      const reply = await channel.call(name, request, options);
      if ((name === "exec" || name === "jobOutput") && isReport(reply)) {
        const notice = await watcher.notice(reply, options.deadline);
        if (notice) reply.fields.notice = [reply.fields.notice, notice].filter(Boolean).join(" ");
      }
      return reply;
    },
  };
}

async function startRunner(id: string, parts: ChannelParts, withoutProfile: boolean): Promise<Channel> {
  const { backend, runner, onRelay, onClose } = parts;
  const ready = Promise.withResolvers<void>();
  let pipe: Pipe | undefined;
  let state: "opening" | "open" | "closed" = "opening";
  let waiting = 0;
  let silentPulses = 0;
  let pulse: NodeJS.Timeout | undefined;

  function close(reason: Error): void {
    if (state === "closed") return;
    const wasOpen = state === "open";
    state = "closed";
    clearInterval(pulse);
    pipe?.close();
    ready.reject(reason);
    peer.close(new UserError(reason.message, "dropped"));
    if (wasOpen) onClose();
  }

  const garbled = (error: unknown) =>
    close(new UserError(`The runner in sandbox ${id} sent garbage (${messageOf(error).slice(0, 80)}). Try again.`));
  // A write fails only when the pipe is closing, and the backend then says why.
  const write = async (text: string) => pipe?.write(text).catch(() => {});
  const peer = createPeer({
    write,
    handle: (_name, packet) => onRelay(packet),
    onBroken: garbled,
    limits: REPLY_LIMITS,
  });
  const read = createFrameReader(peer.receive, () => {
    state = "open";
    pulse = setInterval(onPulse, PULSE_MS).unref();
    ready.resolve();
  });

  function onText(text: string): void {
    silentPulses = 0;
    try {
      if (state !== "closed") read(text);
    } catch (error) {
      garbled(error);
    }
  }

  function onPulse(): void {
    if (waiting === 0) return;
    if (++silentPulses >= SILENT_PULSES) close(new UserError(`Sandbox ${id} stopped answering. Try again.`));
    else if (silentPulses === 2) peer.call("ping", { value: { request: null, withinMs: 0 } }).reply.catch(() => {});
  }

  async function call<Name extends Operation>(name: Name, request: Requests[Name], options: CallOptions) {
    const ms = options.deadline - Date.now();
    const ageMs = Date.now() - (options.startedAt ?? Date.now());
    const envelope: Envelope<Name> = { request, place: options.place, withinMs: ms - RETURN_MS, ageMs };
    const { reply, abort } = peer.call(name, { value: envelope }, options.onNote);
    const late = () => abort(new UserError(`Sandbox ${id} did not answer in time.`, "dropped"));
    const timer = setTimeout(late, ms);
    if (waiting++ === 0) silentPulses = 0;
    try {
      const { value, body } = await reply;
      body?.destroy();
      const schema: v.GenericSchema<unknown, Replies[Name]> = REPLIES[name];
      const parsed = v.safeParse(schema, value);
      if (parsed.success) return parsed.output;
      garbled(`a malformed reply to ${name}`);
      throw new UserError(`The runner in sandbox ${id} sent a malformed reply.`, "dropped");
    } finally {
      waiting--;
      clearTimeout(timer);
    }
  }

  ready.promise.catch(() => {});
  const opened = await backend.open(id, loader(Buffer.byteLength(runner)), { onText, onClose: close }, withoutProfile);
  pipe = opened.pipe;
  const slow = () => close(new UserError(`The runner did not start in sandbox ${id}. Try again.`));
  const timer = setTimeout(slow, withoutProfile ? LAST_START_MS : START_MS);
  void write(runner);
  try {
    await ready.promise;
  } catch (error) {
    pipe.close();
    if (withoutProfile || error instanceof NotReady || hasCode(error, "gone")) throw error;
    return startRunner(id, parts, true);
  } finally {
    clearTimeout(timer);
  }
  return { info: opened.info, call, close: () => close(new UserError("The server closed the channel. Try again.")) };
}
