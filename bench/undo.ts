import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { BACKENDS } from "../tests/support/world.ts";
import { buildWithoutUndo } from "./support/bundle.ts";
import { connectHttp } from "./support/clients.ts";
import { addTree, namer, pathOf } from "./support/inputs.ts";
import { check, median, timed } from "./support/measure.ts";
import { nameOf, withStage } from "./support/stage.ts";
import { atMost, bytes, count, ms } from "./support/table.ts";

const PAUSE_MS = 1000;
const ROUNDS = Number(process.env.UNDO_ROUNDS ?? 21);
const STEPS = 2000;
const QUOTA = 256 * 1024 * 1024;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

export default async function* () {
  const plain = await buildWithoutUndo();
  const rows = [];
  for (const backend of BACKENDS) rows.push(...(await withStage(backend, (stage) => overhead(backend, stage, plain))));
  const note =
    "Each server gets one call a second, which changes a file. The peer is the same build with undo left out of its " +
    `runner. The two take turns, ${ROUNDS} times.`;
  yield { title: "What undo adds to a call", note, rows };
  yield await withStage("local", quota);
}

async function overhead(backend, { github, http, start }, plain) {
  const without = connectHttp((await start({}, plain)).url);
  const text = namer("change");
  const rows = [];
  for (const size of [5000, 50_000]) {
    const contenders = [];
    for (const tools of [http, without]) {
      const { sandbox } = await tools.prepare(addTree(github, size, `-${contenders.length}`));
      await tools.write(sandbox, "notes.txt", "END\n");
      // Only the real runner gives a step, which shows that each is the one meant.
      contenders.push({ tools, sandbox, step: tools === http ? /^\d+$/ : /^$/ });
    }
    const calls = {
      Edit: ({ tools, sandbox, step }) => {
        const edits = [{ oldText: "END", newText: `${text()}\nEND` }];
        return timed(() => tools.call("sandbox_edit_file", { sandbox, path: "notes.txt", edits }), {
          replacements: "1",
          step,
        });
      },
      Command: ({ tools, sandbox, step }) =>
        timed(() => tools.exec(sandbox, `echo ${text()} >>${pathOf(0)}`), { exitCode: "0", step }),
    };
    for (const [name, call] of Object.entries(calls)) {
      const [ours, theirs] = await takeTurns(contenders, call);
      const added = ours / theirs - 1;
      const columns = { "With undo": ms(ours), Without: ms(theirs), Added: percent(added) };
      rows.push({
        name: `${name}, ${count(size)} files, ${nameOf(backend)}`,
        ...columns,
        goals: [atMost(added, 0.1, percent)],
      });
    }
  }
  return rows;
}

/** Resolves to each contender's median. Neither's call falls in the other's snapshot, which is over by then. */
async function takeTurns(contenders, call) {
  for (const contender of contenders) for (let round = 0; round < 10; round++) await call(contender);
  await sleep(PAUSE_MS);
  const samples = contenders.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, contender] of contenders.entries()) {
      samples[index].push(await call(contender));
      await sleep(PAUSE_MS / contenders.length);
    }
  }
  return samples.map(median);
}

async function quota({ github, http }) {
  const { sandbox, sandboxId } = await http.prepare(addTree(github, 5000));
  // Counting .git first leaves out the packs that the store shares with it. Files vanish while it is trimmed.
  const measure = `du -sk workspaces/*/*/.git .railway-sandbox-mcp/undo 2>/dev/null | tail -1 | cut -f1`;
  const sizeNow = async () => 1024 * Number((await http.exec(sandboxId, measure)).body);
  let [peak, written, last] = [0, 0, undefined];
  for (let step = 1; step <= STEPS; step++) {
    const size = step % 4 === 0 ? 3_000_000 : 200_000;
    written += size;
    if (step % 4 === 0) last = await http.exec(sandbox, `sha1sum data 2>&-; head -c ${size} /dev/urandom >data`);
    else await http.write(sandbox, pathOf(step % 20), randomBytes(size / 2).toString("hex"));
    if (step % 20 === 0) peak = Math.max(peak, await sizeNow());
  }
  check(last, { step: String(STEPS) });
  await http.call("repository_undo", { sandbox, step: STEPS });
  check(await http.exec(sandbox, "sha1sum data"), { body: last.body });
  const { steps } = await http.call("repository_undo", { sandbox });
  const columns = {
    Written: bytes(written),
    "Store at the end": bytes(await sizeNow()),
    "At most": bytes(peak),
    "Steps kept": steps,
  };
  const rows = [{ name: `${count(STEPS)} steps, 5,000 files`, ...columns, goals: [atMost(peak, QUOTA, bytes)] }];
  return {
    title: "Undo's store",
    note: "Writes and commands with no pause, on the local backend, measured every 20 steps.",
    rows,
  };
}
