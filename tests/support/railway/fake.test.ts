import { existsSync, readFileSync } from "node:fs";
import { Sandbox } from "railway";
import { expect, onTestFinished, test } from "vitest";
import { createFakeRailway } from "./fake.ts";

const soon = (read) => expect.poll(read, { timeout: 20_000, interval: 10 });

/** A fake, and a sandbox in it as the bare SDK sees it. */
async function setUp({ transport = "listen", ...options } = {}, creation = {}) {
  const fake = createFakeRailway(options);
  onTestFinished(fake.close);
  const env = await fake[transport]();
  const sandbox = await Sandbox.create({
    token: env.RAILWAY_TOKEN,
    authType: "project-token",
    environmentId: env.RAILWAY_ENVIRONMENT_ID,
    endpoint: env.RAILWAY_GRAPHQL_ENDPOINT,
    tcpProxyWsEndpoint: env.RAILWAY_TCP_PROXY_WS_ENDPOINT,
    ...creation,
  });
  return { fake, sandbox };
}

test.each(["intercept", "listen"])("the SDK runs commands and moves files through %s", async (transport) => {
  const { fake, sandbox } = await setUp({ transport });
  const text = "line\n".repeat(100_000);
  await sandbox.files.write("/root/new/file", text);
  expect((await sandbox.files.read("/root/new/file")) === text).toBe(true);
  await expect(sandbox.files.read("/root/missing")).rejects.toThrow("no such file");
  const result = await sandbox.exec("wc -l </root/new/file; echo oops >&2; exit 4");
  expect(result).toMatchObject({ stdout: "100000\n", stderr: "oops\n", exitCode: 4 });
  expect(readFileSync(`${fake.folder(sandbox.id)}/root/new/file`, "utf8") === text).toBe(true);
  await expect(sandbox.exec(`: ${"x".repeat(33_000)}`)).rejects.toThrow("1009");
});

test("a sandbox has this Node, its variables, read-only tools, and nothing of the test's or another's", async () => {
  const { fake, sandbox } = await setUp({}, { env: { GIVEN: "yes" } });
  await fake.run((await fake.addSandbox()).id, "touch /root/other /tmp/other");
  const { stdout } = await sandbox.exec(
    "node -v; env | cut -d= -f1 | sort | xargs; ls /root /tmp; test -w /usr; echo $?",
  );
  expect(stdout).toBe(`${process.version}\nGIVEN PATH PWD SHLVL _\n/root:\n\n/tmp:\n1\n`);
});

test("a dropped ephemeral exec kills its group but not a setsid child, and close ends everything", async () => {
  const { fake, sandbox } = await setUp();
  const { id } = sandbox;
  const held = async (lock) => (await fake.run(id, `flock -n /tmp/${lock} true`)).exitCode === 1;
  const exec = sandbox.exec("setsid flock /tmp/apart sleep 600 & flock /tmp/group sleep 600 & wait", {
    ephemeral: true,
  });
  await soon(async () => (await held("apart")) && (await held("group"))).toBe(true);
  fake.dropSockets(id);
  await expect(exec).rejects.toThrow("1006");
  await soon(() => held("group")).toBe(false);
  expect(await held("apart")).toBe(true);

  const folder = fake.folder(id);
  const sleeping = fake.run(id, "touch up; sleep 600");
  await soon(() => existsSync(`${folder}/root/up`)).toBe(true);
  await fake.close();
  expect([(await sleeping).exitCode, existsSync(folder)]).toEqual([-1, false]);
});

test("a fork copies the disk, and no variables or processes", async () => {
  const { fake, sandbox } = await setUp({}, { env: { GIVEN: "yes" } });
  await fake.run(sandbox.id, "echo a >a; echo b >/tmp/b; setsid flock /tmp/lock sleep 600 &>/dev/null &");
  const fork = await sandbox.fork();
  expect((await fake.run(fork.id, 'cat a /tmp/b; flock -n /tmp/lock echo "[$GIVEN]"')).stdout).toBe("a\nb\n[]\n");
});

test("heartbeats keep a sandbox, and an open exec does not", async () => {
  const { fake, sandbox } = await setUp({ plan: "free", minuteMs: 300 });
  const folder = fake.folder(sandbox.id);
  const exec = sandbox.exec("sleep 600");
  for (const end = Date.now() + 1800; Date.now() < end; await new Promise((done) => setTimeout(done, 100))) {
    expect((await sandbox.heartbeat()).status).toBe("RUNNING");
  }
  await expect(exec).rejects.toThrow("session ended");
  await soon(() => existsSync(folder)).toBe(false);
  expect(fake.sandboxes()).toEqual([]);
});

test("output can come with profile noise, garbage and CRLF", async () => {
  const { fake, sandbox } = await setUp({ crlf: true, profile: "echo Welcome" });
  let text = "";
  const exec = sandbox.exec("cat", { stdin: true, onStdout: (more) => (text += more) });
  await soon(() => text).toBe("Welcome\r\n");
  fake.injectOutput("garbage");
  await exec.stdin.write("é\n");
  await exec.stdin.end();
  expect((await exec).stdout).toBe("Welcome\r\ngarbageé\r\n");
});

test("a small /root fills up, and can still be forked", async () => {
  const { fake, sandbox } = await setUp({ diskBytes: 1 << 20 });
  const { stderr } = await fake.run(sandbox.id, "echo kept >note; head -c 2000000 /dev/zero >big; rm big");
  expect(stderr).toContain("No space left");
  expect((await fake.run((await sandbox.fork()).id, "cat note")).stdout).toBe("kept\n");
});

test("latency is paid by the token, the handshake, the hello and the command", async () => {
  const { sandbox } = await setUp({ latencyMs: 50 });
  const start = performance.now();
  await sandbox.exec("true");
  expect(performance.now() - start).toBeGreaterThanOrEqual(200);
});

test("while it intercepts, other servers on loopback can be reached", async () => {
  await setUp({ transport: "intercept" });
  const other = createFakeRailway();
  onTestFinished(other.close);
  const { RAILWAY_GRAPHQL_ENDPOINT } = await other.listen();
  await fetch(RAILWAY_GRAPHQL_ENDPOINT, { method: "POST", body: '{"query":"{ apiToken }"}' });
  expect(other.requests).toEqual(["apiToken"]);
});
