import { Sandbox } from "railway";
import { cycle, lineOf, textOf } from "./support/inputs.ts";
import { check, mapValues, race, timed } from "./support/measure.ts";
import { createWithSdk, LATENCY_MS, nameOf, smallCall, withStage } from "./support/stage.ts";
import { atLeast, atMost, count, ms, times } from "./support/table.ts";

const CALLS = 500;
/** What a new WebSocket costs before its upgrade. TCP and TLS 1.3 take a round trip each. */
const SOCKETS = { "with handshakes": 2 * LATENCY_MS, "free handshakes": 0 };
const path = "/root/file.js";
const content = textOf(100);

export default async function* () {
  yield {
    title: `Beside Railway's SDK, ${nameOf("railway")}`,
    note:
      "The SDK is called as a server with no channel would: for each operation it connects, then acts, on a new " +
      "WebSocket. The simulation opens one for the cost of its upgrade alone, so the first rows add the two round " +
      "trips of TCP and TLS that a real one takes, and the target is for those.",
    rows: await withStage("railway", perOperation),
  };
  yield {
    title: "Requests to Railway's API",
    note: "One run, from the start of the server: a cold prepare, then commands, reads, writes and searches in turn.",
    rows: await withStage("railway", requests),
  };
}

async function perOperation({ http, env, railway }) {
  const { sandbox } = await http.call("sandbox_create");
  const { sandbox: theirs, options } = await createWithSdk(env);
  const connect = () => Sandbox.connect(theirs.id, options);
  const read = async () => ({ body: await (await connect()).files.read(path) });
  await Promise.all([http.write(sandbox, path, content), theirs.files.write(path, content)]);
  const swaps = () => cycle([lineOf(50), lineOf(-50)], [lineOf(-50), lineOf(50)]);
  const [ourSwap, theirSwap] = [swaps(), swaps()];

  const operations = {
    "Run a command": {
      least: 5,
      ours: () => timed(() => http.exec(sandbox, "echo hello"), { exitCode: "0", body: "hello\n" }),
      sdk: () => timed(async () => (await connect()).exec("echo hello"), { exitCode: 0, stdout: "hello\n" }),
    },
    "Read a file": {
      least: 5,
      ours: () => timed(() => http.call("sandbox_read_file", { sandbox, path }), { body: content }),
      sdk: () => timed(read, { body: content }),
    },
    "Edit a file (read, then write)": {
      least: 10,
      ours() {
        const [oldText, newText] = ourSwap();
        const edit = () => http.call("sandbox_edit_file", { sandbox, path, edits: [{ oldText, newText }] });
        return timed(edit, { replacements: "1" });
      },
      sdk() {
        const [oldText, newText] = theirSwap();
        const edit = async () => {
          const { body } = await read();
          await (await connect()).files.write(path, body.replace(oldText, newText));
          return { replaced: body.includes(oldText) };
        };
        return timed(edit, { replaced: true });
      },
    },
  };

  const counted = (run) => async () => {
    railway.requests.splice(0);
    return { time: await run(), requests: railway.requests.length };
  };
  const rows = [];
  for (const [sockets, delayMs] of Object.entries(SOCKETS)) {
    const endDelay = railway.fail("socket", { delayMs, times: Infinity });
    for (const [name, { least, ...sides }] of Object.entries(operations)) {
      const { ours, sdk } = await race(mapValues(sides, counted), { rounds: 11 });
      rows.push({
        name: `${name}, ${sockets}`,
        Ours: ms(ours.time),
        SDK: ms(sdk.time),
        "API requests, ours and SDK": `${ours.requests} and ${sdk.requests}`,
        Faster: times(sdk.time / ours.time),
        goals: delayMs > 0 ? [atLeast(sdk.time / ours.time, least, times)] : [],
      });
    }
    endDelay();
  }
  return rows;
}

async function requests({ http, github, railway }) {
  github.addRepository("acme/shop", { fixture: "node-shop", private: true });
  const { sandbox } = await http.prepare("acme/shop", "work");
  const next = cycle(
    async () => check(await http.exec(sandbox, "echo hello"), { body: "hello\n" }),
    await smallCall(http, sandbox),
    async () => check(await http.write(sandbox, "new.js", content), { bytes: String(content.length) }),
    async () => check(await http.call("sandbox_search", { sandbox, pattern: "value50 " }), { lines: "1" }),
  );
  for (let made = 0; made < CALLS; made++) await next()();
  const spent = railway.requests.length;
  const kinds = Object.entries(Object.groupBy(railway.requests, (operation) => operation));
  const Which = kinds.map(([operation, all]) => `${all.length} ${operation}`).join(", ");
  return [
    { name: `A cold prepare and ${CALLS} calls`, Requests: count(spent), Which, goals: [atMost(spent, 15, count)] },
  ];
}
