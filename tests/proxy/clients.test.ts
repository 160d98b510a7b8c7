import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import {
  INITIALIZE,
  INITIALIZED,
  linked,
  META,
  makeHome,
  plainAnswer,
  request,
  serve,
  sse,
  startProxy,
  toolCall,
  until,
} from "./harness.ts";
import { startOfficialServer } from "./official-server.ts";

const ENTRY = fileURLToPath(new URL("entry.ts", import.meta.url));
const ROOTS = { roots: [{ uri: "file:///shop" }] };

async function connect({ v1, mode, modern }) {
  const server = await startOfficialServer({ modern });
  const { home } = makeHome(linked);
  const changes = [];
  const listChanged = { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => changes.push("tools") } };
  const options = { capabilities: { roots: {} }, listChanged, versionNegotiation: mode && { mode } };
  const client = new (v1 ? ClientV1 : Client)({ name: "test", version: "1" }, options);
  client.setRequestHandler(v1 ? ListRootsRequestSchema : "roots/list", () => ROOTS);
  const env = { HOME: home, MCP_PROXY_TOKEN: "sesame" };
  const command = { command: process.execPath, args: [ENTRY, server.url], cwd: home, env, stderr: "ignore" };
  onTestFinished(() => client.close());
  await client.connect(new (v1 ? StdioV1 : StdioClientTransport)(command));
  const call = async (name, args = {}, options = undefined) => {
    const { content } = await client.callTool({ name, arguments: args }, ...(v1 ? [undefined, options] : [options]));
    return JSON.parse(content[0].text);
  };
  return { server, client, call, changes };
}

const WITH_SESSION = [
  ["the v1 client", { v1: true, modern: true }],
  ["the v2 client", { modern: true }],
  ["the v2 client, falling back from 2026-07-28,", { mode: "auto", modern: false }],
];
const STATELESS = ["the v2 client on 2026-07-28", { mode: { pin: "2026-07-28" }, modern: true }];

test.each([...WITH_SESSION, STATELESS])(
  "%s lists, calls with the link, sees progress, cancels and is notified",
  async (_name, setup) => {
    const { server, client, call, changes } = await connect(setup);
    expect(server.sessions.size).toBe(setup === STATELESS[1] ? 0 : 1);
    expect(await call("echo")).toEqual({});
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["echo", "steps", "roots"]);
    expect(await call("echo")).toEqual({ projectId: "p", environmentId: "e" });
    expect(await call("echo", { projectId: "autre é" })).toEqual({ projectId: "autre é" });

    const controller = new AbortController();
    const steps = call("steps", {}, { signal: controller.signal, onprogress: () => controller.abort("enough") });
    await expect(steps).rejects.toThrow("enough");
    await until(() => server.events.includes("cancelled"));

    await until(() => server.sessions.size === 0 || server.events.includes("listening"));
    server.changeTools();
    await until(() => changes.length);
  },
);

test.each(WITH_SESSION)("%s answers the server, outlives its session and ends the new one", async (_name, setup) => {
  const { server, client, call, changes } = await connect(setup);
  expect(await call("roots")).toEqual(ROOTS);
  await until(() => server.events.includes("listening"));
  await server.expire();
  server.events.length = 0;

  expect(await Promise.all([call("echo"), call("echo"), call("echo")])).toEqual([{}, {}, {}]);
  expect([server.sessions.size, server.events.filter((name) => name === "echo").length]).toEqual([1, 3]);
  await until(() => server.events.includes("listening"));
  server.changeTools();
  await until(() => changes.length);

  await client.close();
  expect(server.sessions.size).toBe(0);
});

test("a call before any listing still gets the headers that its tool demands, and runs once", async () => {
  const { url, events } = await startOfficialServer({ modern: true });
  const proxy = startProxy(url, { env: { MCP_PROXY_TOKEN: "sesame" }, config: linked });
  proxy.send(toolCall(1, "echo", { projectId: "p" }, META));
  expect(await proxy.end()).toMatchObject([{ id: 1, result: { content: [{ text: '{"projectId":"p"}' }] } }]);
  expect(events).toEqual(["echo"]);
});

function spawnProxy(url, ...messages) {
  const child = spawn(process.execPath, [ENTRY, url], { env: { HOME: makeHome().home } });
  onTestFinished(() => child.kill());
  child.stdin.write(messages.map((message) => `${JSON.stringify(message)}\n`).join(""));
  return child;
}

test("the process exits by itself at the end of input, though the server's stream is open", async () => {
  const { url, others } = await serve(plainAnswer, (_seen, response) => sse(response));
  const child = spawnProxy(url, INITIALIZE, INITIALIZED);
  await until(() => others.length);
  child.stdin.end(JSON.stringify(request(1, "ping")));
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  expect([
    output
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).id),
    code,
  ]).toEqual([[0, 1], 0]);
});

test("the process exits cleanly when nobody reads its output", async () => {
  const { url } = await serve((seen, response) => seen.message.id === 2 && plainAnswer(seen, response));
  const child = spawnProxy(url, request(1, "hangs"), request(2, "ping"));
  child.stdout.destroy();
  expect(await once(child, "exit")).toEqual([0, null]);
});
