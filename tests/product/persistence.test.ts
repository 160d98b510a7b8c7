import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { startWorld, until } from "../support/world.ts";

/** On the Free plan a sandbox then idles out after 4 s. */
const MINUTE = 800;
let world;
afterEach(() => world.close());

const asleep = () => until(() => world.railway.sandboxes().length === 0);

async function putToSleep(server) {
  await server.product.save();
  await world.railway.expire(world.railway.sandboxes()[0].id);
  await until(() => world.railway.openSockets() === 0);
}

test("a cold prepare and 500 calls spend at most 15 API requests, and the warm calls none", async () => {
  world = await embedWorld({ plan: "hobby", tokenKind: "account", bootMs: 3000 });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  const cold = world.railway.requests.length;
  for (let count = 0; count < 500; count++) {
    expect(
      count % 10 ? await server.read(sandbox, "README.md") : (await server.exec(sandbox, "cat README.md")).body,
    ).toContain("shop");
  }
  expect(cold).toBeLessThanOrEqual(15);
  expect(world.railway.requests).toHaveLength(cold);
});

test("a working hour on the Free plan stays under 80 requests, and the work outlasts the sandbox", {
  timeout: 120_000,
}, async () => {
  world = await embedWorld({ plan: "free", minuteMs: MINUTE });
  const server = await world.start();
  const started = Date.now();
  const { sandbox, sandboxId, idleTimeoutMinutes } = await server.prepare("acme/shop", "work");
  expect(idleTimeoutMinutes).toBe("5");
  for (let call = 1; call <= 300; call++) {
    await sleep(Math.max(0, started + (call * 60 * MINUTE) / 300 - Date.now()));
    await (call % 3 ? server.read(sandbox, "README.md") : server.write(sandbox, `notes/${call}`, "x"));
  }
  expect(world.railway.sandboxes().map(({ id }) => id)).toEqual([sandboxId]);
  await asleep();
  const result = await server.exec(sandbox, "ls notes | wc -l");
  expect(result).toMatchObject({
    body: "100\n",
    notice: expect.stringMatching(/restored from its checkpoint of \d+ s ago/),
  });
  expect(world.railway.requests.length).toBeLessThan(80);
  expect((await server.exec(sandbox, "git fetch")).text).toMatch(/^(?!.*notice).*exitCode: 0/s);
});

test("a running job keeps its sandbox awake and is checkpointed; a service does not, and the restore names it", async () => {
  world = await embedWorld({ plan: "free", minuteMs: MINUTE });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.exec(sandbox, "sleep 900 # dev server", { service: true, waitSeconds: 0 });
  const { jobId } = await server.exec(sandbox, `sleep ${(12 * MINUTE) / 1000}; echo built >out`, { waitSeconds: 0 });
  await sleep(10 * MINUTE);
  expect(world.count("sandboxCheckpointCreate")).toBeGreaterThan(3);
  await asleep();
  const job = await (await world.start()).call("sandbox_job_output", { sandbox, jobId });
  expect(job).toMatchObject({
    status: "exited",
    exitCode: "0",
    notice: expect.stringMatching(/\(service\): sleep 900/),
  });
  expect(await server.read(sandbox, "out")).toBe("built\n");
});

test("a sandbox that never idles out costs no heartbeat or checkpoint, and its idle channel closes", async () => {
  world = await embedWorld({ minuteMs: 100 });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  expect(world.railway.sandboxes()[0].idleTimeoutMinutes).toBe(0);
  await until(() => world.railway.openSockets() === 0);
  expect([world.count("sandboxHeartbeat"), world.count("sandboxCheckpointCreate")]).toEqual([0, 0]);
  expect(await server.read(sandbox, "draft")).toBe("kept");
  expect((await server.call("sandbox_list")).text).toMatch(/billing: .*acme\/shop, age .*never idles out/s);
});

test("a restore by a server that knows nothing takes the options from the old marker", async () => {
  world = await embedWorld();
  const allow = { ALLOW_PRIVATE_NETWORK: "1" };
  const first = await world.start(allow);
  const options = { idleTimeoutMinutes: 20, networkIsolation: "PRIVATE", cpu: 2, memoryGB: 4, ports: [3000, 8000] };
  const { sandbox, sandboxId, previewUrls } = await first.prepare("acme/shop", "work", options);
  expect(previewUrls.split(" ")).toHaveLength(2);
  expect(await first.refusal("repository_prepare", { repository: "acme/shop", cpu: 4 })).toContain("cpu: 2");
  await first.prepare("acme/shop", "work", options);
  const shape = ({ input }) => ({ ...input, template: undefined, variables: undefined });
  const created = shape(world.railway.sandboxes()[0]);
  await first.write(sandbox, "draft", "kept");
  await first.product.save();
  await world.railway.expire(sandboxId);

  const second = await world.start(allow);
  const restored = await second.prepare("acme/shop");
  expect(restored).toMatchObject({
    sandbox,
    reused: "true",
    network: "PRIVATE",
    notice: expect.stringContaining("restored"),
  });
  expect(world.railway.sandboxes().map(shape)).toEqual([created]);
  await second.product.save();
  await world.railway.expire(restored.sandboxId);

  const strict = await world.start();
  expect(await strict.read(sandbox, "draft")).toBe("kept");
  expect(world.railway.sandboxes()).toMatchObject([{ networkIsolation: "ISOLATED", idleTimeoutMinutes: 20 }]);
});

