import { expect, test, vi } from "vitest";
import { echo, post, rpc, testApp, text, tool } from "../http/harness.ts";
import { seeded } from "../support/random.ts";

const app = testApp();

async function ask(message, headers, to = app) {
  const response = await post(to, message, headers);
  return { status: response.status, ...(await response.json()) };
}

test("an empty POST, with which a client tests the connection, succeeds for the owner and sends others to sign in", async () => {
  expect(await ask("", { "content-type": "application/octet-stream" })).toEqual({ status: 200 });
  expect(await ask("", { authorization: undefined })).toMatchObject({ status: 401 });
});

test.each([" ", "{", '{"jsonrpc":"2.0"}{}'])("%j is a parse error", async (body) => {
  expect(await ask(body)).toMatchObject({ status: 400, id: null, error: { code: -32700 } });
});

test.each([
  ["null", null],
  ['{"id":7,"method":"ping"}', 7],
  ['{"jsonrpc":"2.0","id":"a"}', "a"],
  ['{"jsonrpc":"2.0","id":7,"method":"ping","params":[]}', 7],
  ['{"jsonrpc":"2.0","id":null,"method":"ping"}', null],
  ['{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}', null],
])("%s is an invalid request", async (body, id) => {
  expect(await ask(body)).toMatchObject({ status: 400, id, error: { code: -32600 } });
});

test.each([0, -1, "", 'a"\n\u2028}'])("echoes the id %j", async (id) => {
  expect(await ask(rpc("ping", undefined, id))).toEqual({ status: 200, jsonrpc: "2.0", id, result: {} });
});

test("accepts notifications and responses, and runs no tool for them", async () => {
  const call = vi.fn();
  const app = testApp({ tools: [tool("act", call)] });
  const notifications = ["notifications/initialized", "notifications/cancelled", "tools/call"].map((method) => ({
    jsonrpc: "2.0",
    method,
    params: { name: "act" },
  }));
  for (const message of [...notifications, notifications, { jsonrpc: "2.0", id: 1, result: {} }]) {
    const response = await post(app, message);
    expect([response.status, await response.text()]).toEqual([202, ""]);
  }
  expect(call).not.toHaveBeenCalled();
});

test("builds the listing on first use, once", async () => {
  const listing = vi.fn(echo.listing);
  const app = testApp({ tools: [{ ...echo, listing }] });
  expect(listing).not.toHaveBeenCalled();
  for (const id of [1, "two"]) {
    expect(await ask(rpc("tools/list", {}, id), {}, app)).toMatchObject({ id, result: { tools: [echo.listing()] } });
  }
  expect(listing).toHaveBeenCalledOnce();
});

test.each([undefined, null])("arguments of %s are an empty object", async (args) => {
  expect((await ask(rpc("tools/call", { name: "echo", arguments: args }))).result).toEqual(text("{}"));
});

test.each([
  ["tools/call", { name: "constructor" }, "The tools are echo"],
  ["tools/call", {}, "params.name"],
  ["tools/call", { name: "echo", arguments: [] }, "params.arguments"],
  ["tools/list", { cursor: "2" }, "cursor"],
])("%s with %j has invalid params", async (method, params, hint) => {
  const error = { code: -32602, message: expect.stringContaining(hint) };
  expect(await ask(rpc(method, params))).toMatchObject({ status: 200, id: 1, error });
});

test("a tool that throws is logged, and its text stays out of the reply", async () => {
  const app = testApp({ tools: [tool("broken", () => Promise.reject(new Error("private detail")))] });
  const error = { code: -32603, message: expect.not.stringContaining("private detail") };
  expect(await ask(rpc("tools/call", { name: "broken" }), {}, app)).toMatchObject({ id: 1, error });
  expect(app.logs).toMatchObject([{ level: "error", tool: "broken", error: "private detail" }]);
});

test("answers each request of a batch, in order", async () => {
  const batch = [rpc("tools/call", { name: "echo" }, 1), { jsonrpc: "2.0", method: "x" }, 5, rpc("ping", {}, 2)];
  expect(await (await post(app, batch)).json()).toMatchObject([
    { id: 1, result: text("{}") },
    { id: null, error: { code: -32600 } },
    { id: 2, result: {} },
  ]);
});

test.each([
  [32, "2025-03-26", 200],
  [33, "2025-03-26", 400],
  [0, "2025-03-26", 400],
  [1, "2025-06-18", 400],
  [1, "2026-07-28", 400],
])("a batch of %i in %s gets %i", async (length, version, status) => {
  const batch = Array.from({ length }, (_, id) => rpc("ping", {}, id));
  expect((await post(app, batch, { "mcp-protocol-version": version })).status).toBe(status);
});

test("a message of any shape gets a well-formed answer with its id, and never crashes", async () => {
  const random = seeded(2);
  const junk = () => random.pick([null, undefined, true, 1.5, 3, "", "x", "__proto__", [], [{}], {}, { a: 1 }]);
  const mostly = (value) => (random.chance(0.8) ? value : junk());
  const version = () => random.pick([undefined, undefined, "2026-07-28", "2025-06-18", "2030-01-01"]);
  for (let id = 0; id < 1000; id++) {
    const method = random.pick(["initialize", "ping", "tools/list", "tools/call", "server/discover", "toString"]);
    const _meta = mostly({
      progressToken: junk(),
      "io.modelcontextprotocol/protocolVersion": mostly(version()),
      "io.modelcontextprotocol/clientCapabilities": mostly({}),
    });
    const params = mostly({ name: mostly("echo"), arguments: mostly({}), protocolVersion: junk(), _meta });
    const message = { jsonrpc: mostly("2.0"), id, method: mostly(method), params };
    const answer = await ask(message, { "mcp-protocol-version": version(), "mcp-method": method, "mcp-name": "echo" });
    expect([answer.id, "result" in answer], JSON.stringify(message)).toEqual([id, !("error" in answer)]);
  }
  expect(app.logs.filter(({ level }) => level === "error")).toEqual([]);
});
