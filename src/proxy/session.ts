import { type Call, createCall } from "./call.ts";
import type { Ending } from "./ending.ts";
import type { Headers } from "./headers.ts";
import { at, textAt } from "./json.ts";
import type { Login } from "./login.ts";
import { isResponse, type Message, messageFrom, responseText } from "./message.ts";
import type { Output } from "./stdio.ts";
import { listen, resume } from "./streams.ts";
import type { Upstream } from "./upstream.ts";

interface Session {
  headers: Headers;
  /** The client believes in it but the server does not, so the next request shakes hands first. */
  lost: boolean;
  closing: AbortController;
}

const INITIALIZED = { jsonrpc: "2.0", method: "notifications/initialized" };
const TOOLS_CHANGED = { jsonrpc: "2.0", method: "notifications/tools/list_changed" };
const LOGIN_POLL_MS = 1000;
const SKIPPED: Ending = { kind: "accepted", problem: "" };

/** The protocol before 2026-07-28, in which `initialize` opens a session. */
export function createSessions(upstream: Upstream, readLogin: () => Login, silenceMs: number, output: Output) {
  const fresh = (lost: boolean): Session => ({ headers: {}, lost, closing: new AbortController() });
  const relay = (reply: Message) => output.write(reply.text);
  let session = fresh(false);
  let greeting: Message | undefined;
  let handshake: Promise<unknown> = Promise.resolve();
  let renewal: Promise<Ending | undefined> | undefined;
  let loginWatch: NodeJS.Timeout | undefined;

  async function post(call: Call, extra: Headers = {}, { headers } = session): Promise<Ending> {
    const onSessionId = (id: string) => {
      if (call.message.method === "initialize") headers["mcp-session-id"] = id;
    };
    const { message } = call;
    const ending = await upstream.send({
      method: "POST",
      headers: { ...headers, ...extra },
      message,
      receiver: call,
      onSessionId,
    });
    if (ending.kind === "closed") await resume(upstream, headers, call, silenceMs);
    return ending;
  }

  function restart(lost: boolean): void {
    session.closing.abort();
    session = fresh(lost);
  }

  function noteVersion(reply: Message): void {
    const version = textAt(reply.value, "result", "protocolVersion");
    if (version) session.headers["mcp-protocol-version"] = version;
  }

  async function confirm(call: Call): Promise<Ending> {
    const ending = await post(call);
    if (ending.kind === "accepted") void listen(upstream, session.headers, relay, session.closing.signal);
    return ending;
  }

  /** Repeats the client's handshake without it. Resolves to what went wrong, if anything did. */
  async function renew(message: Message): Promise<Ending | undefined> {
    restart(true);
    const { signal } = session.closing;
    const call = createCall(message, (reply) => (isResponse(reply.value) ? noteVersion(reply) : relay(reply)));
    let ending = await post({ ...call, signal });
    if (call.done() && !session.headers["mcp-protocol-version"]) {
      ending = { kind: "failed", problem: "The server refused the handshake. Reconnect the client." };
    } else if (call.done()) {
      ending = await confirm({ ...createCall(messageFrom(INITIALIZED), relay), signal });
      session.lost = ending.kind !== "accepted";
    }
    if (!session.lost) return undefined;
    return { kind: "failed", problem: `No session could be opened, so this request was not sent. ${ending.problem}` };
  }

  function ready(): Promise<Ending | undefined> | undefined {
    if (!renewal && session.lost && greeting) {
      renewal = renew(greeting).finally(() => {
        renewal = undefined;
      });
    }
    return renewal;
  }

  /** Clients drop a server whose handshake fails, so with no login the proxy answers it, and says when one comes. */
  async function initialize(call: Call): Promise<Ending> {
    greeting = call.message;
    clearInterval(loginWatch);
    const { token } = readLogin();
    restart(false);
    const ending = await post(call);
    if (ending.kind !== "signedOut") return ending;
    session.lost = true;
    const result = {
      protocolVersion: at(call.message.value, "params", "protocolVersion"),
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: "railway-sandbox-mcp-proxy", version: "1" },
      instructions: `If this server lists no tools: ${ending.problem}`,
    };
    for (const id of call.owed) call.receive(responseText(id, "result", result));
    loginWatch = setInterval(() => {
      if ((readLogin().token ?? token) === token) return;
      clearInterval(loginWatch);
      relay(messageFrom(TOOLS_CHANGED));
    }, LOGIN_POLL_MS);
    return SKIPPED;
  }

  /** The two steps of the handshake go in order, and everything else waits for them. */
  function inTurn(step: () => Promise<Ending>): Promise<Ending> {
    const ending = handshake.then(step);
    handshake = ending;
    return ending;
  }

  return {
    /** To be called with each reply to `initialize`. */
    noteVersion,
    started: () => greeting !== undefined,
    /** Stops listening, and any renewal that is under way. */
    abort: () => session.closing.abort(),

    async send(call: Call, extra: Headers): Promise<Ending> {
      const { method, items } = call.message;
      if (method === "initialize") return inTurn(() => initialize(call));
      if (method === INITIALIZED.method) return inTurn(async () => (session.lost ? SKIPPED : confirm(call)));
      // The handshake may itself be waiting for this answer to a ping.
      if (items.every(isResponse)) return post(call);
      await handshake;
      if (call.done()) return session.lost ? SKIPPED : post(call);
      const failure = call.signal.aborted ? undefined : await ready();
      if (failure) return failure;
      const used = session;
      const ending = await post(call, extra, used);
      if (!used.headers["mcp-session-id"] || !isExpiry(ending)) return ending;
      // The server turned the request away unread, so sending it again is no replay.
      used.lost = true;
      return (await ready()) ?? post(call, extra);
    },

    async close(signal: AbortSignal): Promise<void> {
      clearInterval(loginWatch);
      session.closing.abort();
      if (!session.headers["mcp-session-id"]) return;
      const receiver = { receive() {}, done: () => true, signal };
      await upstream.send({ method: "DELETE", headers: session.headers, receiver });
    },
  };
}

/** The specification says 404. Servers that follow the SDK's older examples say 400 "No valid session ID". */
function isExpiry({ status, body = "" }: Ending): boolean {
  return status === 404 || (status === 400 && /\bsession id\b/i.test(body));
}
