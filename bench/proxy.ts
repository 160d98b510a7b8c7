import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { spawnServer, TOKEN } from "../tests/support/world.ts";
import { bundle } from "./support/bundle.ts";
import { connectHttp, connectProxy, connectStdio, HEADERS } from "./support/clients.ts";
import { textOf } from "./support/inputs.ts";
import { mapValues, memoryOf, race, timed } from "./support/measure.ts";
import { atLeast, atMost, bytes, ms, times } from "./support/table.ts";

const MCP_REMOTE = join(import.meta.dirname, "../node_modules/mcp-remote/dist/proxy.js");
const OPTIONS = [
  "--transport",
  "http-only",
  "--allow-http",
  "--silent",
  "--header",
  `Authorization: ${HEADERS.authorization}`,
];
const CALLS = 2000;

export default async function* () {
  const server = await spawnServer({ MCP_AUTH_TOKEN: TOKEN }, await bundle("ours"));
  yield {
    title: "The proxy beside mcp-remote",
    note: "Both bridge to our server with a trivial handler, whose own time is in every figure. mcp-remote's log is off.",
    rows: await compare(server.url).finally(server.kill),
  };
}

async function compare(url) {
  const home = mkdtempSync(join(tmpdir(), "home-"));
  const bridges = {
    ours: () => connectProxy(url, home),
    peer: () => connectStdio([MCP_REMOTE, url, ...OPTIONS], home),
  };
  const starting = (connect) => async () => {
    const start = performance.now();
    const bridge = await connect();
    const took = performance.now() - start;
    await bridge.close();
    return took;
  };
  const start = await race(mapValues(bridges, starting), { rounds: 11 });
  const faster = start.peer / start.ours;
  const rows = [
    {
      ...rowOf("From the spawn to the first listing", start, ms),
      goals: [atLeast(faster, 3, (it) => `${times(it)} as fast`)],
      Ratio: `${times(faster)} as fast`,
    },
  ];

  const open = { ours: await bridges.ours(), peer: await bridges.peer() };
  try {
    for (const command of [textOf(2), textOf(400)]) {
      const calling = (tools) => () => timed(() => tools.exec("acme/shop#fix", command), { body: command });
      const took = await race(mapValues({ ...open, direct: connectHttp(url) }, calling), {
        rounds: CALLS,
        budgetMs: 4000,
      });
      rows.push({ ...rowOf(`A call, ${bytes(command.length)} each way`, took, ms), "No bridge": ms(took.direct) });
    }
    rows.push(
      rowOf(
        "Peak memory after those calls",
        mapValues(open, ({ pid }) => memoryOf(pid).peak),
        bytes,
      ),
    );
  } finally {
    await Promise.all([open.ours.close(), open.peer.close()]);
  }
  return rows;
}

function rowOf(name, { ours, peer }, show) {
  const ratio = ours / peer;
  return {
    name,
    Ours: show(ours),
    "mcp-remote": show(peer),
    "No bridge": "",
    Ratio: times(ratio),
    goals: [atMost(ratio, 0.5, times)],
  };
}
