import { once } from "node:events";
import { expect, test } from "vitest";
import {
  event,
  json,
  META,
  notice,
  plainAnswer,
  request,
  result,
  serve,
  sse,
  startProxy,
  toolCall,
  until,
} from "./harness.ts";

const MIB = 1024 * 1024;
const halfway = (response, text) => response.write(text, () => response.destroy());

test.each([
  ["hangs", () => {}, /sent nothing for 1 s.*may have run/],
  ["hangs in a stream", (response) => sse(response), /sent nothing for 1 s/],
  ["closes at once", (response) => response.destroy(), /broke before its reply.*may have run/],
  ["closes a JSON reply halfway", (response) => halfway(response, '{"id":1,'), /without an answer.*may have run/],
  [
    "closes an SSE reply halfway",
    (response) => halfway(sse(response), 'data: {"id":1,'),
    /without an answer.*may have run/,
  ],
  ["ends a stream with no answer", (response) => sse(response).end(event(result(99))), /without an answer/],
  ["only accepts the request", (response) => response.writeHead(202).end(), /without an answer/],
  ["sends a web page", (response) => response.end("<html>"), /check that the URL serves MCP/],
  ["does not speak HTTP", (response) => response.socket.end("hello\r\n"), /broke before its reply/],
  ["switches protocols", (response) => response.writeHead(101, { connection: "upgrade", upgrade: "x" }).end(), /broke/],
  ["redirects", (response) => json(response, "", 307, { location: "/new?key=1" }), /not followed.*\/new\.$/],
  ["refuses the token", (response) => json(response, "bad sesame", 401), /401 \(bad \[token\]\).*MCP_PROXY_TOKEN/],
  ["has no such path", (response) => json(response, "", 404), /404.*MCP endpoint/],
  ["limits the rate", (response) => json(response, "", 429, { "retry-after": "9" }), /Try again later.*9/],
  ["fails", (response) => json(response, "<h1>\nBad gateway", 502), /502 \(<h1> Bad gateway\).*may have run/],
  ["sends over 32 MiB", (response) => json(response, result(1, "x".repeat(32 * MIB))), /over 32 MiB/],
  ["sends an event over 32 MiB", (response) => sse(response).write(`data: ${"é".repeat(16 * MIB)}`), /over 32 MiB/],
])("when the server %s, the call gets one error and is not sent again", async (_name, misbehave, problem) => {
  const { url, posts } = await serve((seen, response) =>
    seen.message.id === 1 ? misbehave(response) : plainAnswer(seen, response),
  );
  const timeout = problem.source.startsWith("sent nothing") ? "1" : undefined;
  const proxy = startProxy(url, { env: { MCP_PROXY_TOKEN: "sesame", MCP_PROXY_TIMEOUT_SECONDS: timeout } });
  await proxy.ask(toolCall(1, "t", {}));
  await proxy.ask(request(2, "ping"));
  const error = { code: -32603, message: expect.stringMatching(problem) };
  expect(await proxy.end()).toEqual([{ jsonrpc: "2.0", id: 1, error }, result(2)]);
  expect(posts.map(({ message }) => message.id)).toEqual([1, 2]);
});

test("a reply of exactly 32 MiB passes, and so does a longer stream of smaller events", async () => {
  const padding = "x".repeat(32 * MIB - JSON.stringify(result(1, "")).length);
  const note = event(notice("note", { text: "x".repeat(11 * MIB) }));
  const { url } = await serve(({ message }, response) =>
    message.id === 1 ? json(response, result(1, padding)) : sse(response).end(note.repeat(3) + event(result(2))),
  );
  const proxy = startProxy(url);
  expect((await proxy.ask(request(1, "x"))).result.length).toBe(padding.length);
  expect(await proxy.ask(request(2, "x"))).toEqual(result(2));
});

