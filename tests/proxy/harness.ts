import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { runProxy } from "../../src/proxy/proxy.ts";

export const META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};
export const request = (id, method, params) => ({ jsonrpc: "2.0", id, method, params });
export const notice = (method, params) => ({ jsonrpc: "2.0", method, params });
export const toolCall = (id, name, args, _meta) => request(id, "tools/call", { name, arguments: args, _meta });
export const result = (id, content = {}) => ({ jsonrpc: "2.0", id, result: content });
export const INITIALIZE = request(0, "initialize", { protocolVersion: "2025-06-18" });
export const INITIALIZED = notice("notifications/initialized");
export const event = (message) => `data: ${JSON.stringify(message)}\n\n`;
export const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 5 });

export function json(response, body, status = 200, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

export function sse(response) {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  return response;
}

/** A home folder. `config` makes the Railway CLI's file from the folder's path. */
export function makeHome(config, name = "config.json") {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "proxy-")));
  onTestFinished(() => rmSync(home, { recursive: true }));
  mkdirSync(join(home, ".railway"));
  const save = (content) =>
    writeFileSync(join(home, ".railway", name), typeof content === "string" ? content : JSON.stringify(content));
  if (config) save(config(home));
  return { home, save };
}

export const linked = (home) => ({ projects: { [home]: { project: "p", environment: "e", service: "s" } } });

export async function listenOn(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

/** A loopback server that records what it gets. Without `other`, it declines all but POST. */
export async function serve(post, other = (_seen, response) => response.writeHead(405).end()) {
  const posts = [];
  const others = [];
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming);
    const { method, headers, socket } = incoming;
    const seen = { method, headers, socket, body, message: body && JSON.parse(body), closed: false };
    response.on("close", () => Object.assign(seen, { closed: true }));
    (method === "POST" ? posts : others).push(seen);
    (method === "POST" ? post : other)(seen, response);
  });
  return {
    url: await listenOn(server),
    posts,
    others,
    server,
    methods: () => posts.map((seen) => seen.message.method),
  };
}

/** Answers as a server with the one session "one". */
export function plainAnswer({ message }, response) {
  if (message.id === undefined) return response.writeHead(202).end();
  if (message.method !== "initialize") return json(response, result(message.id));
  json(response, result(message.id, { protocolVersion: "2025-03-26" }), 200, { "mcp-session-id": "one" });
}

/** Plays the client of `run`, which gets the three streams. */
export function attach(run) {
  const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const [lines, messages, warnings] = [[], [], []];
  let rest = "";
  stdout.setEncoding("utf8").on("data", (chunk) => {
    const parts = (rest + chunk).split("\n");
    rest = parts.pop();
    lines.push(...parts);
    messages.push(...parts.map((line) => JSON.parse(line)));
  });
  stderr.on("data", (chunk) => warnings.push(String(chunk)));
  const finished = run({ stdin, stdout, stderr });
  const send = (...all) =>
    stdin.write(all.map((one) => `${typeof one === "string" ? one : JSON.stringify(one)}\n`).join(""));
  const answer = (id) => until(() => messages.find((message) => message.id === id && !message.method));
  const ask = (message) => {
    send(message);
    return answer(message.id);
  };
  const end = async () => {
    stdin.end();
    await finished;
    return messages;
  };
  onTestFinished(async () => {
    stdout.destroy(new Error("The client is gone."));
    await finished;
  });
  return { stdin, stdout, lines, messages, warnings, finished, send, answer, ask, end };
}

export function startProxy(url, { env = {}, config } = {}) {
  const { home } = makeHome(config);
  return attach((stdio) => runProxy({ url, env, cwd: home, home, ...stdio }));
}
