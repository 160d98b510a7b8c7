import assert from "node:assert/strict";
import { BACKENDS, CLI, spawnServer, startWorld, TOKEN } from "../tests/support/world.ts";
import { bundle } from "./support/bundle.ts";
import { connectHttp, HEADERS, LEGACY, resultOf, send } from "./support/clients.ts";
import { load } from "./support/load.ts";
import { mapValues, memoryOf, race } from "./support/measure.ts";
import { atLeast, atMost, bytes, count, ms, times } from "./support/table.ts";

const MODERN = "2026-07-28";
const TOOLS = 22;
const LOAD_MS = 400;
const env = { MCP_AUTH_TOKEN: TOKEN };

const METHODS = {
  "tools/call": {
    least: 4,
    params: { name: "sandbox_exec", arguments: { sandbox: "acme/shop#fix", command: "npm test", waitSeconds: 30 } },
    verify: ({ content }) => assert.equal(content[0].text, "status: exited\n\nnpm test"),
  },
  "tools/list": { least: 12, params: {}, verify: ({ tools }) => assert.equal(tools.length, TOOLS) },
};

export default async function* () {
  const [ours, official] = await Promise.all([bundle("ours"), bundle("official")]);
  const servers = {};
  try {
    servers.ours = await spawnServer(env, ours);
    servers.official = await spawnServer(env, official);
    servers.cached = await spawnServer({ ...env, CACHE_SCHEMAS: "1" }, official);
    yield {
      title: "Throughput beside the official `McpServer`",
      note:
        `Both serve our ${TOOLS} tools with a trivial handler, to 16 connections, and only ours writes a log. The last ` +
        "column is against the official server with its JSON Schemas cached by hand. A server that is busy near 100% " +
        "of a core is not waiting for the load generator.",
      rows: await throughput(servers),
    };
    const peaks = mapValues(servers, ({ pid }) => memoryOf(pid).peak);
    yield {
      title: "Memory and start-up beside the official `McpServer`",
      note: "Start-up runs from the spawn to the first listing. There, ours is the whole built product.",
      rows: [shareOf("Peak memory under that load", peaks, 0.5, bytes), ...(await startUp(official))],
    };
  } finally {
    await Promise.all(Object.values(servers).map((server) => server.kill()));
  }
}

function requestOf(version, method, params) {
  const headers = { ...HEADERS, "mcp-protocol-version": version };
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": version,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  if (version === MODERN) Object.assign(headers, { "mcp-method": method }, params.name && { "mcp-name": params.name });
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method,
    params: version === MODERN ? { ...params, _meta } : params,
  });
  return { method: "POST", headers, body };
}

async function throughput(servers) {
  const rows = [];
  for (const [method, { least, params, verify }] of Object.entries(METHODS)) {
    for (const version of [MODERN, LEGACY]) {
      const request = requestOf(version, method, params);
      const contenders = {};
      for (const [name, server] of Object.entries(servers)) {
        const { text } = await send(server.url, request);
        verify(resultOf(text));
        await load(server, request, text, 2 * LOAD_MS);
        contenders[name] = () => load(server, request, text, LOAD_MS);
      }
      const { ours, official, cached } = await race(contenders, { warmUp: false });
      const both = (show) => `${show(ours)} and ${show(official)}`;
      rows.push({
        name: `\`${method}\`, ${version}`,
        "Ours, a second": count(ours.rate),
        Official: count(official.rate),
        "CPU a request": both(({ cpu }) => `${count(cpu * 1000)} µs`),
        Busy: both(({ busy }) => `${count(busy * 100)}%`),
        Ratio: times(ours.rate / official.rate),
        "Ratio, cached": times(ours.rate / cached.rate),
        goals: [atLeast(ours.rate / official.rate, least, times)],
      });
    }
  }
  return rows;
}

async function startUp(officialFile) {
  const starting = (settings, file) => async () => {
    const start = performance.now();
    const server = await spawnServer(settings, file);
    try {
      METHODS["tools/list"].verify(await connectHttp(server.url).ask("tools/list"));
      return performance.now() - start;
    } finally {
      await server.kill();
    }
  };
  const rows = [];
  for (const backend of BACKENDS) {
    const world = await startWorld(backend);
    const contenders = { ours: starting(world.env, CLI), official: starting(env, officialFile) };
    rows.push(
      shareOf(`Start-up, ${backend} backend`, await race(contenders, { rounds: 15 }).finally(world.close), 0.6, ms),
    );
  }
  return rows;
}

function shareOf(name, { ours, official }, most, show) {
  const ratio = ours / official;
  return { name, Ours: show(ours), Official: show(official), Ratio: times(ratio), goals: [atMost(ratio, most, times)] };
}
