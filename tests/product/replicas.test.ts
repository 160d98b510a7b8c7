import { afterEach, expect, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { BACKENDS, startWorld, until } from "../support/world.ts";

let world;
afterEach(() => world.close());

test.each(BACKENDS)("replicas that race on the %s backend agree on one sandbox", async (backend) => {
  world = await startWorld(backend, { railway: { bootMs: 200, latencyMs: 10 } });
  world.github.addRepository("acme/shop", { private: true });
  const replicas = await Promise.all([world.start(), world.start(), world.start()]);
  const spellings = ["acme/shop", "ACME/Shop.git", `${world.github.serverUrl}/acme/shop/`];
  const results = await Promise.all(
    replicas.flatMap((replica) => spellings.map((name) => replica.prepare(name, "work"))),
  );
  expect(new Set(results.map(({ sandboxId }) => sandboxId)).size).toBe(1);
  expect((await replicas[0].call("sandbox_list")).sandboxes).toBe("1");
});

test("concurrent prepares in one server create once", async () => {
  world = await embedWorld();
  const server = await world.start();
  await Promise.all(["a", "b", "c"].map((branch) => server.prepare("acme/shop", branch)));
  expect(world.count("sandboxCreate")).toBe(1);
});

test("replicas that both restore a sleeping sandbox end up in the same one", async () => {
  world = await embedWorld({ plan: "hobby", latencyMs: 10 });
  const replicas = [await world.start(), await world.start()];
  const { sandbox, sandboxId } = await replicas[0].prepare("acme/shop", "work");
  await replicas[0].product.save();
  await world.railway.expire(sandboxId);
  await until(() => world.railway.openSockets() === 0);
  await Promise.all(replicas.map((replica, index) => replica.exec(sandbox, `touch from-${index}`)));
  expect(world.railway.sandboxes()).toHaveLength(1);
  expect((await replicas[0].exec(sandbox, "echo from-*")).body).toBe("from-0 from-1\n");
});

test("a sandbox whose creator died before writing its marker is used, not twinned", async () => {
  world = await startWorld("railway");
  world.github.addRepository("acme/shop");
  const doomed = await world.start();
  world.railway.fail("sandboxCreate", { after: true, hang: true });
  doomed.prepare("acme/shop").catch(() => {});
  await until(() => world.railway.sandboxes().length === 1);
  await doomed.kill();
  const { sandboxId } = await (await world.start()).prepare("acme/shop");
  expect(world.railway.sandboxes().map(({ id }) => id)).toEqual([sandboxId]);
});

test("a stranger's sandbox is read once, and nothing is written in it", async () => {
  world = await embedWorld();
  world.github.addRepository("acme/other");
  const stranger = await world.railway.addSandbox({});
  const server = await world.start();
  await server.prepare("acme/shop");
  await server.prepare("acme/other");
  await server.call("sandbox_list");
  expect(world.count("generateShellToken")).toBe(3);
  expect((await world.railway.run(stranger.id, "ls -A /root")).stdout).toBe("");
});

test("a commit that is slow in one replica is joined, not repeated, in another", async () => {
  world = await embedWorld();
  const impatient = await world.start({}, { answerMs: 43_000, pendingMs: 300 });
  const other = await world.start();
  const { sandbox } = await other.prepare("acme/shop", "work");
  const content = "#!/bin/sh\necho ran >>/tmp/hook; sleep 1.5\n";
  await other.call("sandbox_write_file", { sandbox, path: ".git/hooks/pre-commit", content, executable: true });
  await other.write(sandbox, "draft", "x");
  const args = { sandbox, message: "Slow" };
  expect((await impatient.attempt("repository_commit", args)).status).toBe("pending");
  await until(async () => (await other.exec(sandbox, "test -e /tmp/hook")).exitCode === "0");
  impatient.crash();
  const { commit } = await other.call("repository_commit", args);
  expect((await other.exec(sandbox, "git rev-list origin/main..; cat /tmp/hook")).body).toBe(`${commit}\nran\n`);
});
