import { at, parse, parseExact, textAt } from "./json.ts";

/** A JSON-RPC message or batch. Ids are held as JSON text, so that 1, "1" and integers past 2^53 all stay apart. */
export interface Message {
  /** What is passed on. `value` is only looked at. */
  text: string;
  value: unknown;
  /** The members of a batch, or the one message. */
  items: unknown[];
  method: string | undefined;
  /** The protocol version that a request of 2026-07-28 or later carries. Older ones leave it to the session. */
  version: string | undefined;
}

export function readMessage(text: string): Message | undefined {
  let value = parse(text);
  if (itemsOf(value).some(hasRoundedId)) value = parseExact(text);
  if (value === undefined) return undefined;
  return messageFrom(value, text);
}

export function messageFrom(value: unknown, text = JSON.stringify(value)): Message {
  const version = textAt(value, "params", "_meta", "io.modelcontextprotocol/protocolVersion");
  return { text, value, items: itemsOf(value), method: textAt(value, "method"), version };
}

function itemsOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [value];
}

function hasRoundedId(item: unknown): boolean {
  const id = at(item, "id") ?? at(item, "params", "requestId");
  return typeof id === "number" && !Number.isSafeInteger(id);
}

export function idText(id: unknown): string | undefined {
  const valid = typeof id === "string" || typeof id === "number" || id === null || JSON.isRawJSON(id);
  return valid ? JSON.stringify(id) : undefined;
}

export function isResponse(item: unknown): boolean {
  return at(item, "method") === undefined && (at(item, "result") !== undefined || at(item, "error") !== undefined);
}

/** The ids that wait for an answer. A request too malformed to run still has one. */
export function requestIds({ items }: Message): string[] {
  return items.flatMap((item) => (isResponse(item) ? [] : (idText(at(item, "id")) ?? [])));
}

/** Whether anything in it is a request, a notification or a response. */
export function isJsonRpc({ items }: Message): boolean {
  return items.some((item) => {
    const id = at(item, "id");
    return id === undefined ? textAt(item, "method") !== undefined : idText(id) !== undefined;
  });
}

const HARMLESS = /^(initialize|ping|server\/discover|resources\/read|prompts\/get|notifications\/.*|.*\/list(en)?)$/;

/** Whether sending it twice does no harm. */
export function isRepeatable({ items }: Message): boolean {
  return items.every((item) => isResponse(item) || HARMLESS.test(textAt(item, "method") ?? ""));
}

export function responseText(id: string, kind: "result" | "error", content: unknown): string {
  return `{"jsonrpc":"2.0","id":${id},"${kind}":${JSON.stringify(content)}}`;
}
