import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { FIND_FORMAT, parseListing, planCatchUp } from "../../../src/sandbox/local/changes.ts";
import { findProgram } from "../../../src/sandbox/local/host.ts";
import { seeded } from "../../support/random.ts";
import {
  EVENTUALLY,
  FRESH,
  pathWithCopyHooks,
  processesWhere,
  put,
  setUp,
  shell,
  startServer,
  stoppedOf,
  temporaryFolder,
} from "./support.ts";

const inBackground = (command) => `{ ${command}; } &>/dev/null </dev/null &`;

/** Holds every copy at one of its stages, until the test lets it go on. */
function holdAt(stage) {
  const gate = temporaryFolder();
  const path = pathWithCopyHooks({
    [stage]: `touch ${gate}/reached; while [ -e ${gate}/reached ]; do sleep 0.02; done`,
  });
  return {
    path,
    reached: () => expect.poll(() => existsSync(join(gate, "reached")), EVENTUALLY).toBe(true),
    release: () => execFileSync("rm", [join(gate, "reached")]),
  };
}

async function inCopy(backend, source, command) {
  const { id } = await backend.create({ ...FRESH, source });
  return shell(backend, id, command).finally(() => backend.destroy(id));
}

test("checkpoints and forks taken during a loop of commits hold a sound repository", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const commit = "git add -A && git -c user.name=a -c user.email=a@a.invalid -c gc.auto=0 commit -qm more";
  const loop = `until [ -e ../stop ]; do echo $((++n)) >file$((n % 50)) && ${commit} || touch ../failed; done`;
  await shell(
    backend,
    id,
    `git init -q shop; cd shop; mkdir {1..300}; touch {1..300}/a; ${commit}; ${inBackground(loop)}`,
  );
  const check = "cd shop; git fsck --full --no-dangling && git rev-list --count HEAD";
  const counts = [];
  for (let round = 0; round < 4; round++) {
    await backend.checkpoint(id, "saved");
    counts.push(await inCopy(backend, { checkpoint: "saved" }, check), await inCopy(backend, { forkOf: id }, check));
  }
  expect(counts.filter((count) => !/^\d+$/.test(count))).toEqual([]);
  expect(Number(counts.at(-1))).toBeGreaterThan(Number(counts[0]));
  expect(await shell(backend, id, "touch stop; ls")).toBe("shop\nstop");
});

test("a copy is of one instant, across /root and /tmp and with writers that keep forking", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const step = "echo $1 >>/root/first; echo $1 >>/tmp/second; setsid bash step $(($1 + 1)) &";
  await shell(backend, id, `echo '${step}' >step; bash step 0 &>/dev/null`);
  for (let round = 0; round < 4; round++) {
    const lead = await inCopy(backend, { forkOf: id }, "echo $(($(wc -l <first) - $(wc -l </tmp/second)))");
    expect(["0", "1"]).toContain(lead);
  }
});

test("whatever changes after the first pass is in the copy", async () => {
  const hold = holdAt("copied");
  const { backend } = await setUp({ path: hold.path });
  const { id } = await backend.create(FRESH);
  await shell(
    backend,
    id,
    `mkdir -p one two gone/deep to-file to-link fixed linked; echo 1 >one/a; echo 2 >two/a; touch -r one/a two/a
    echo old | tee same-size to-folder gone/deep/a to-link/a fixed/a mode linked/a kept $'./-odd \\n\\\\n\\xff' >/dev/null
    ln linked/a hard; chmod 500 fixed; ln -s kept link`,
  );
  // Files this new are all copied again, which would hide a change that was missed.
  await setTimeout(2100);
  const fork = backend.create({ ...FRESH, source: { forkOf: id } });
  await hold.reached();
  const describe = "find /root /tmp -printf '%p %y %m %n %T@ %l\\n' | sort; grep -r '' . | sort; du -k /tmp/sparse";
  const changed = await shell(
    backend,
    id,
    `set -e; mv one three; mv two one; mv three two; mv linked moved; rm -r gone to-file to-link to-folder
    echo new | tee same-size to-file fixed/a ./-odd* >/dev/null; touch -r kept same-size; mkdir to-folder; chmod 600 mode
    ln -s /tmp to-link; ln -sf /usr link; mkfifo /tmp/fifo; truncate -s 8M /tmp/sparse; ${describe}`,
  );
  hold.release();
  expect(changed).toContain("./same-size:new");
  expect(await shell(backend, (await fork).id, describe)).toBe(changed);
});