test("a failed checkpoint shows in the next result, and the sandbox stays awake until one succeeds", async () => {
  world = await embedWorld({ plan: "free", minuteMs: MINUTE });
  const server = await world.start();
  const heal = world.railway.fail("sandboxCheckpointCreate", { status: 503, times: 1000 });
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  await sleep(12 * MINUTE);
  expect((await server.exec(sandbox, "true")).notice).toContain("automatic checkpoint failed");
  heal();
  await asleep();
  expect(await server.read(sandbox, "draft")).toBe("kept");
});

test("destroy looks for work in a sleeping sandbox too, and deletes the checkpoint", async () => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "x");
  await putToSleep(server);
  expect(await server.refusal("sandbox_destroy", { sandbox })).toMatch(/uncommitted.*restored/is);
  await server.write(sandbox, "draft", "still writable");
  await putToSleep(server);
  await server.call("sandbox_destroy", { sandbox, discardWork: true });
  expect([world.railway.checkpoints(), world.railway.sandboxes()]).toEqual([[], []]);

  const { sandboxId } = await server.prepare("acme/shop", "work");
  await server.product.save();
  expect(world.railway.checkpoints()).toHaveLength(1);
  await server.call("sandbox_destroy", { sandbox: sandboxId });
  expect([world.railway.checkpoints(), world.railway.sandboxes()]).toEqual([[], []]);
});

test("a running job blocks a destroy; during one, no replica can write, checkpoint or bring the sandbox back", async () => {
  world = await embedWorld({ plan: "hobby" });
  const [server, other] = [await world.start(), await world.start()];
  const { sandbox } = await server.prepare("acme/shop", "work");
  const { jobId } = await other.exec(sandbox, "sleep 900", { waitSeconds: 0 });
  await server.product.save();
  expect(await server.refusal("sandbox_destroy", { sandbox })).toContain(jobId);
  const waiting = other.refusal("sandbox_job_output", { sandbox, jobId });
  world.railway.fail("sandboxDestroy", { delayMs: 1000 });
  const destroying = server.call("sandbox_destroy", { sandbox, discardWork: true });
  await until(() => world.count("sandboxDestroy") === 1);
  expect(await other.refusal("sandbox_write_file", { sandbox, path: "late", content: "" })).toContain(
    "being destroyed",
  );
  await other.product.save();
  await destroying;
  expect(await waiting).toContain("no sandbox and no checkpoint");
  expect([world.railway.checkpoints(), world.railway.sandboxes()]).toEqual([[], []]);
});

test("a restore takes its options from the checkpoint, not from what a replica remembers, and every replica tells of it", async () => {
  world = await embedWorld({ plan: "hobby" });
  const [stale, other] = [await world.start({ ALLOW_PRIVATE_NETWORK: "1" }), await world.start()];
  const { sandbox } = await stale.prepare("acme/shop", "work", { networkIsolation: "PRIVATE", ports: [3000] });
  await other.call("sandbox_destroy", { sandbox });
  await other.prepare("acme/shop", "work");
  await putToSleep(other);
  for (const replica of [stale, other]) expect((await replica.exec(sandbox, "true")).notice).toContain("restored");
  expect(world.railway.sandboxes()).toMatchObject([{ networkIsolation: "ISOLATED", domains: [] }]);
});

test.each([
  ["a service", "sleep 900", true],
  ["a background process", "sleep 900 &", false],
])("what %s wrote is saved before the server lets go", async (_name, command, service) => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.exec(sandbox, command, { service, waitSeconds: 0.3 });
  await server.product.save();
  await world.railway.run(sandboxId, "echo row >/root/database");
  await putToSleep(server);
  expect(await server.read(sandbox, "/root/database")).toBe("row\n");
});

test("a sandbox whose runner cannot start any more is still checkpointed, once", async () => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  const heal = world.railway.fail("generateShellToken", { status: 500, times: 99 });
  world.railway.dropSockets();
  await server.product.save();
  await putToSleep(server);
  expect(world.count("sandboxCheckpointCreate")).toBe(1);
  heal();
  expect(await server.read(sandbox, "draft")).toBe("kept");
});

test("a rescue that could not reach a sandbox fails, so that it is tried again", async () => {
  world = await embedWorld({ plan: "hobby" });
  const crashed = await world.start();
  await crashed.prepare("acme/shop", "work");
  crashed.crash();
  const { registry } = await (await world.start()).product.environment();
  world.railway.fail("generateShellToken", { status: 503 });
  await expect(registry.rescue()).rejects.toThrow("503");
  await registry.rescue();
  expect(world.railway.checkpoints()).toHaveLength(1);
});

test.each(["SIGTERM", "SIGKILL"])("work that no checkpoint held is saved after a %s", async (signal) => {
  world = await startWorld("railway", { railway: { plan: "hobby" } });
  world.github.addRepository("acme/shop");
  const server = await world.start();
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  await server.kill(signal);
  expect(world.railway.checkpoints()).toHaveLength(signal === "SIGTERM" ? 1 : 0);
  const next = await world.start();
  await until(() => world.railway.checkpoints().length === 1);
  await world.railway.expire(sandboxId);
  await until(() => world.railway.openSockets() === 0);
  expect(await next.read(sandbox, "draft")).toBe("kept");
});

test("an automatic checkpoint can be given up, but only on purpose", async () => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  await server.prepare("acme/shop", "work");
  await putToSleep(server);
  const args = { name: world.railway.checkpoints()[0], delete: true };
  expect(await server.refusal("sandbox_checkpoint", args)).toContain("discardWork");
  await server.call("sandbox_checkpoint", { ...args, discardWork: true });
  expect((await server.prepare("acme/shop")).reused).toBe("false");
});
