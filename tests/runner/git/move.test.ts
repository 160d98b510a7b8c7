import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { seeded } from "../../support/random.ts";
import { makeWorld } from "./world.ts";

const ROUNDS = Number(process.env.KILL_ROUNDS ?? 24);
const PATHS = ["a", "b", "d", "d/x", "d/y", "e/f/g", "e"];

const isUnfinished = (w) => statSync(join(w.state, "journal"), { throwIfNoEntry: false })?.size > 0;

/** Kills the next switch and its children, `delay` ms after it starts or after it writes its journal. */
async function killedPrepare(w, branch, { delay, afterJournal }) {
  w.onSwitch = async (child) => {
    const alive = () => child.exitCode === null;
    while (afterJournal && alive() && !isUnfinished(w)) await sleep(1);
    await sleep(delay);
    if (alive()) process.kill(-child.pid, "SIGKILL");
  };
  await w.prepare(branch).catch((error) => expect(error.message).toContain("exit code 137"));
  w.onSwitch = undefined;
}

function randomEdit(random) {
  const path = random.pick(PATHS);
  const clear = `p=${path}; while [[ $p == */* ]]; do p=\${p%/*}; [[ -d $p && ! -L $p ]] || rm -f $p; done
    rm -rf ${path}; mkdir -p $(dirname ${path})`;
  const write = `${clear}; printf '${random.int(0, 999)}\\r\\n' >${path}`;
  return random.pick([
    write,
    write,
    `${write}; chmod ${random.pick([600, 755, 700])} ${path}`,
    `${clear}; ln -s nowhere ${path}`,
    clear,
    "git add -A",
  ]);
}

test("switches that are killed at random resume, and every branch keeps its exact state", { timeout: 0 }, async () => {
  const random = seeded(7);
  const w = makeWorld({ a: "a\n", "d/x": "x\n", ".gitattributes": "* text=auto\n", ".gitignore": ".env\n" });
  w.publish("two", { a: null, "a/z": "z\n", b: "b\n", ".gitignore": "" });
  await w.prepare();
  w.write({ ".env": "secret" });
  const pictures = new Map([["main", w.picture()]]);
  let resumed = 0;
  for (let round = 0; round < ROUNDS; round++) {
    if (random.chance(0.8)) w.sh(random.list(1, 4, () => randomEdit(random)).join("\n"));
    pictures.set(w.branch(), w.picture());
    const branches = ["main", "two", "three"];
    const target = random.pick(branches.filter((name) => name !== w.branch()));
    for (let kills = random.int(1, 2); kills > 0; kills--) {
      await killedPrepare(w, target, { delay: random.int(0, 50), afterJournal: random.chance(0.6) });
    }
    if (isUnfinished(w)) resumed++;
    const next = random.pick(branches);
    await w.prepare(next);
    if (pictures.has(next)) expect(w.picture(), `round ${round}`).toBe(pictures.get(next));
    expect([w.read(".env"), w.status().includes(".env"), isUnfinished(w)]).toEqual(["secret", false, false]);
  }
  expect(resumed).toBeGreaterThan(0);
  expect(w.sh("git for-each-ref refs/rescue/displaced")).toBe("");
});

/** A filter that kills the switch while git is writing b.txt. */
function dieAtCheckout(w) {
  w.sh(
    `echo 'b.txt filter=die' >.git/info/attributes; git config filter.die.smudge 'rm .git/info/attributes; kill -9 0'`,
  );
}

test("an edit made after an interrupted switch is rescued, and the shelf is whole", async () => {
  const w = makeWorld();
  w.publish("B", { "a.txt": "B", "b.txt": "B" });
  await w.prepare("A");
  w.write({ "new.txt": "new" });
  const before = w.picture();
  dieAtCheckout(w);
  await expect(w.prepare("B")).rejects.toThrow("exit code 137");
  w.write({ "a.txt": "late" });
  const ref = /refs\/rescue\/interrupted\/[\w-]+/.exec(await w.prepare("A"))[0];
  expect([w.picture(), w.sh(`git show ${ref}:a.txt`)]).toEqual([before, "late"]);
});

test("an interrupted fast-forward is redone, keeping uncommitted work and rescuing nothing", async () => {
  const w = makeWorld();
  await w.prepare();
  w.write({ "mine.txt": "mine" });
  const tip = w.publish("main", { "a.txt": "2", "added.txt": "2", "b.txt": "2" });
  dieAtCheckout(w);
  await expect(w.prepare()).rejects.toThrow("exit code 137");
  expect(await w.prepare()).not.toContain("rescue");
  expect([w.sh("git rev-parse HEAD"), w.status(), w.read("mine.txt")]).toEqual([tip, "?? mine.txt", "mine"]);
});

test("a switch that git cannot finish says how to go on, and finishes once the cause is fixed", async () => {
  const w = makeWorld();
  w.publish("B", { "b.txt": "B" });
  await w.prepare("A");
  w.sh(`echo 'b.txt filter=bad' >.git/info/attributes
    git config filter.bad.clean cat; git config filter.bad.smudge false; git config filter.bad.required true`);
  await expect(w.prepare("B")).rejects.toThrow(/smudge filter bad failed.*use the sandbox's id/s);
  w.sh("rm .git/info/attributes");
  await w.prepare("B");
  expect([w.read("b.txt"), w.status()]).toEqual(["B", ""]);
});

test("a journal and a shelf in the documented format are opened, and a newer journal is left alone", async () => {
  const w = makeWorld();
  await w.prepare();
  const [tip, shelf] = w
    .sh(`git branch old; git rev-parse HEAD; staged=$(git commit-tree -m s -p HEAD HEAD^{tree})
      echo key >key; git add key; tree=$(git write-tree); git rm -qf key
      git commit-tree -m Uncommitted -m 'mode 8180 key' -p $staged $tree`)
    .split("\n");
  const journal = join(w.state, "journal");
  writeFileSync(journal, "2 something else\n");
  await expect(w.prepare()).rejects.toThrow("newer release");
  writeFileSync(journal, `1 old ${tip} ${shelf} ${tip} -\n`);
  await w.prepare();
  expect([w.branch(), w.sh("stat -c %a key; cat key"), existsSync(journal)]).toEqual(["old", "600\nkey", false]);
});
