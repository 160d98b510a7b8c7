// As the SDK's serving guide has it: a server for each request, behind Host and Origin checks. It writes no log.
import {
  createMcpHandler,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  McpServer,
  originValidationResponse,
} from "@modelcontextprotocol/server";
import * as v from "valibot";
import { listingOf } from "../../src/tools/serve.ts";
import { listen, tools } from "./common.ts";

/** The SDK asks for a schema's JSON anew in each request. With CACHE_SCHEMAS, that costs nothing. */
function configOf(tool) {
  const { description, annotations, inputSchema } = listingOf(tool);
  const convert = process.env.CACHE_SCHEMAS ? () => inputSchema : () => listingOf(tool).inputSchema;
  const standard = { ...v.strictObject(tool.input)["~standard"], jsonSchema: { input: convert, output: convert } };
  return { description, annotations, inputSchema: { "~standard": standard } };
}

const configs = tools.map((tool) => [tool.name, configOf(tool)]);
const run = async ({ command }) => ({ content: [{ type: "text", text: `status: exited\n\n${command}` }] });
const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "official", version: "1" });
  for (const [name, config] of configs) server.registerTool(name, config, run);
  return server;
});

const authorization = `Bearer ${process.env.MCP_AUTH_TOKEN}`;
listen(
  (request) =>
    hostHeaderValidationResponse(request, localhostAllowedHostnames()) ??
    originValidationResponse(request, localhostAllowedOrigins()) ??
    (request.headers.get("authorization") === authorization
      ? handler.fetch(request)
      : new Response(null, { status: 401 })),
);
