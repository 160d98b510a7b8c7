import { describe, expect, test } from "vitest";
import { UserError } from "../../src/errors.ts";
import { parseServerUrl, runProxy } from "../../src/proxy/proxy.ts";
import { seeded } from "../support/random.ts";
import {
  event,
  json,
  linked,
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

describe("the start", () => {
  test.each([
    "",
    "example.com/mcp",
    "localhost:3000",
    "ftp://example.com",
    "http://example.com",
    "http://127.0.0.1.example.com",
    "https://me:secret@example.com",
  ])("refuses the URL %j", (url) => {
    expect(() => parseServerUrl(url)).toThrow(UserError);
    expect(() => parseServerUrl(url)).not.toThrow("secret");
  });

  test.each([" HTTPS://Example.com/mcp\r\n", "http://LocalHost:3000/mcp", "http://127.0.0.2/", "http://[::1]:1/"])(
    "takes the URL %j",
    (url) => {
      expect(parseServerUrl(url).href).toBe(url.trim().toLowerCase());
    },
  );

  test.each([
    ["nonsense", {}],
    ["http://127.0.0.1/", { MCP_PROXY_TIMEOUT_SECONDS: "soon" }],
    ["http://127.0.0.1/", { MCP_PROXY_TOKEN: "a\nb" }],
  ])("rejects %s with %j before reading any input", async (url, env) => {
    await expect(runProxy({ url, env })).rejects.toThrow(UserError);
  });

  test("sends MCP_PROXY_TOKEN, and no Railway credential", async () => {
    const { url, posts } = await serve(plainAnswer);
    const config = () => ({ user: { accessToken: "login" } });
    await startProxy(url, { env: { MCP_PROXY_TOKEN: "ours" }, config }).ask(request(1, "ping"));
    await startProxy(url, { env: { RAILWAY_API_TOKEN: "api" }, config }).ask(request(1, "ping"));
    expect(posts.map(({ headers }) => headers.authorization)).toEqual(["Bearer ours", undefined]);
  });
});

describe("filling", () => {
  const tool = (name) => ({ name, inputSchema: { properties: { projectId: {}, serviceId: {} } } });
  const paged = (seen, response) => {
    const { id, method, params } = seen.message;
    if (method !== "tools/list") return plainAnswer(seen, response);
    if (params?.cursor)
      return sse(response).end(event(result(id, { tools: [null, { name: "bare" }, tool("second")] })));
    json(response, result(id, { tools: [tool("first")], nextCursor: "2" }));
  };

  test("learns from every page, JSON or SSE, and says what it filled", async () => {
    const { url, posts } = await serve(paged);
    const proxy = startProxy(url, { config: linked });
    await proxy.ask(request(1, "tools/list"));
    await proxy.ask(request(2, "tools/list", { cursor: "2" }));
    for (const name of ["first", "second", "bare", "unknown"]) await proxy.ask(toolCall(name, name, {}));
    const filled = [{ projectId: "p", serviceId: "s" }, "projectId,serviceId"];
    const calls = posts
      .slice(2)
      .map(({ message, headers }) => [message.params.arguments, headers["x-railway-mcp-injected"]]);
    expect(calls).toEqual([filled, filled, [{}, undefined], [{}, undefined]]);
    expect(proxy.warnings[0]).toContain('{"projectId":"p","serviceId":"s"}');
  });

  test("leaves a call that races the listing alone", async () => {
    const { url, posts } = await serve(paged);
    const proxy = startProxy(url, { config: linked });
    proxy.send(request(1, "tools/list"), toolCall(2, "first", {}));
    await proxy.end();
    expect(posts.map(({ message }) => message)).toContainEqual(toolCall(2, "first", {}));
  });

  test("goes on without a link when the link file is corrupt", async () => {
    const { url, posts } = await serve(paged);
    const proxy = startProxy(url, { config: (home) => JSON.stringify(linked(home)).slice(0, -2) });
    await proxy.ask(request(1, "tools/list"));
    expect(await proxy.ask(toolCall(2, "first", {}))).toEqual(result(2));
    expect(posts[1].message.params.arguments).toEqual({});
  });
});

describe("passing through", () => {
  test.each(["JSON", "SSE"])("keeps every byte both ways over %s, big integers included", async (kind) => {
    const sent = '{ "id": 9007199254740993, "method": "x", "params": {"n": 1.50, "s": "\\u00e9\u2028😀"} }';
    const reply = ['{"id":9007199254740993,', '"result":{"n":123456789012345678901234567890}}'];
    const { url, posts } = await serve((_seen, response) =>
      kind === "JSON"
        ? json(response, reply.join("\r\n"))
        : sse(response).end(`data: ${reply.join("\r\ndata: ")}\r\n\r\n`),
    );
    const proxy = startProxy(url);
    proxy.send(sent);
    await proxy.end();
    expect([posts[0].body, ...proxy.lines]).toEqual([sent, reply.join("")]);
  });

  test("an event stream reads the same however its bytes are cut", async () => {
    const random = seeded(5);
    const expected = [];
    const { url } = await serve(async ({ message }, response) => {
      const all = [
        ...random.list(0, 3, () => notice("note", { text: random.text(0, 5, ["😀", "é", "\n", "data:"]) })),
        result(message.id),
      ];
      expected.push(...all);
      const noise = () =>
        random.pick(["", ": alive\n\n", "id: 1\ndata:\n\n", "data: junk\n\n", `event: other\n${event(notice("no"))}`]);
      let bytes = Buffer.from(
        all
          .map((one) => noise() + event(one))
          .join("")
          .replaceAll("\n", random.pick(["\n", "\r\n"])),
      );
      for (sse(response); bytes.length; await new Promise(setImmediate)) {
        const size = random.int(1, 12);
        response.write(bytes.subarray(0, size));
        bytes = bytes.subarray(size);
      }
      response.end();
    });
    const proxy = startProxy(url);
    for (let id = 0; id < 40; id++) await proxy.ask(request(id, "x"));
    expect(proxy.messages).toEqual(expected);
  });

  test("a slow call holds up no other, and is answered after the input ends", async () => {
    const held = [];
    const { url } = await serve((seen, response) =>
      seen.message.id === 1 ? held.push(response) : plainAnswer(seen, response),
    );
    const proxy = startProxy(url);
    proxy.send(request(1, "slow"));
    await proxy.ask(request("1", "quick"));
    const ended = proxy.end();
    json(await until(() => held[0]), result(1));
    expect(await ended).toEqual([result("1"), result(1)]);
  });

  test("a batch goes whole, and the ids that its reply leaves out get errors", async () => {
    const { url, posts } = await serve((_seen, response) => json(response, [result(1)]));
    const proxy = startProxy(url);
    const batch = [request(1, "a"), notice("b"), request(2, "c")];
    proxy.send(batch);
    expect(await proxy.end()).toMatchObject([[result(1)], [{ id: 2, error: { code: -32603 } }]]);
    expect(posts[0].message).toEqual(batch);
  });

  test("a stateless cancellation closes that request alone, and is not forwarded", async () => {
    const { url, posts } = await serve((_seen, response) => sse(response));
    const proxy = startProxy(url);
    const line = (id) => JSON.stringify(toolCall("ID", "t", {}, META)).replace('"ID"', id);
    proxy.send(line("9007199254740992"), line("9007199254740993"));
    await until(() => posts.length === 2);
    proxy.send('{"method":"notifications/cancelled","params":{"requestId":9007199254740993}}');
    await until(() => posts.some(({ closed }) => closed));
    expect(posts.filter(({ closed }) => closed).map(({ body }) => body)).toEqual([line("9007199254740993")]);
    expect([posts.length, proxy.lines]).toEqual([2, []]);
  });

  test("a subscription outlasts the time-out, and is answered when the input ends", async () => {
    const { url } = await serve((_seen, response) =>
      setTimeout((stream) => stream.write(event(notice("late"))), 1300, sse(response)),
    );
    const proxy = startProxy(url, { env: { MCP_PROXY_TIMEOUT_SECONDS: "1" } });
    proxy.send(request(1, "subscriptions/listen", { _meta: META }));
    await until(() => proxy.messages.length);
    expect(await proxy.end()).toMatchObject([{ method: "late" }, { id: 1, error: { code: -32603 } }]);
  });

  test("a client that stops reading holds the server back, and loses nothing", async () => {
    const note = event(notice("note", { text: "x".repeat(100_000) }));
    const { url } = await serve((_seen, response) => sse(response).end(note.repeat(100) + event(result(1))));
    const proxy = startProxy(url);
    proxy.stdout.pause();
    proxy.send(request(1, "x"));
    await until(() => proxy.stdout.writableNeedDrain);
    await new Promise((resolve) => setTimeout(resolve, 200));
    expect(proxy.stdout.writableLength).toBeLessThan(1_000_000);
    proxy.stdout.resume();
    expect(await proxy.end()).toHaveLength(101);
  });
});

describe("bad input", () => {
  test("each malformed line gets an error, and the next one works", async () => {
    const { url, posts } = await serve(plainAnswer);
    const proxy = startProxy(url);
    proxy.send("{oops", "", " \r", "42", "null", "[]", "{}", '{"id":{},"method":"x"}');
    proxy.stdin.write(`\ufeff${JSON.stringify(request(1, "ping"))}`);
    const codes = (await proxy.end()).map(({ id, error }) => id ?? error.code);
    expect(codes).toEqual([-32700, -32600, -32600, -32600, -32600, -32600, 1]);
    expect(posts).toHaveLength(1);
  });

  test("a call nested too deeply to fill is still answered", async () => {
    const tools = [{ name: "t", inputSchema: { properties: { projectId: {} } } }];
    const { url } = await serve(({ message }, response) => json(response, result(message.id, { tools })));
    const proxy = startProxy(url, { config: linked });
    await proxy.ask(request(1, "tools/list"));
    proxy.send(
      JSON.stringify(toolCall(2, "t", { a: "DEEP" })).replace('"DEEP"', "[".repeat(50_000) + "]".repeat(50_000)),
    );
    expect((await proxy.end()).map(({ id }) => id)).toEqual([1, 2]);
  });

  test("every request gets exactly one answer, whatever its shape and whatever comes back", async () => {
    const random = seeded(6);
    const odd = (depth = 3) => {
      const keys = [
        "name",
        "arguments",
        "_meta",
        "tools",
        "inputSchema",
        "properties",
        "protocolVersion",
        "code",
        "message",
      ];
      if (depth && random.chance(0.5))
        return Object.fromEntries(random.list(0, 4, () => [random.pick(keys), odd(depth - 1)]));
      return depth && random.chance(0.3)
        ? random.list(0, 2, () => odd(depth - 1))
        : random.pick([null, 1, "t", "é\n", true, META]);
    };
    const { url } = await serve(({ message: { id } }, response) => {
      const body = () =>
        random.pick([result(id, odd()), { id: random.pick([id, null]), error: odd() }, result("stray"), odd()]);
      const status = random.pick([200, 200, 202, 302, 400, 401, 404, 500]);
      random.pick([
        () => json(response, body(), status, { "mcp-session-id": "s" }),
        () => sse(response).end(event(body()) + event(body())),
        () => response.destroy(),
      ])();
    });
    const proxy = startProxy(url, { config: linked });
    const methods = ["tools/call", "tools/list", "initialize", "notifications/initialized", "é\n", 7, undefined];
    const ids = random.list(400, 400, (id) => id);
    for (const id of ids) {
      proxy.send(request(id, random.pick(methods), odd()));
      if (id % 10 === 0) await proxy.answer(id);
    }
    expect((await proxy.end()).map(({ id }) => id).sort((a, b) => a - b)).toEqual(ids);
  });
});
