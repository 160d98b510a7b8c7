import { once } from "node:events";
import { serve } from "@hono/node-server";
import { createApp } from "../../src/http/app.ts";

export const TOKEN = "owner-0123456789abcdef0123456789abcdef";
export const BEARER = { authorization: `Bearer ${TOKEN}` };

export const text = (value) => ({ content: [{ type: "text", text: value }] });

export function tool(name, call, inputSchema = { type: "object" }) {
  return { name, call, listing: () => ({ name, description: `Runs ${name}.`, inputSchema, annotations: {} }) };
}

export const echo = tool("echo", async (args) => text(JSON.stringify(args)));

/** The app with loopback settings, and the lines that it has logged. */
export function testApp({ tools = [echo], ...settings } = {}) {
  const logs = [];
  const app = createApp({
    service: { name: "test-server", version: "1.2.3", instructions: "Call echo.", tools },
    settings: { authToken: TOKEN, allowedHosts: ["localhost", "127.0.0.1", "[::1]"], redirectUris: [], ...settings },
    log: (level, message, fields) => logs.push({ level, message, ...fields }),
  });
  return { fetch: app.fetch, request: app.request, logs };
}

export function rpc(method, params, id = 1) {
  return { jsonrpc: "2.0", id, method, params };
}

/** Posts as the owner. A header set to undefined is left out. */
export function post(app, message, headers = {}, url = "/mcp") {
  const all = { ...BEARER, accept: "application/json, text/event-stream", ...headers };
  return app.request(url, {
    method: "POST",
    headers: Object.entries(all).filter(([, value]) => value !== undefined),
    body: typeof message === "string" ? message : JSON.stringify(message),
  });
}

/** Puts a fetch handler on an ephemeral loopback port. */
export async function listen(fetch) {
  const server = serve({ fetch, port: 0, hostname: "127.0.0.1" });
  await once(server, "listening");
  const { port } = server.address();
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { port, origin: `http://127.0.0.1:${port}`, close };
}
