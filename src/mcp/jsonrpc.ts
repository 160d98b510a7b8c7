import * as v from "valibot";

export const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;
export const HEADER_MISMATCH = -32020;
export const UNSUPPORTED_VERSION = -32022;

export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Unlike `v.record`, this refuses arrays and copies nothing. */
const JsonObject = v.custom<Record<string, unknown>>(isJsonObject);

/** A larger number would come back rounded, as another id. */
export const Id = v.union([v.pipe(v.number(), v.safeInteger()), v.string()]);
export type Id = v.InferOutput<typeof Id>;

/** A request, or without an id a notification. */
export const Message = v.object({
  jsonrpc: v.literal("2.0"),
  id: v.optional(Id),
  method: v.string(),
  params: v.nullish(JsonObject),
});

export interface RpcRequest {
  id: Id;
  method: string;
  params: Record<string, unknown>;
  meta: Record<string, unknown>;
}

export interface Failure {
  /** The HTTP status, when the request is not part of a batch. */
  status: number;
  code: number;
  message: string;
  data?: object;
}

/** An HTTP status and a serialised JSON-RPC response. */
export interface Answer {
  status: number;
  text: string;
}

/** The result comes serialised, so that a fixed one is serialised once. */
export function succeed(id: Id, result: string): Answer {
  return { status: 200, text: `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}` };
}

export function fail(id: Id | null, { status, ...error }: Failure): Answer {
  return { status, text: JSON.stringify({ jsonrpc: "2.0", id, error }) };
}

export function invalid(id: Id | null, message: string, status = 400): Answer {
  return fail(id, { status, code: INVALID_REQUEST, message });
}

export function crashed(id: Id | null, status: number): Answer {
  return fail(id, { status, code: INTERNAL_ERROR, message: "Internal error. The server's log has the cause." });
}

/** Turns a request away before its body, and so its id, is read. */
export function refuse(status: number, message: string): Response {
  return toResponse(invalid(null, message, status));
}

/** Headers in a plain object keep the Node adapter on its fast path. */
export function toResponse({ status, text }: Answer): Response {
  return new Response(text, { status, headers: { "content-type": "application/json" } });
}
