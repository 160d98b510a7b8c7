import type { Readable, Writable } from "node:stream";
import { messageOf } from "../errors.ts";
import { type Call, createCall } from "./call.ts";
import type { Ending } from "./ending.ts";
import type { Headers } from "./headers.ts";
import { inject } from "./inject.ts";
import { at, isObject, parseExact, textAt } from "./json.ts";
import type { Link } from "./link.ts";
import type { Login } from "./login.ts";
import { idText, isJsonRpc, type Message, readMessage, responseText } from "./message.ts";
import { createSessions } from "./session.ts";
import { schemasIn, sendStateless } from "./stateless.ts";
import { createOutput, splitLines } from "./stdio.ts";
import { createUpstream } from "./upstream.ts";

export interface BridgeOptions {
  url: URL;
  link: Link;
  readLogin(): Login;
  /** How long the server may send nothing while a request waits. */
  silenceMs: number;
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
}

/** Far above what servers accept, because a line that is dropped unread cannot be answered by its id. */
const MAX_LINE_CHARS = 256 * 1024 * 1024;
/** How long the exit waits for what nobody is waiting for: notifications, and the end of the session. */
const FAREWELL_MS = 2000;

export async function runBridge({ url, link, readLogin, silenceMs, stdin, stdout, stderr }: BridgeOptions) {
  const output = createOutput(stdout, stderr);
  const upstream = createUpstream(url, readLogin, silenceMs, output);
  const sessions = createSessions(upstream, readLogin, silenceMs, output);
  const schemas = new Map<string | undefined, unknown>();
  const running = new Map<Call, Promise<void>>();

  function take(line: string | undefined): void {
    const refuse = (code: number, message: string) => output.write(responseText("null", "error", { code, message }));
    const message = line === undefined ? undefined : readMessage(line);
    if (line === undefined) refuse(-32600, "The line is over 256 MiB. Send less in one request.");
    else if (!message) refuse(-32700, "The line is not JSON. Send one JSON-RPC message a line.");
    else if (!isJsonRpc(message))
      refuse(-32600, "The line is not JSON-RPC. Give it a method, and a text or number id.");
    else if (message.method !== "notifications/cancelled" || cancel(message)) start(message);
  }

  function start(message: Message): void {
    const call = createCall(message, (reply) => {
      output.write(reply.text);
      if (message.method === "initialize") sessions.noteVersion(reply);
      if (message.method === "tools/list") for (const [name, schema] of schemasIn(reply)) schemas.set(name, schema);
    });
    const finish = (ending: Ending) => {
      running.delete(call);
      conclude(call, ending);
    };
    const crash = (error: unknown) =>
      finish({
        kind: "failed",
        problem: `The proxy could not handle this request (${messageOf(error)}). Simplify it.`,
      });
    running.set(call, forward(call).then(finish, crash));
  }

  async function forward(call: Call): Promise<Ending> {
    const tool = call.message.method === "tools/call" ? textAt(call.message.value, "params", "name") : undefined;
    const schema = schemas.get(tool);
    const filled = inject(call.message, link, schema);
    const extra: Headers = {};
    if (filled) {
      call.message = filled.message;
      extra["x-railway-mcp-injected"] = Object.keys(filled.values).join(",");
      output.warn(`filled in ${JSON.stringify(filled.values)} for ${JSON.stringify(tool)}`);
    }
    return call.message.version ? sendStateless(upstream, call, schema, extra) : sessions.send(call, extra);
  }

  /** Closes the cancelled request, which is all that a stateless server needs. Says whether to tell the server too. */
  function cancel(notice: Message): boolean {
    const id = idText(at(notice.value, "params", "requestId")) ?? "";
    for (const call of running.keys()) {
      if (!call.owed.delete(id)) continue;
      if (call.done()) call.abort();
      return !call.message.version;
    }
    return sessions.started() && !notice.version;
  }

  /** Answers every id that the server did not. Its own error goes first, since clients tell the era from it. */
  function conclude(call: Call, { kind, problem, status = 0, body = "" }: Ending): void {
    if (body && !call.done()) {
      call.receive(body);
      if (call.done()) return;
    }
    if (kind !== "accepted" && !call.signal.aborted) output.warn(problem);
    if (call.done()) return;
    const theirs = at(parseExact(body), "error");
    const usable =
      status < 500 && isObject(theirs) && Number.isInteger(theirs.code) && typeof theirs.message === "string";
    const answers = [...call.owed].map((id) =>
      responseText(id, "error", usable ? theirs : { code: -32603, message: problem }),
    );
    output.write(Array.isArray(call.message.value) ? `[${answers.join(",")}]` : answers.join(""));
  }

  function abortAll(): void {
    for (const call of running.keys()) call.abort();
    sessions.abort();
  }

  /** Waits for the calls that `wanted` picks, and aborts all if that takes over `ms`. */
  async function drain(wanted: (call: Call) => boolean, ms: number): Promise<void> {
    const timer = setTimeout(abortAll, ms);
    await Promise.all([...running].map(([call, finished]) => wanted(call) && finished));
    clearTimeout(timer);
  }

  const feed = splitLines(MAX_LINE_CHARS, take);
  stdout.on("error", () => {
    stdin.destroy();
    abortAll();
  });
  await new Promise((resolve) =>
    stdin.setEncoding("utf8").on("data", feed).on("end", resolve).on("close", resolve).on("error", resolve),
  );
  feed("\n");

  // A subscription has no end of its own.
  for (const call of running.keys()) if (call.message.method === "subscriptions/listen") call.abort();
  await drain((call) => !call.done(), silenceMs + FAREWELL_MS);
  await drain(() => true, FAREWELL_MS);
  await sessions.close(AbortSignal.timeout(FAREWELL_MS));
  upstream.close();
  // The caller may exit at once, so the last answer must have left.
  await new Promise((resolve) => stdout.write("", resolve));
}
