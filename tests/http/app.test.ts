import { once } from "node:events";
import { request } from "node:http";
import { text as readText } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { BEARER, listen, post, rpc, testApp, text, tool } from "./harness.ts";

const LIMIT = 8 * 1024 * 1024;

/** Opens a POST whose body the test writes, or does not. */
async function open(fetch, headers) {
  const server = await listen(fetch);
  onTestFinished(server.close);
  const outgoing = request(`${server.origin}/mcp`, { method: "POST", headers: { ...BEARER, ...headers } });
  outgoing.on("error", () => {}).flushHeaders();
  const reply = new Promise((resolve) => outgoing.on("response", resolve));
  return { outgoing, reply };
}

test("health needs no token and passes any host", async () => {
  const response = await testApp().request("http://healthcheck.railway.app/health");
  expect([response.status, await response.json()]).toEqual([200, { status: "ok" }]);
});

test.each(["http://LOCALHOST:3000/mcp", "http://[::1]/mcp", "http://[::1]:3000/mcp/", "http://127.0.0.1/mcp?x=//y/"])(
  "serves %s",
  async (url) => expect((await post(testApp(), rpc("ping"), {}, url)).status).toBe(200),
);

test.each(["/mcp", "/oauth/token", "/.well-known/oauth-authorization-server"])(
  "%s refuses a foreign host or origin",
  async (path) => {
    const app = testApp();
    const foreign = await post(app, rpc("ping"), {}, `http://localhost.other.example${path}`);
    expect([foreign.status, (await foreign.json()).error.message]).toEqual([
      403,
      expect.stringMatching(/ALLOWED_HOSTS/),
    ]);
    for (const origin of [
      "https://other.example",
      "http://localhost.other.example",
      "https://claude.ai.other.example",
      "http://claude.ai",
      "null",
      "",
    ]) {
      expect((await post(app, rpc("ping"), { origin }, path)).status).toBe(403);
    }
  },
);

test.each([
  "http://localhost:6274",
  "https://tunnel.example",
  "https://claude.ai",
  "https://claude.com",
  "https://chatgpt.com",
])("accepts the origin %s", async (origin) => {
  expect((await post(testApp({ publicUrl: "https://tunnel.example" }), rpc("ping"), { origin })).status).toBe(200);
});

test("a chat client's origin still needs the token, and its pages get no leave to send one", async () => {
  const origin = "https://claude.ai";
  expect((await post(testApp(), rpc("ping"), { origin, authorization: undefined })).status).toBe(401);
  const preflight = await testApp().request("/mcp", { method: "OPTIONS", headers: { origin } });
  expect(preflight.headers.has("access-control-allow-origin")).toBe(false);
});

test.each(["GET", "DELETE", "PUT"])("%s /mcp is not allowed", async (method) => {
  const response = await testApp().request("/mcp", { method, headers: BEARER });
  expect([response.status, response.headers.get("allow")]).toEqual([405, "POST"]);
});

test.each(["/sse", "/.well-known/openid-configuration", "/oauth/token"])("GET %s points to /mcp", async (path) => {
  const response = await testApp().request(path);
  expect([response.status, await response.text()]).toEqual([404, expect.stringContaining("POST /mcp")]);
});

test.each([
  [{ host: "other.example" }, 403],
  [{ origin: "https://other.example" }, 403],
  [{ authorization: "Bearer wrong" }, 401],
  [{ "content-length": LIMIT + 1 }, 413],
])("answers %j with %i before any of the body is sent", async (headers, status) => {
  const { reply } = await open(testApp().fetch, { "content-length": 100, ...headers });
  expect((await reply).statusCode).toBe(status);
});

test.each([{ "content-length": LIMIT }, {}])("reads a body of exactly 8 MB, given %j", async (headers) => {
  const { outgoing, reply } = await open(testApp().fetch, headers);
  const body = Buffer.alloc(LIMIT, " ");
  const written = body.write(JSON.stringify(rpc("tools/call", { name: "echo", arguments: { a: "🐢" } })));
  // The cut falls inside the four bytes of the last character.
  outgoing.write(body.subarray(0, written - 6));
  outgoing.end(body.subarray(written - 6));
  expect(JSON.parse(await readText(await reply)).result).toEqual(text('{"a":"🐢"}'));
});

test("refuses a chunked body as soon as it passes 8 MB", async () => {
  const { outgoing, reply } = await open(testApp().fetch, {});
  outgoing.write(Buffer.alloc(LIMIT + 1, " "));
  const response = await reply;
  expect([response.statusCode, await readText(response)]).toEqual([413, expect.stringContaining("over 8 MB")]);
});

test.each([{ "content-length": 100 }, {}])(
  "a hang-up inside the body is not logged as a bug, given %j",
  async (headers) => {
    const app = testApp();
    const handled = Promise.withResolvers();
    const { outgoing } = await open((incoming) => {
      setImmediate(() => outgoing.destroy());
      handled.resolve(app.fetch(incoming));
      return handled.promise;
    }, headers);
    outgoing.write("{");
    await handled.promise;
    expect(app.logs).toEqual([]);
  },
);

test.each(["before", "after"])("a hang-up %s the reply starts to stream aborts the call", async (when) => {
  const [started, aborted] = [Promise.withResolvers(), Promise.withResolvers()];
  const waiting = tool("wait", async (_, { signal }) => {
    started.resolve(signal.aborted);
    aborted.resolve(once(signal, "abort"));
    await aborted.promise;
    throw signal.reason;
  });
  const app = testApp({ tools: [waiting] });
  const { outgoing, reply } = await open(app.fetch, { accept: "text/event-stream" });
  outgoing.end(JSON.stringify(rpc("tools/call", { name: "wait" })));
  expect(await started.promise).toBe(false);
  if (when === "after") (await reply).on("error", () => {});

  outgoing.destroy();
  await aborted.promise;
  await new Promise(setImmediate);
  expect(app.logs).toEqual([]);
});

test("a bug is logged, and its text stays out of the reply", async () => {
  const listing = () => {
    throw new Error("private detail");
  };
  const app = testApp({ tools: [{ name: "broken", listing }] });
  const response = await post(app, rpc("tools/list"));
  expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining("private detail")]);
  expect(app.logs).toMatchObject([{ level: "error", error: "private detail" }]);
});
