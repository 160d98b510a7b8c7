import { once } from "node:events";
import { closeSync, openSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { connect, ECHO, EVENTUALLY, FRESH, processesOf, setUp, shell, startServer } from "./support.ts";

const START_JOB = `(exec -a sandbox-job bash -c 'until [ -e /root/done ]; do sleep 0.1; done; :') &>/dev/null &`;
/** /run lasts as long as the sandbox's processes do, so this is the same until they end. */
const BOOT = "[ -e /run/boot ] || cat /proc/sys/kernel/random/uuid >/run/boot; cat /run/boot";
const ended = (id) => expect.poll(() => processesOf(id), EVENTUALLY).toEqual([]);

test("a job outlives a killed server; then the sandbox ends by itself, and starts again with its disk", async () => {
  const { backend, dataDir } = await setUp({ lingerSeconds: 0 });
  const program = `child_process.execSync(${JSON.stringify(`${BOOT} >first; ${START_JOB}`)}, { shell: "bash" }); console.log(); ${ECHO}`;
  const server = await startServer(
    { dataDir, lingerSeconds: 1 },
    `const { id } = await backend.create(FRESH);
    await backend.open(id, ${JSON.stringify(program)}, { onText: () => console.log(), onClose() {} });`,
  );
  await once(server.stdout, "data");
  server.kill("SIGKILL");
  const [{ id }] = await backend.list();
  await setTimeout(2500);
  const first = await shell(backend, id, "cat first");
  expect(await shell(backend, id, `${BOOT}; echo kept >/tmp/a; touch done`)).toBe(first);
  await ended(id);
  expect(await backend.list()).toMatchObject([{ id }]);
  expect(await shell(backend, id, BOOT)).not.toBe(first);
  expect(await shell(backend, id, "cat first /tmp/a")).toBe(`${first}\nkept`);
});

test("an attached server keeps a sandbox up, and leftover processes do only for a while", async () => {
  const { backend } = await setUp({ lingerSeconds: 0 });
  const { id } = await backend.create(FRESH);
  const stubborn = await connect(backend, id, "setInterval(() => {}, 1000)");
  const boot = await shell(backend, id, `sleep 600 &>/dev/null & ${BOOT}`);
  await setTimeout(1500);
  expect(await shell(backend, id, BOOT)).toBe(boot);
  stubborn.pipe.close();
  await ended(id);
});

test("an empty sandbox ends sooner than one with a background process", async () => {
  const { backend } = await setUp();
  const busy = await backend.create(FRESH);
  const boot = await shell(backend, busy.id, `sleep 600 &>/dev/null & ${BOOT}`);
  await setTimeout(1000);
  await ended((await backend.create(FRESH)).id);
  expect(await shell(backend, busy.id, BOOT)).toBe(boot);
});

test("a sandbox survives commands that kill every Node process, or everything", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const boot = await shell(backend, id, `${START_JOB} ${BOOT}`);
  const open = await connect(backend, id, ECHO);
  await shell(
    backend,
    id,
    `kill -9 $(for p in /proc/[0-9]*; do [ $p/exe -ef /host/bin/node ] && echo \${p#/proc/}; done)`,
  );
  expect(await open.closed).toMatchObject({ code: "dropped" });
  expect(await shell(backend, id, "grep -lzx 'sandbox-jo[b]' /proc/[0-9]*/cmdline")).toContain("cmdline");
  await shell(backend, id, "kill -INT 1; kill -TERM 1; kill -KILL 1 -1");
  expect(await shell(backend, id, BOOT)).toBe(boot);
});

test("a sandbox that locks itself out of /root can still be entered", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  await shell(backend, id, "chmod 0 /root");
  expect(await shell(backend, id, "pwd")).toBe("/root");
});

test("servers that race to start a sandbox all reach the same one", async () => {
  const { backend, dataDir } = await setUp({ lingerSeconds: 0 });
  const { id } = await backend.create(FRESH);
  await ended(id);
  const program = `console.log(fs.readlinkSync("/proc/self/ns/pid")); ${ECHO}`;
  const race = `await new Promise((go) => process.stdin.once("data", go, console.error()));
    for (const _ of [1, 2]) backend.open("${id}", ${JSON.stringify(program)}, { onText: console.log, onClose() {} });`;
  const servers = await Promise.all([1, 2, 3].map(() => startServer({ dataDir }, race)));
  await Promise.all(servers.map((server) => once(server.stderr, "data")));
  let heard = "";
  for (const server of servers) {
    server.stdout.on("data", (text) => (heard += text));
    server.stdin.write("go");
  }
  await expect.poll(() => heard.match(/pid:\S+/g), EVENTUALLY).toHaveLength(6);
  expect(new Set(heard.match(/pid:\S+/g)).size).toBe(1);
});

test("an open that meets the sandbox ending still gets in", async () => {
  const { backend } = await setUp({ lingerSeconds: 0 });
  const { id } = await backend.create(FRESH);
  for (let round = 0; round < 12; round++) {
    await setTimeout(round * 2);
    expect(await shell(backend, id, "echo in")).toBe("in");
  }
});

test("a destroy that races with opens leaves no process", async () => {
  const { backend } = await setUp({ lingerSeconds: 0 });
  for (const delay of [0, 5, 15, 30]) {
    const { id } = await backend.create(FRESH);
    await ended(id);
    const opens = [1, 2].map(() =>
      connect(backend, id, ECHO).then(
        ({ closed }) => closed,
        (error) => error,
      ),
    );
    await setTimeout(delay);
    await backend.destroy(id);
    expect(await Promise.all(opens)).toMatchObject([{ code: "gone" }, { code: "gone" }]);
    await ended(id);
  }
});

test("a killed supervisor takes its sandbox along, and the next open starts it again", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  await shell(backend, id, `echo kept >a; ${START_JOB}`);
  const leadsSession = (pid) => new RegExp(`^NSsid:\t${pid}$`, "m").test(readFileSync(`/proc/${pid}/status`, "utf8"));
  process.kill(Number(processesOf(id).find(leadsSession)), "SIGKILL");
  await ended(id);
  expect(await shell(backend, id, "cat a")).toBe("kept");
});

test("a sandbox whose folder is deleted by hand ends, job and all", async () => {
  const { backend, dataDir } = await setUp();
  const { id } = await backend.create(FRESH);
  await shell(backend, id, START_JOB);
  rmSync(join(dataDir, "sandboxes", id), { recursive: true });
  await ended(id);
});

test("a descriptor that the server inherited is not open inside", async () => {
  const { backend, dataDir } = await setUp();
  const descriptor = openSync(dataDir, "r");
  const inherited = [...Array(40).fill("ignore"), descriptor];
  await once(await startServer({ dataDir }, "await backend.create(FRESH)", { inherited }), "exit");
  closeSync(descriptor);
  const [id] = readdirSync(join(dataDir, "sandboxes"));
  expect(await shell(backend, id, "echo $(ls /proc/1/fd)")).toBe("0 1 2 3");
});
