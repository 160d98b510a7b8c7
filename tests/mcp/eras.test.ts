import { expect, test } from "vitest";
import { echo, post, rpc, testApp, text } from "../http/harness.ts";

const VERSION = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";
const SUPPORTED = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];
const serverInfo = { name: "test-server", version: "1.2.3" };
const ENVELOPE = { resultType: "complete", _meta: { "io.modelcontextprotocol/serverInfo": serverInfo } };
const CACHING = { ttlMs: 300_000, cacheScope: "private" };
const ABOUT = { capabilities: { tools: {} }, instructions: "Call echo." };

const app = testApp();

async function ask(method, params, headers) {
  const response = await post(app, rpc(method, params), headers);
  expect(response.headers.has("mcp-session-id")).toBe(false);
  return { status: response.status, ...(await response.json()) };
}

function askModern(method, { meta, headers } = {}) {
  const params = { name: "echo", _meta: { [VERSION]: "2026-07-28", [CAPABILITIES]: {}, ...meta } };
  return ask(method, params, {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": method,
    "mcp-name": "echo",
    ...headers,
  });
}

test.each([
  ["2025-03-26", "2025-03-26"],
  ["2025-06-18", "2025-06-18"],
  ["2024-11-05", "2025-11-25"],
  ["2026-07-28", "2025-11-25"],
  [undefined, "2025-11-25"],
])("initialize with %s settles on %s", async (asked, protocolVersion) => {
  const { result } = await ask("initialize", { protocolVersion: asked }, { "mcp-protocol-version": "2024-11-05" });
  expect(result).toEqual({ protocolVersion, serverInfo, ...ABOUT });
});

test.each(["2024-11-05", "latest"])("refuses the version header %s", async (requested) => {
  const answer = await ask("ping", {}, { "mcp-protocol-version": requested });
  expect(answer).toMatchObject({ status: 400, error: { data: { supported: SUPPORTED, requested } } });
});

test.each(["server/discover", "resources/list"])("%s is unknown to the legacy era, with HTTP 200", async (method) => {
  expect(await ask(method)).toMatchObject({ status: 200, error: { code: -32601 } });
});

test.each(["initialize", "ping", "resources/list"])(
  "%s is unknown to the modern era, with HTTP 404",
  async (method) => {
    expect(await askModern(method)).toMatchObject({ status: 404, id: 1, error: { code: -32601 } });
  },
);

test("modern results, and no others, carry the envelope and caching hints", async () => {
  const tools = [echo.listing()];
  const discovery = { ...ENVELOPE, ...CACHING, ...ABOUT, supportedVersions: SUPPORTED };
  expect((await askModern("server/discover")).result).toEqual(discovery);
  expect((await askModern("tools/call")).result).toEqual({ ...ENVELOPE, ...text("{}") });
  expect((await askModern("tools/list")).result).toEqual({ ...ENVELOPE, ...CACHING, tools });
  expect((await ask("tools/list")).result).toEqual({ tools });
});

test.each([
  ["no version", { meta: { [VERSION]: undefined } }, -32602],
  ["no capabilities", { meta: { [CAPABILITIES]: undefined }, headers: { "mcp-protocol-version": undefined } }, -32602],
  ["no version header", { headers: { "mcp-protocol-version": undefined } }, -32020],
  ["two versions", { meta: { [VERSION]: "2030-01-01" } }, -32020],
  ["a later version", { meta: { [VERSION]: "2030-01-01" }, headers: { "mcp-protocol-version": "2030-01-01" } }, -32022],
  ["no method header", { headers: { "mcp-method": undefined } }, -32020],
  ["another method header", { headers: { "mcp-method": "TOOLS/CALL" } }, -32020],
  ["no name header", { headers: { "mcp-name": undefined } }, -32020],
  ["another name header", { headers: { "mcp-name": `=?base64?${btoa("other")}?=` } }, -32020],
])("refuses a modern call with %s", async (_, change, code) => {
  expect(await askModern("tools/call", change)).toMatchObject({ status: 400, id: 1, error: { code } });
});

test("accepts a name header in base64", async () => {
  const answer = await askModern("tools/call", { headers: { "mcp-name": `=?base64?${btoa("echo")}?=` } });
  expect(answer.result).toMatchObject(text("{}"));
});

const RELAYED = { "mcp-protocol-version": "2025-11-25", "mcp-method": undefined, "mcp-name": undefined };

test.each(["server/discover", "tools/list", "tools/call"])(
  "a modern %s under a legacy header, as claude.ai relays it, gets the modern answer",
  async (method) => {
    const expected = await askModern(method);
    expect(expected.result).toMatchObject(ENVELOPE);
    expect(await askModern(method, { headers: RELAYED })).toEqual(expected);
    expect(await askModern(method, { headers: { "mcp-protocol-version": "2025-06-18" } })).toEqual(expected);
  },
);

test("under a legacy header, the handshake and ping still work, and nothing looks like an expired session", async () => {
  expect((await askModern("initialize", { headers: RELAYED })).result.protocolVersion).toBe("2025-11-25");
  expect((await askModern("ping", { headers: RELAYED })).result).toEqual({});
  expect(await askModern("resources/list", { headers: RELAYED })).toMatchObject({
    status: 200,
    error: { code: -32601 },
  });
  const legacy = await askModern("tools/call", { headers: RELAYED, meta: { [VERSION]: "2025-11-25" } });
  expect(legacy.result).toEqual(text("{}"));
});

test.each([
  ["an unknown version", { meta: { [VERSION]: "2030-01-01" }, headers: RELAYED }, -32022],
  ["a false method header", { headers: { ...RELAYED, "mcp-method": "tools/list" } }, -32020],
  ["a false name header", { headers: { ...RELAYED, "mcp-method": "tools/call", "mcp-name": "other" } }, -32020],
])("under a legacy header, %s is still refused", async (_, change, code) => {
  expect(await askModern("tools/call", change)).toMatchObject({ status: 400, error: { code } });
});

test("a legacy request whose header names the client's newest version is served as legacy", async () => {
  const answer = await ask("tools/call", { name: "echo" }, { "mcp-protocol-version": "2026-07-28" });
  expect(answer.result).toEqual(text("{}"));
});
