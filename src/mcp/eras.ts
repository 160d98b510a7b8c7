import {
  type Failure,
  HEADER_MISMATCH,
  INVALID_PARAMS,
  isJsonObject,
  type RpcRequest,
  UNSUPPORTED_VERSION,
} from "./jsonrpc.ts";

/** A legacy client opens with `initialize`. A modern one states its version and capabilities in every request. */
export type Era = "legacy" | "modern";

const MODERN_VERSION = "2026-07-28";
const LAST_LEGACY_VERSION = "2025-11-25";
/** The only version that has batches, and the one that a request with no version header speaks. */
export const BATCH_VERSION = "2025-03-26";
const LEGACY_VERSIONS = [LAST_LEGACY_VERSION, "2025-06-18", BATCH_VERSION];
export const VERSIONS = [MODERN_VERSION, ...LEGACY_VERSIONS];

export const VERSION_HEADER = "mcp-protocol-version";
const METHOD_HEADER = "mcp-method";
const NAME_HEADER = "mcp-name";
const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";
const LEGACY_METHODS = ["initialize", "ping"];

const MISSING_META: Failure = {
  status: 400,
  code: INVALID_PARAMS,
  message: `params._meta must hold "${VERSION_KEY}" (a string) and "${CAPABILITIES_KEY}" (an object).`,
};

export function negotiate(requested: unknown): string {
  return LEGACY_VERSIONS.find((version) => version === requested) ?? LAST_LEGACY_VERSION;
}

/** The era that a request speaks, or the first rule of that era that it breaks. */
export function eraOf(request: RpcRequest, headers: Headers): Era | Failure {
  const header = headers.get(VERSION_HEADER);
  const hasModernBody = VERSION_KEY in request.meta;
  if (hasModernBody && hasLegacyHeader(headers)) return eraOfRelayed(request, headers);
  if (hasModernBody) return checkModern(request, header, headers) ?? "modern";
  if (header !== null && isModern(header)) {
    // With no other mark of the modern era, the client has sent its own newest version for the one that was agreed.
    return headers.has(METHOD_HEADER) ? MISSING_META : "legacy";
  }
  // `initialize` negotiates in its body, whatever version the header hopes for.
  if (header === null || LEGACY_VERSIONS.includes(header) || request.method === "initialize") return "legacy";
  return unsupported(header);
}

export function hasLegacyHeader(headers: Headers): boolean {
  return LEGACY_VERSIONS.includes(headers.get(VERSION_HEADER) ?? "");
}

/** claude.ai's connector relays a modern client's messages under a legacy transport's headers. The body is trusted. */
function eraOfRelayed(request: RpcRequest, headers: Headers): Era | Failure {
  const version = request.meta[VERSION_KEY];
  if (LEGACY_METHODS.includes(request.method) || LEGACY_VERSIONS.some((legacy) => legacy === version)) return "legacy";
  if (typeof version !== "string") return MISSING_META;
  if (version !== MODERN_VERSION) return unsupported(version);
  // A gateway may have routed by these headers, so those that are sent must still be true.
  const isRouted = headers.has(METHOD_HEADER) || headers.has(NAME_HEADER);
  return (isRouted ? checkRouting(request, headers) : undefined) ?? "modern";
}

function isModern(version: string): boolean {
  return version >= MODERN_VERSION && /^\d{4}-\d\d-\d\d$/.test(version);
}

function checkModern(request: RpcRequest, header: string | null, headers: Headers): Failure | undefined {
  const version = request.meta[VERSION_KEY];
  if (typeof version !== "string" || !isJsonObject(request.meta[CAPABILITIES_KEY])) return MISSING_META;
  if (header !== version) return mismatch("MCP-Protocol-Version", "the version in params._meta");
  if (!VERSIONS.includes(version)) return unsupported(version);
  return checkRouting(request, headers);
}

function checkRouting({ method, params }: RpcRequest, headers: Headers): Failure | undefined {
  if (headers.get(METHOD_HEADER) !== method) return mismatch("Mcp-Method", "the method");
  if (method === "tools/call" && !carries(headers.get(NAME_HEADER), params.name)) {
    return mismatch("Mcp-Name", "params.name");
  }
  return undefined;
}

/** A client may send any name as `=?base64?…?=`. */
function carries(header: string | null, name: unknown): boolean {
  if (typeof name !== "string") return false;
  return header === name || header === `=?base64?${Buffer.from(name).toString("base64")}?=`;
}

function mismatch(header: string, field: string): Failure {
  return { status: 400, code: HEADER_MISMATCH, message: `The ${header} header must be present and equal ${field}.` };
}

function unsupported(requested: string): Failure {
  const message = `Unsupported protocol version. Use one of ${VERSIONS.join(", ")}.`;
  return { status: 400, code: UNSUPPORTED_VERSION, message, data: { supported: VERSIONS, requested } };
}
