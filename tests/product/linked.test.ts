import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { toolsOf } from "../support/client.ts";
import { CLI, startWorld, TOKEN } from "../support/world.ts";

let world;
let server;
let linked;
let outside;

beforeAll(async () => {
  world = await startWorld("railway", { railway: { tokenKind: "account" } });
  [linked, outside] = [world.railway.addProject(), world.railway.addProject()];
  server = await world.start({ ALLOWED_PROJECTS: `${world.railway.project.id}, ${linked.id}` });
  const link = {
    projectPath: world.home,
    project: linked.id,
    environment: linked.environments[1].id,
    service: "a-service",
  };
  mkdirSync(join(world.home, ".railway"));
  mkdirSync(join(world.home, "src"));
  writeFileSync(join(world.home, ".railway/config.json"), JSON.stringify({ projects: { [world.home]: link } }));
});
afterAll(() => world.close());

const environmentOf = (id) => world.railway.sandboxes().find((sandbox) => sandbox.id === id).environmentId;
const info = { name: "test", version: "1" };

test.each([
  ["v1", () => new OldClient(info), OldTransport],
  ["v2", () => new Client(info), StdioClientTransport],
  ["modern", () => new Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } }), StdioClientTransport],
])(
  "the %s stdio client works, through the proxy, in the directory's own environment",
  async (name, makeClient, Transport) => {
    world.github.addRepository(`acme/${name}`, { fixture: "node-shop", private: true });
    const client = makeClient();
    const env = { HOME: world.home, MCP_PROXY_TOKEN: TOKEN };
    const cwd = join(world.home, "src");
    await client.connect(
      new Transport({ command: process.execPath, args: [CLI, "proxy", server.url], env, cwd, stderr: "ignore" }),
    );
    onTestFinished(() => client.close());
    await client.listTools();
    const tools = toolsOf((name, args) => client.callTool({ name, arguments: args }));

    const { sandbox, sandboxId } = await tools.prepare(`acme/${name}`, "fix");
    expect(environmentOf(sandboxId)).toBe(linked.environments[1].id);
    expect((await tools.exec(sandbox, "npm test")).exitCode).toBe("1");
    const edits = [{ oldText: "item.price", newText: "item.price * item.quantity" }];
    await tools.call("sandbox_edit_file", { sandbox, path: "src/cart.js", edits });
    const spent = world.railway.requests.length;
    expect((await tools.exec(sandbox, "npm test")).exitCode).toBe("0");
    expect(world.railway.requests).toHaveLength(spent);
  },
);

test("no scope means the server's environment, and a project alone its primary one", async () => {
  const create = async (scope) => environmentOf((await server.call("sandbox_create", scope)).sandbox);
  expect(await create({})).toBe(world.railway.environmentId);
  expect(await create({ projectId: linked.id })).toBe(linked.environments[0].id);
});

test("a project outside the list, and an environment of another project, are refused", async () => {
  const before = world.railway.sandboxes().length;
  const environmentId = outside.environments[0].id;
  expect(await server.refusal("sandbox_create", { projectId: outside.id })).toContain("ALLOWED_PROJECTS");
  expect(await server.refusal("sandbox_create", { environmentId })).toContain("ALLOWED_PROJECTS");
  expect(await server.refusal("sandbox_create", { projectId: linked.id, environmentId })).toContain(
    "is not in project",
  );
  expect(await (await world.start()).refusal("sandbox_create", { projectId: linked.id })).toContain("Unknown argument");
  expect(world.railway.sandboxes()).toHaveLength(before);
});