test("a server that is down is named, with an exact id, and is used once it is back", async () => {
  const { url, server } = await serve(plainAnswer);
  await once(server.close(), "close");
  const proxy = startProxy(`${url}?key=secret`);
  proxy.send('{"id":9007199254740993,"method":"ping"}');
  expect(await until(() => proxy.lines[0])).toMatch(/"id":9007199254740993,.*ECONNREFUSED.*nothing was sent/);
  expect(proxy.lines[0] + proxy.warnings).not.toContain("secret");
  await once(server.listen(new URL(url).port, "127.0.0.1"), "listening");
  expect(await proxy.ask(request(2, "ping"))).toEqual(result(2));
});

test("a failed TLS handshake sends nothing", async () => {
  const { url, posts } = await serve(plainAnswer);
  const { error } = await startProxy(url.replace("http", "https")).ask(toolCall(1, "t", {}));
  expect([error.message, posts]).toEqual([expect.stringContaining("nothing was sent"), []]);
});

test.each([1, null])("a JSON-RPC error with the id %j in a 4xx body reaches the client", async (id) => {
  const error = { code: -32022, message: "Unsupported", data: { supported: ["2025-11-25"] } };
  const { url } = await serve((_seen, response) => json(response, { jsonrpc: "2.0", id, error }, 400));
  expect(await startProxy(url).ask(request(1, "server/discover", { _meta: META }))).toEqual({
    jsonrpc: "2.0",
    id: 1,
    error,
  });
});

test("a refused notification is reported on stderr alone", async () => {
  const { url } = await serve((_seen, response) =>
    json(response, { id: null, error: { code: 1, message: "No" } }, 400),
  );
  const proxy = startProxy(url);
  proxy.send(notice("note"));
  expect([await proxy.end(), proxy.warnings]).toEqual([[], [expect.stringContaining("HTTP 400")]]);
});

test("when a kept-alive connection closes as it is reused, a listing is sent again and a call is not", async () => {
  const used = new Set();
  const { url, posts } = await serve((seen, response) => {
    if (used.has(seen.socket)) return response.destroy();
    used.add(seen.socket);
    plainAnswer(seen, response);
  });
  const proxy = startProxy(url);
  await proxy.ask(request(1, "ping"));
  expect(await proxy.ask(request(2, "tools/list"))).toEqual(result(2));
  await proxy.ask(request(3, "ping"));
  expect((await proxy.ask(toolCall(4, "t", {}))).error.message).toContain("may have run");
  expect(posts.map(({ message }) => message.id)).toEqual([1, 2, 2, 3, 4]);
});

test("the proxy closes an idle connection before the server would", async () => {
  const { url, posts, server } = await serve((seen, response) => {
    response.setHeader("connection", "keep-alive").setHeader("keep-alive", "timeout=2");
    plainAnswer(seen, response);
  });
  server.keepAliveTimeout = 0;
  const proxy = startProxy(url);
  await proxy.ask(request(1, "ping"));
  await until(() => posts[0].socket.destroyed);
  expect(await proxy.ask(toolCall(2, "t", {}))).toEqual(result(2));
});

test("a stream left open after its answer is closed", async () => {
  const { url, posts } = await serve((_seen, response) => sse(response).write(event(result(1))));
  expect(await startProxy(url).ask(request(1, "x"))).toEqual(result(1));
  await until(() => posts[0].closed);
});

test("a server that sends only keep-alives cannot hold the proxy open after the input ends", async () => {
  const { url } = await serve((_seen, response) => {
    const timer = setInterval((stream) => stream.write(":\n\n"), 20, sse(response));
    response.on("close", () => clearInterval(timer));
  });
  const proxy = startProxy(url, { env: { MCP_PROXY_TIMEOUT_SECONDS: "1" } });
  proxy.send(toolCall(1, "t", {}));
  expect(await proxy.end()).toMatchObject([{ id: 1, error: { message: expect.stringContaining("input ended") } }]);
});
