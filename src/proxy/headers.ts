import { at, isObject, textAt } from "./json.ts";
import type { Message } from "./message.ts";

export type Headers = Record<string, string>;

const NAME_FIELDS = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
  ["events/poll", "name"],
  ["events/stream", "name"],
  ["events/subscribe", "name"],
  ["events/unsubscribe", "name"],
]);

/** The headers in which MCP 2026-07-28 repeats parts of a request. `schema` is the `inputSchema` of a called tool. */
export function mirrorHeaders({ value, method = "", version = "" }: Message, schema: unknown): Headers {
  const headers: Headers = { "mcp-protocol-version": encode(version), "mcp-method": encode(method) };
  const field = NAME_FIELDS.get(method);
  const name = field && textAt(value, "params", field);
  if (name !== undefined) headers["mcp-name"] = encode(name);
  mirrorArguments(schema, at(value, "params", "arguments"), headers);
  return headers;
}

function mirrorArguments(schema: unknown, args: unknown, headers: Headers): void {
  if (!isObject(args)) return;
  for (const [key, value] of Object.entries(args)) {
    const property = at(schema, "properties", key);
    if (property === undefined) continue;
    mirrorArguments(property, value, headers);
    const name = textAt(property, "x-mcp-header");
    if (!name || !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || value === null || Array.isArray(value) || isObject(value)) {
      continue;
    }
    headers[`mcp-param-${name.toLowerCase()}`] = typeof value === "string" ? encode(value) : JSON.stringify(value);
  }
}

function encode(text: string): string {
  const plain =
    /^[\x20-\x7e]*$/.test(text) && text === text.trim() && !(text.startsWith("=?base64?") && text.endsWith("?="));
  return plain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}
