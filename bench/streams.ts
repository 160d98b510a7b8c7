import { BACKENDS } from "../tests/support/world.ts";
import { LINE_BYTES, textOf } from "./support/inputs.ts";
import { beside, inSandbox, median, memoryOf, quantile, race, timed } from "./support/measure.ts";
import { nameOf, smallCall, withStage } from "./support/stage.ts";
import { atMost, bytes, ms, times } from "./support/table.ts";

const OUTPUT_BYTES = 1e9;
const WRITE_BYTES = 5e6;

export default async function* () {
  const floods = [];
  const writes = [];
  for (const backend of BACKENDS) {
    await withStage(backend, async (stage) => {
      const { sandbox } = await stage.http.call("sandbox_create");
      floods.push({ name: nameOf(backend), ...(await flood(stage, sandbox)) });
      writes.push({ name: nameOf(backend), ...(await smallBesideLarge(stage, sandbox)) });
    });
  }
  yield {
    title: "A command with 1 GB of output",
    note: "One run. The floor sends the output to a file. Growth is the server's peak memory less what it held before.",
    rows: floods,
  };
  yield {
    title: "Small reads beside a 5 MB write",
    note: "Reads follow one another in the same sandbox for as long as the write takes. Held up, one would last as long.",
    rows: writes,
  };
}

async function flood({ http, server }, sandbox) {
  const command = `yes 'a line of a very long log' | head -c ${OUTPUT_BYTES}`;
  const floor = await inSandbox(http, sandbox, command, /very long log/);
  const before = memoryOf(server.pid).now;
  const expected = { exitCode: "0", cursor: String(OUTPUT_BYTES), body: /very long log/ };
  const took = await timed(() => http.exec(sandbox, command, { waitSeconds: 40 }), expected);
  const growth = memoryOf(server.pid).peak - before;
  return {
    Ours: ms(took),
    Floor: ms(floor),
    Ratio: times(took / floor),
    Growth: bytes(growth),
    goals: [atMost(growth, 40e6, bytes)],
  };
}

async function smallBesideLarge({ http }, sandbox) {
  const small = await smallCall(http, sandbox);
  const content = textOf(WRITE_BYTES / LINE_BYTES);
  const write = () => timed(() => http.write(sandbox, "large.js", content), { bytes: String(WRITE_BYTES) });
  const busy = async () => {
    const { elapsed, probes } = await beside(write, small);
    return { write: elapsed, usual: median(probes), worst: quantile(probes, 1) };
  };
  const { alone, during } = await race({ alone: small, during: busy }, { budgetMs: 2000 });
  return {
    Write: ms(during.write),
    "Read alone": ms(alone),
    "Read beside it": ms(during.usual),
    "Slowest read": ms(during.worst),
    "Slowest to write": times(during.worst / during.write),
    goals: [atMost(during.worst / during.write, 0.5, times)],
  };
}
