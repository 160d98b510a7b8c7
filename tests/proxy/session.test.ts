import { expect, test } from "vitest";
import {
  event,
  INITIALIZE,
  INITIALIZED,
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

const sessionOf = ({ headers }) => [headers["mcp-session-id"], headers["mcp-protocol-version"]];

test("piped input keeps the handshake's order, carries its session and version, and ends the session", async () => {
  const { url, posts, others, methods } = await serve(plainAnswer);
  const proxy = startProxy(url);
  proxy.send(INITIALIZE, INITIALIZED, request(1, "tools/list"));
  await proxy.end();
  expect(methods()).toEqual(["initialize", "notifications/initialized", "tools/list"]);
  const one = ["one", "2025-03-26"];
  expect(posts.map(sessionOf)).toEqual([[undefined, undefined], one, one]);
  expect(others.filter(({ method }) => method === "DELETE").map(sessionOf)).toEqual([one]);
});

test("a stateless request on the same pipe carries no session", async () => {
  const { url, posts } = await serve(plainAnswer);
  const proxy = startProxy(url);
  await proxy.ask(INITIALIZE);
  await proxy.ask(request(1, "tools/list", { _meta: META }));
  expect(sessionOf(posts[1])).toEqual([undefined, "2026-07-28"]);
});

test("the client can answer a ping that comes during the handshake", async () => {
  let stream;
  const { url, posts } = await serve(({ message }, response) => {
    if (message.method) stream = sse(response.setHeader("mcp-session-id", "one"));
    else response.writeHead(202).end();
    stream.write(event(message.method ? request("s", "ping") : result(0)));
  });
  const proxy = startProxy(url);
  proxy.send(INITIALIZE);
  await until(() => proxy.messages.length);
  proxy.send(result("s"));
  await proxy.answer(0);
  expect(posts[1].headers["mcp-session-id"]).toBe("one");
});

test.each([
  [404, ""],
  [400, "Bad Request: No valid session ID provided"],
])("a session refused with %i is renewed once for each request, not for ever", async (status, body) => {
  const { url, methods } = await serve((seen, response) =>
    seen.message.method === "tools/call" ? json(response, body, status) : plainAnswer(seen, response),
  );
  const proxy = startProxy(url);
  proxy.send(INITIALIZE, INITIALIZED);
  expect((await proxy.ask(toolCall(1, "t", {}))).error.message).toContain(`HTTP ${status}`);
  const round = ["initialize", "notifications/initialized", "tools/call"];
  expect(methods()).toEqual([...round, ...round]);
});

test("a renewal that fails is tried again by the next request", async () => {
  const statuses = [200, 404, 503];
  const { url, methods } = await serve((seen, response) => {
    const status = statuses.shift() ?? 200;
    return status === 200 ? plainAnswer(seen, response) : json(response, "", status);
  });
  const proxy = startProxy(url);
  await proxy.ask(INITIALIZE);
  expect((await proxy.ask(request(1, "a"))).error.message).toMatch(/was not sent.*503/);
  expect(await proxy.ask(request(2, "b"))).toEqual(result(2));
  expect(methods()).toEqual(["initialize", "a", "initialize", "initialize", "notifications/initialized", "b"]);
});

test("a reply with event ids is resumed until its answer comes, and the call is not sent again", async () => {
  const parts = [`id: b\n${event(notice("note"))}`, "", `id: c\n${event(result(1))}`];
  const { url, posts, others } = await serve(
    (_seen, response) => sse(response).end("id: a\nretry: 1\ndata:\n\n"),
    (_seen, response) => sse(response).end(parts.shift()),
  );
  const proxy = startProxy(url);
  proxy.send(toolCall(1, "t", {}));
  expect(await proxy.end()).toEqual([notice("note"), result(1)]);
  expect([posts.length, others.map(({ headers }) => headers["last-event-id"])]).toEqual([1, ["a", "b", "b"]]);
});

test("a session that expires while a call runs gives an error, not a second run", async () => {
  const { url, methods } = await serve(
    (seen, response) =>
      seen.message.id ? sse(response).end("id: a\nretry: 1\ndata:\n\n") : plainAnswer(seen, response),
    (_seen, response) => json(response, "", 404),
  );
  const proxy = startProxy(url);
  await proxy.ask(INITIALIZE);
  expect((await proxy.ask(toolCall(1, "t", {}))).error.message).toContain("may have run");
  expect(methods()).toEqual(["initialize", "tools/call"]);
});

test("the server's own stream reopens where it broke off", async () => {
  const { url } = await serve(plainAnswer, ({ headers }, response) => {
    const last = headers["last-event-id"];
    if (last) sse(response).write(event(notice(`after ${last}`)));
    else sse(response).end(`id: 7\nretry: 1\n${event(notice("first"))}`);
  });
  const proxy = startProxy(url);
  proxy.send(INITIALIZE, INITIALIZED);
  await until(() => proxy.messages.length === 3);
  expect(proxy.messages.slice(1)).toEqual([notice("first"), notice("after 7")]);
});
