// The official client costs more than the server does, so these two do only what a call needs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import { toolsOf } from "../../tests/support/client.ts";
import { CLI, TOKEN } from "../../tests/support/world.ts";

export const LEGACY = "2025-11-25";
export const HEADERS = {
  authorization: `Bearer ${TOKEN}`,
  accept: "application/json, text/event-stream",
  "content-type": "application/json",
  "mcp-protocol-version": LEGACY,
};

const agent = new Agent({ keepAlive: true, timeout: 60_000 });

export function send(url, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { agent, ...options }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
      response.on("end", () => resolve({ status: response.statusCode, text: Buffer.concat(chunks).toString() }));
    });
    sent.on("error", reject).end(body);
  });
}

/** The result in a reply, which is JSON or an event stream. */
export function resultOf(text) {
  const { result } = JSON.parse(text.startsWith("{") ? text : text.slice(text.lastIndexOf("\ndata: ") + 7));
  return result ?? assert.fail(text);
}

function clientOf(ask) {
  return { ask, ...toolsOf((name, args) => ask("tools/call", { name, arguments: args })) };
}

export function connectHttp(url) {
  return clientOf(async (method, params = {}) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    return resultOf((await send(url, { method: "POST", headers: HEADERS, body })).text);
  });
}

/** Starts a stdio bridge with Node's arguments `args`, in a home of its own. */
export async function connectStdio(args, home) {
  const env = { HOME: home, MCP_REMOTE_CONFIG_DIR: home, MCP_PROXY_TOKEN: TOKEN };
  const child = spawn(process.execPath, args, { cwd: home, env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const waiting = new Map();
  let lastId = 0;
  const settle = (id, line) => {
    waiting.get(id)?.(line);
    waiting.delete(id);
  };
  createInterface(child.stdout).on("line", (line) => settle(JSON.parse(line).id, line));
  child.on("exit", () => {
    for (const id of waiting.keys()) settle(id, '{"error":"The bridge ended."}');
  });
  const tell = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const ask = (method, params = {}) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      tell({ id: lastId, method, params });
    }).then(resultOf);

  await ask("initialize", { protocolVersion: LEGACY, capabilities: {}, clientInfo: { name: "bench", version: "1" } });
  tell({ method: "notifications/initialized" });
  assert.equal((await ask("tools/list")).tools[0].name, "sandbox_list");
  return { ...clientOf(ask), pid: child.pid, close: () => child.kill() && exited };
}

export const connectProxy = (url, home) => connectStdio([CLI, "proxy", url], home);