test.runIf(findProgram("python3", "/usr/bin"))("so is what a database writes through memory", async () => {
  const hold = holdAt("copied");
  const { backend } = await setUp({ path: hold.path });
  const { id } = await backend.create(FRESH);
  const writer = `import mmap, sys; file = open("data", "r+b"); data = mmap.mmap(file.fileno(), 0); data[:3] = b"old"
open("/run/ready", "w").close(); open("/run/go").read(); data[:3] = b"new"`;
  await shell(
    backend,
    id,
    `echo ... >data; mkfifo /run/{ready,go}; ${inBackground(`/usr/bin/python3 -c '${writer}'`)} cat /run/ready`,
  );
  await setTimeout(2100);
  const fork = backend.create({ ...FRESH, source: { forkOf: id } });
  await hold.reached();
  await shell(backend, id, "echo >/run/go; until grep -q new data; do sleep 0.02; done");
  hold.release();
  expect(await shell(backend, (await fork).id, "cat data")).toBe("new");
});

test("a shell with job control does not notice the pause, and a process that was stopped stays so", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  await shell(
    backend,
    id,
    `${inBackground("bash -c 'set -m; sleep 600; touch noticed'")} ${inBackground("sh -c 'sleep 0.2; kill -STOP $$'")}`,
  );
  await expect.poll(() => stoppedOf(id), EVENTUALLY).toHaveLength(1);
  const stopped = stoppedOf(id);
  await Promise.all([1, 2, 3, 4].map((name) => backend.checkpoint(id, `round ${name}`)));
  expect([stoppedOf(id), await shell(backend, id, "ls")]).toEqual([stopped, ""]);
});

async function freezeInAnotherServer() {
  const { backend, dataDir } = await setUp();
  const { id } = await backend.create(FRESH);
  await shell(backend, id, `touch new; ${inBackground("sleep 600")}`);
  const hold = holdAt("frozen");
  const server = await startServer({ dataDir, path: hold.path }, `await backend.checkpoint("${id}", "saved")`, {
    under: ["setsid"],
  });
  await hold.reached();
  expect(stoppedOf(id)).not.toEqual([]);
  return { backend, id, killServer: () => process.kill(-server.pid, "SIGKILL") };
}

test("a server that is killed during a copy leaves the sandbox running, with no server's help", async () => {
  const { backend, id, killServer } = await freezeInAnotherServer();
  killServer();
  await expect.poll(() => stoppedOf(id), EVENTUALLY).toEqual([]);
  expect(await backend.checkpoints()).toEqual([]);
});

test("if its thawer is killed with it, the next call wakes the sandbox", async () => {
  const { backend, id, killServer } = await freezeInAnotherServer();
  const isThawer = (path) =>
    readlinkSync(`${path}/cwd`).includes(id) && readFileSync(`${path}/cmdline`, "utf8").includes("sandbox-thaw");
  process.kill(Number(processesWhere(isThawer)[0]), "SIGKILL");
  killServer();
  expect(await shell(backend, id, "ls")).toBe("new");
  expect(stoppedOf(id)).toEqual([]);
});

test("a sandbox can be destroyed while it is frozen", async () => {
  const { backend, id } = await freezeInAnotherServer();
  await backend.destroy(id);
  expect(stoppedOf(id)).toEqual([]);
});

test("a listing gives back every name, and a disk that has not changed needs no catching up", () => {
  const random = seeded(3);
  const folder = temporaryFolder();
  const names = new Set(random.list(200, 200, () => random.text(1, 6, [" ", "\n", "\\", "%p", "-", "é", "d", "1"])));
  for (const name of names) put(join(folder, name), "");
  const now = parseListing(execFileSync("find", [".", "-printf", FIND_FORMAT], { cwd: folder, encoding: "utf8" }));
  expect(new Set(now.keys())).toEqual(new Set([".", ...[...names].map((name) => `./${name}`)]));
  const plan = (recent) => planCatchUp({ before: now, copy: now, now, recent, mapped: new Set() });
  expect(plan(Number.POSITIVE_INFINITY)).toEqual({ remove: [], recopy: [] });
  expect(plan(0).recopy).toEqual([...now.keys()]);
});
