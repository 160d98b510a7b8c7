import { type Call, createCall } from "./call.ts";
import type { Ending } from "./ending.ts";
import { type Headers, mirrorHeaders } from "./headers.ts";
import { at, parse, textAt } from "./json.ts";
import { type Message, messageFrom } from "./message.ts";
import type { Upstream } from "./upstream.ts";

const HEADER_MISMATCH = -32020;
const MAX_PAGES = 100;

/** Each tool's name and `inputSchema`, from one page of a `tools/list` reply. */
export function schemasIn(reply: Message): [string, unknown][] {
  const tools = at(reply.value, "result", "tools");
  if (!Array.isArray(tools)) return [];
  return tools.flatMap((tool): [string, unknown][] => {
    const name = textAt(tool, "name");
    return name === undefined ? [] : [[name, at(tool, "inputSchema")]];
  });
}

/** The protocol from 2026-07-28 on, in which each request stands alone. */
export async function sendStateless(upstream: Upstream, call: Call, schema: unknown, extra: Headers): Promise<Ending> {
  const { message } = call;
  const endless = message.method === "subscriptions/listen";
  const post = (mirrored: Headers) =>
    upstream.send({ method: "POST", headers: { ...mirrored, ...extra }, message, receiver: call, endless });
  const first = mirrorHeaders(message, schema);
  const ending = await post(first);
  if (message.method !== "tools/call" || ending.status !== 400) return ending;
  if (at(parse(ending.body ?? ""), "error", "code") !== HEADER_MISMATCH) return ending;
  // The tool did not run, for want of headers that only its current schema names. A stdio client cannot add them.
  const second = mirrorHeaders(message, await findSchema(upstream, call));
  return JSON.stringify(second) === JSON.stringify(first) ? ending : post(second);
}

async function findSchema(upstream: Upstream, { message: { value }, signal }: Call): Promise<unknown> {
  const schemas = new Map<unknown, unknown>();
  const name = at(value, "params", "name");
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES; page++) {
    const params = { _meta: at(value, "params", "_meta"), cursor };
    const message = messageFrom({ jsonrpc: "2.0", id: 0, method: "tools/list", params });
    cursor = undefined;
    const listing = createCall(message, (reply) => {
      for (const [tool, schema] of schemasIn(reply)) schemas.set(tool, schema);
      cursor = textAt(reply.value, "result", "nextCursor");
    });
    const headers = mirrorHeaders(message, undefined);
    await upstream.send({ method: "POST", headers, message, receiver: { ...listing, signal } });
    if (schemas.has(name) || cursor === undefined) break;
  }
  return schemas.get(name);
}
