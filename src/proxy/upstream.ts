import type { ClientRequest, IncomingMessage } from "node:http";
import { messageOf } from "../errors.ts";
import type { Receiver } from "./call.ts";
import { type Ending, MAY_HAVE_RUN, refusal } from "./ending.ts";
import type { Headers } from "./headers.ts";
import type { Login } from "./login.ts";
import { isRepeatable, type Message } from "./message.ts";
import { isEventStream, type ReplyEvents, readBody, readEvents } from "./reply.ts";
import type { Output } from "./stdio.ts";

export interface Exchange {
  method: "POST" | "GET" | "DELETE";
  headers: Headers;
  message?: Message;
  receiver: Receiver;
  /** An event stream that may rightly stay silent. */
  endless?: boolean;
  onSessionId?(id: string): void;
}

export type Upstream = ReturnType<typeof createUpstream>;
type Settle = (ending: Ending) => void;

const CONNECT_MS = 15_000;
/** Under the 5 s after which many servers close an idle connection, so that they do not close one as we reuse it. */
const IDLE_MS = 4000;

export function createUpstream(url: URL, readLogin: () => Login, silenceMs: number, output: Output) {
  const secure = url.protocol === "https:";
  const http = secure ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
  const pool = new http.Agent({ keepAlive: true, timeout: IDLE_MS });
  const target = { host: url.hostname.replace(/^\[|\]$/g, ""), port: url.port, path: url.pathname + url.search };
  const failed = (cause: string): Ending => ({ kind: "failed", problem: `${url.origin} ${cause}` });
  const unreachable = (cause: string) =>
    failed(`could not be reached (${cause}), so nothing was sent. Check the URL and the network, then try again.`);
  const silent = failed(`sent nothing for ${silenceMs / 1000} s (MCP_PROXY_TIMEOUT_SECONDS). ${MAY_HAVE_RUN}`);
  const abandoned = failed(`had not answered when the proxy's input ended. ${MAY_HAVE_RUN}`);
  const tooLarge = failed(`sent a reply over 32 MiB. Ask for less at a time. ${MAY_HAVE_RUN}`);
  const unanswered = `${url.origin} ended its reply without an answer. ${MAY_HAVE_RUN}`;
  const notMcp = `${unanswered} If it keeps happening, check that the URL serves MCP.`;

  /** Ends the exchange on any failure of the connection, saying whether the request can have arrived. */
  function guard(request: ClientRequest, { endless, receiver: { signal } }: Exchange, settle: Settle): void {
    let stage: "connecting" | "sent" | "reading" = request.reusedSocket ? "sent" : "connecting";
    let cause = "closed";
    const giveUp = (ending: Ending) => {
      settle(ending);
      request.destroy();
    };
    const abort = () => giveUp(abandoned);
    const timer = stage === "sent" ? undefined : setTimeout(giveUp, CONNECT_MS, unreachable("timed out"));
    const onConnect = () => {
      stage = "sent";
      clearTimeout(timer);
    };
    signal.addEventListener("abort", abort);
    if (timer) request.on("socket", (socket) => socket.once(secure ? "secureConnect" : "connect", onConnect));
    request.on("response", () => {
      stage = "reading";
    });
    request.on("timeout", () => {
      if (stage === "connecting") giveUp(unreachable("timed out"));
      else if (stage === "sent" || !endless) giveUp(silent);
    });
    request.on("error", (error: NodeJS.ErrnoException) => {
      cause = error.code ?? error.message;
    });
    request.on("close", () => {
      signal.removeEventListener("abort", abort);
      clearTimeout(timer);
      if (stage === "connecting") settle(unreachable(cause));
      if (stage !== "sent") return;
      const problem = `The connection to ${url.origin} broke before its reply (${cause}). ${MAY_HAVE_RUN}`;
      settle({ kind: request.reusedSocket ? "stale" : "failed", problem });
    });
  }

  function read(reply: IncomingMessage, { receiver, onSessionId }: Exchange, login: Login, settle: Settle): void {
    const ok = (reply.statusCode ?? 0) < 300;
    const sessionId = reply.headers["mcp-session-id"];
    if (ok && typeof sessionId === "string") onSessionId?.(sessionId);
    const events: ReplyEvents = {
      onBody(body) {
        if (ok && body) receiver.receive(body);
        settle(ok ? { kind: "accepted", problem: notMcp } : refusal(url, reply, body, login));
      },
      onDone: () => settle({ kind: "accepted", problem: unanswered }),
      onTooLarge() {
        settle(tooLarge);
        reply.destroy();
      },
    };
    const streams = isEventStream(reply);
    reply.on("close", () => settle({ kind: streams ? "closed" : "failed", problem: unanswered }));
    if (streams) {
      readEvents(reply, receiver, events);
      reply.on("data", () => output.throttle(reply));
    } else readBody(reply, events);
  }

  async function attempt(exchange: Exchange, reuse: boolean): Promise<Ending> {
    const { method, message, receiver } = exchange;
    const login = readLogin();
    if (login.stored && !login.token) return { kind: "signedOut", problem: login.advice };
    if (receiver.signal.aborted) return abandoned;
    const headers: Headers = { accept: "application/json, text/event-stream", "user-agent": "railway-sandbox-mcp" };
    if (message) headers["content-type"] = "application/json";
    if (login.token) headers.authorization = `Bearer ${login.token}`;
    Object.assign(headers, exchange.headers);
    try {
      const request = http.request({ ...target, method, headers, agent: reuse && pool, timeout: silenceMs });
      return new Promise((settle) => {
        guard(request, exchange, settle);
        request.on("response", (reply) => read(reply, exchange, login, settle)).end(message?.text);
      });
    } catch (error) {
      return failed(`was not sent the request (${messageOf(error)}). Reconnect the client.`);
    }
  }

  return {
    /** Never rejects. */
    async send(exchange: Exchange): Promise<Ending> {
      // A GET holds its connection for long, so it leaves the warm one to the next call.
      const ending = await attempt(exchange, exchange.method !== "GET");
      // A close that crossed our request looks the same as a crash after reading it.
      const repeat = ending.kind === "stale" && (!exchange.message || isRepeatable(exchange.message));
      return repeat ? attempt(exchange, false) : ending;
    },
    close: () => pool.destroy(),
  };
}
