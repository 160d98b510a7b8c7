import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { seeded } from "../support/random.ts";
import { KILL_RUNNERS, startWorld } from "../support/world.ts";
import { createChat, createLedger, FILES, REPOSITORY } from "./faults/chat.ts";

const FAULTS = Number(process.env.FAULTS ?? 30);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const ACTIONS = "edit edit add job job commit wreck wreck undo merge finish finish revisit".split(" ");
/** Kills, by their pids, the programs that the sandbox's runners have started for themselves. */
const KILL_HELPERS = `for p in $(grep -lsz ^SANDBOX_RUNNER= /proc/[0-9]*/environ); do kill -9 \${p//[^0-9]/}; done 2>/dev/null`;

test(`${FAULTS} faults among three chats lose nothing, run nothing twice and disturb nobody`, {
  timeout: 120_000 + FAULTS * 6000,
}, async () => {
  const random = seeded(SEED);
  const world = await startWorld("railway", { railway: { latencyMs: 4, plan: "pro" } });
  onTestFinished(world.close);
  const { railway, github } = world;
  const files = { ...Object.fromEntries(FILES.map((file) => [file, "END\n"])), ".gitignore": "node_modules\n" };
  github.addRepository(REPOSITORY, { private: true, files });
  const replicas = [await world.start(), await world.start()];
  const runs = createLedger();
  const tally = { rounds: 0, faults: 0, interrupted: 0, undos: 0, takeovers: 0 };
  const sandboxId = () => railway.sandboxes()[0].id;
  /** The fault of this round, which ends once everything is up again. */
  let fault;

  /** With no fault about, no call may fail: that would be one chat disturbing another. */
  async function call(tools, name, args) {
    const result = await tools.call(name, args).catch((error) => error);
    if (!(result instanceof Error)) return result;
    if (!fault) throw result;
    tally.interrupted++;
    await fault;
    return false;
  }

  const chats = [1, 2, 3].map((id) => {
    const own = seeded(SEED * 10 + id);
    const attempt = (name, args) => call(own.pick(replicas), name, args);
    async function insist(name, args, isGood = () => true) {
      for (const _ of [1, 2]) {
        const result = await attempt(name, args);
        if (result && isGood(result)) return result;
      }
      return own.pick(replicas).call(name, args);
    }
    return createChat(id, { random: own, github, attempt, insist, runs, tally });
  });

  const faults = {
    async server(index) {
      await replicas[index].kill();
      replicas[index] = await world.start();
    },
    runners: () => railway.run(sandboxId(), KILL_RUNNERS),
    git: () => railway.run(sandboxId(), KILL_HELPERS),
    everything: () => railway.run(sandboxId(), `${KILL_RUNNERS}; ${KILL_HELPERS}`),
    sockets: () => railway.dropSockets(),
  };

  /** The sandbox ends with its disk, after the checkpoints of a shutdown. */
  async function sleepAndWake() {
    await Promise.all(replicas.map((replica) => replica.kill("SIGTERM")));
    await railway.expire(sandboxId());
    replicas.splice(0, 2, await world.start(), await world.start());
  }

  const [{ sandbox }] = await Promise.all(chats.map((chat) => chat.start()));
  await replicas[0].exec(sandbox, "mkdir node_modules; touch node_modules/{1..50}.js ~/runs");
  while (tally.faults < FAULTS) {
    const round = ++tally.rounds;
    const kind = random.chance(0.8) && random.pick(Object.keys(faults));
    // An edit is over in milliseconds, and the last call of a finish comes most of a second later.
    const [after, replica] = [random.int(0, random.pick([30, 150, 700])), random.int(0, 1)];
    const plans = chats.map((chat) => ({ chat, action: random.pick(ACTIONS), delay: random.int(0, 40) }));
    fault = kind && sleep(after).then(() => faults[kind](replica));
    await Promise.all([
      fault,
      ...plans.map(({ chat, action, delay }) => sleep(delay).then(() => chat.act(action, round))),
    ]);
    if (fault) tally.faults++;
    await Promise.all(chats.map((chat) => chat.verify()));
    fault = undefined;

    if (round % 30 === 0) await sleepAndWake().then(() => Promise.all(chats.map((chat) => chat.verify())));
    expect(railway.sandboxes()).toHaveLength(1);
    const { stdout } = await railway.run(sandboxId(), "cat /root/runs");
    runs.check(stdout.split("\n").filter(Boolean), `jobs in round ${round}`, { settled: false });
  }
  await Promise.all(chats.map((chat) => chat.verifyAll()));
  console.info(`seed ${SEED}:`, tally);
  expect(Math.min(tally.interrupted, tally.undos, tally.takeovers)).toBeGreaterThan(0);
});
