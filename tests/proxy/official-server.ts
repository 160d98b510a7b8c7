import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import {
  createMcpHandler,
  fromJsonSchema,
  isLegacyRequest,
  McpServer,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { listenOn } from "./harness.ts";

const say = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const takes = (properties) => ({ inputSchema: fromJsonSchema({ type: "object", properties }) });

function build(events) {
  const server = new McpServer({ name: "official", version: "1" });
  const scope = { projectId: { type: "string", "x-mcp-header": "Project" }, environmentId: { type: "string" } };
  server.registerTool("echo", takes(scope), (args) => {
    events.push("echo");
    return say(args);
  });
  server.registerTool("steps", takes({}), async (_args, { mcpReq }) => {
    await mcpReq.notify({
      method: "notifications/progress",
      params: { progressToken: mcpReq._meta.progressToken, progress: 1 },
    });
    events.push("started");
    await once(mcpReq.signal, "abort");
    events.push("cancelled");
    return say("late");
  });
  server.registerTool("roots", takes({}), async (_args, { mcpReq }) =>
    say(await mcpReq.send({ method: "roots/list" })),
  );
  return server;
}

/** A server on the official SDK: with sessions for `initialize`, and stateless for 2026-07-28 if `modern`. */
export async function startOfficialServer({ modern }) {
  const events = [];
  const sessions = new Map();
  const stateless = createMcpHandler(() => build(events), { legacy: "reject" });

  async function handle(request) {
    if (request.headers.get("authorization") !== "Bearer sesame") return new Response(null, { status: 401 });
    if (modern && !(await isLegacyRequest(request))) return stateless.fetch(request);
    const id = request.headers.get("mcp-session-id");
    if (id) {
      const response = await sessions.get(id)?.transport.handleRequest(request);
      if (request.method === "GET") events.push("listening");
      return response ?? new Response(null, { status: 404 });
    }
    const server = build(events);
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, { server, transport }),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await server.connect(transport);
    return transport.handleRequest(request);
  }

  return {
    url: await listenOn(createServer(getRequestListener(handle, { overrideGlobalObjects: false }))),
    events,
    sessions,
    changeTools() {
      stateless.notify.toolsChanged();
      for (const { server } of sessions.values()) server.sendToolListChanged();
    },
    async expire() {
      for (const { transport } of sessions.values()) await transport.close();
      sessions.clear();
    },
  };
}
