import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { seeded } from "../support/random.ts";
import { KILL_RUNNERS, startWorld } from "../support/world.ts";

const FAULTS = Number(process.env.FAULTS ?? 40);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const REPOSITORY = "acme/shop";
const BRANCHES = ["a", "b", "c"];
const FILES = ["one.txt", "two.txt"];
const KILL_GIT = `for p in /proc/[0-9]*; do
  if [[ $(tr '\\0' ' ' <$p/cmdline) == *GIT_STEP* && $p != /proc/$$ && $(<$p/cmdline) != *cmdline* ]]; then kill -9 -- -\${p#/proc/}; fi
done 2>/dev/null`;

/**
 * What the user should have. Every change carries a name of its own. One that was acknowledged must be there exactly
 * once; one whose call failed may be there once or not at all, and whichever is seen first must then stay so.
 */
function createLedger() {
  const sure = [];
  let doubtful = [];
  return {
    record: (name, acknowledged) => (acknowledged ? sure : doubtful).push(name),
    check(found, label, { settled = true } = {}) {
      sure.push(...doubtful.filter((name) => found.includes(name)));
      doubtful = settled ? [] : doubtful.filter((name) => !found.includes(name));
      expect(found.toSorted(), label).toEqual(sure.toSorted());
    },
  };
}

test(`${FAULTS} faults lose nothing and run nothing twice`, { timeout: 60_000 + FAULTS * 3000 }, async () => {
  const random = seeded(SEED);
  const world = await startWorld("railway", { railway: { latencyMs: 4, plan: "hobby" } });
  onTestFinished(world.close);
  const { railway } = world;
  world.github.addRepository(REPOSITORY, {
    private: true,
    files: Object.fromEntries(FILES.map((file) => [file, "END\n"])),
  });
  const replicas = [await world.start(), await world.start()];
  const ledgers = Object.fromEntries(
    BRANCHES.map((name) => [name, { lines: createLedger(), commits: createLedger() }]),
  );
  const jobs = createLedger();
  const tally = { steps: 0, faults: 0, interrupted: 0 };
  let branch = "a";
  let { sandbox, sandboxId } = await replicas[0].prepare(REPOSITORY, branch);

  const tryCall = (replica, name, args) =>
    replica.attempt(name, args).then(
      (result) => !result.isError && result.status !== "pending" && result,
      () => false,
    );

  const actions = {
    async edit(replica, name) {
      const edits = [{ oldText: "END\n", newText: `${name}\nEND\n` }];
      const done = await tryCall(replica, "sandbox_edit_file", { sandbox, path: random.pick(FILES), edits });
      ledgers[branch].lines.record(name, done);
      return done;
    },
    async add(replica, name) {
      const done = await tryCall(replica, "sandbox_write_file", { sandbox, path: `${name}.txt`, content: `${name}\n` });
      ledgers[branch].lines.record(name, done);
      return done;
    },
    async commit(replica, name) {
      const done = await tryCall(replica, "repository_commit", { sandbox, message: name });
      ledgers[branch].commits.record(name, done);
      return done;
    },
    async job(replica, name) {
      const done = await tryCall(replica, "sandbox_exec", {
        sandbox,
        command: `echo ${name} >>~/runs; sleep 0.03; exit 4`,
        cwd: "/",
      });
      if (done && done.status !== "lost") expect(done).toMatchObject({ status: "exited", exitCode: "4" });
      jobs.record(name, done && done.status === "exited");
      return done;
    },
    switch(replica) {
      branch = random.pick(BRANCHES);
      sandbox = `${REPOSITORY}#${branch}`;
      return tryCall(replica, "repository_prepare", { repository: REPOSITORY, branch });
    },
  };

  const faults = {
    async server(index) {
      await replicas[index].kill();
      replicas[index] = await world.start();
    },
    runners: () => railway.run(sandboxId, KILL_RUNNERS),
    everything: () => railway.run(sandboxId, `${KILL_RUNNERS}; ${KILL_GIT}`),
    sockets: () => railway.dropSockets(),
  };

  /** As a model would after an error: prepare again, then look. */
  async function verify(replica) {
    const prepared = await replica.prepare(REPOSITORY, branch).catch(() => replica.prepare(REPOSITORY, branch));
    expect(railway.sandboxes().map(({ id }) => id)).toEqual([prepared.sandboxId]);
    ({ sandbox, sandboxId } = prepared);
    const { body } = await replica.exec(
      sandbox,
      "cat *.txt; echo --; git log --format=%s origin/main..; echo --; cat ~/runs 2>&-; echo",
    );
    const [lines, commits, runs] = body.split("--").map((part) => part.match(/^n\d+$/gm) ?? []);
    ledgers[branch].lines.check(lines, `lines on ${branch} at step ${tally.steps}`);
    ledgers[branch].commits.check(commits, `commits on ${branch} at step ${tally.steps}`);
    jobs.check(runs, `jobs at step ${tally.steps}`, { settled: false });
  }

  /** The sandbox ends with its disk, after the checkpoints of a shutdown. */
  async function sleepAndWake() {
    await Promise.all(replicas.map((replica) => replica.kill("SIGTERM")));
    await railway.expire(sandboxId);
    replicas.splice(0, 2, await world.start(), await world.start());
  }

  while (tally.faults < FAULTS) {
    const name = `n${++tally.steps}`;
    const index = random.int(0, 1);
    const action = random.pick(["edit", "edit", "add", "commit", "job", "job", "switch", "switch"]);
    const fault = random.chance(0.6) && random.pick(Object.keys(faults));
    // Killing inside the sandbox takes a moment to begin, so there the action waits instead.
    const [faultAfter, actionAfter] = ["server", "sockets"].includes(fault)
      ? [random.int(0, action === "switch" ? 90 : 15), 0]
      : [random.int(0, 30), random.int(0, 40)];
    const replica = replicas[index];
    const [done] = await Promise.all([
      sleep(actionAfter).then(() => actions[action](replica, name)),
      fault && sleep(faultAfter).then(() => faults[fault](index)),
    ]);
    if (fault) tally.faults++;
    if (fault && !done) tally.interrupted++;
    if (!fault && action !== "commit") expect(done, `${action} at step ${tally.steps}`).toBeTruthy();
    await verify(random.pick(replicas));
    if (tally.steps % 30 === 0) await sleepAndWake().then(() => Promise.all(replicas.map(verify)));
  }
  for (branch of BRANCHES) await verify(replicas[0]);
  expect(tally.interrupted).toBeGreaterThan(0);
  console.info(`seed ${SEED}:`, tally);
});
