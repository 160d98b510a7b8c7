import { afterEach, expect, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { startWorld, until } from "../support/world.ts";

let world;
afterEach(() => world.close());

/** Ends the sandbox outside the server, after a checkpoint. */
async function saveAndExpire(server) {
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

test("on default settings, a sandbox that is deleted outside is restored, with the checkpoint's age", async () => {
  world = await embedWorld();
  const server = await world.start();
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  await world.pass(8);
  expect(world.count("sandboxCheckpointCreate")).toBe(1);
  await world.railway.expire(sandboxId);
  await until(() => world.railway.openSockets() === 0);
  expect(await server.exec(sandbox, "cat draft")).toMatchObject({
    body: "kept",
    notice: expect.stringMatching(/had ended.*checkpoint of 7 min ago.*after that is gone/),
  });
  expect((await server.exec(sandbox, "true")).notice).toBeUndefined();
});

test("a sandbox that is lost soon after it woke is not passed off as one that slept", async () => {
  world = await embedWorld();
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  await world.pass(40);
  expect((await server.write(sandbox, "draft", "lost")).notice).toContain("was asleep");
  await world.railway.expire(world.railway.sandboxes()[0].id);
  await until(() => world.railway.openSockets() === 0);
  expect((await server.exec(sandbox, "true")).notice).toContain("after that is gone");
});

test.each([
  ["the sandbox is deleted before its first checkpoint", ({ sandboxId }) => world.railway.expire(sandboxId)],
  ["its checkpoint expires", () => world.pass(8 * 24 * 60)],
])("when %s, the next result says that the work is gone", async (_name, lose) => {
  world = await embedWorld({ checkpointDays: 7 });
  const [server, other] = [await world.start(), await world.start()];
  const prepared = await server.prepare("acme/shop", "work");
  await other.write(prepared.sandbox, "draft", "lost");
  await lose(prepared);
  await until(() => world.railway.openSockets() === 0);
  const refusal = await server.refusal("sandbox_read_file", { sandbox: prepared.sandbox, path: "draft" });
  expect(refusal).toMatch(/no sandbox and no checkpoint.*gone/);
  expect((await server.prepare("acme/shop", "work")).notice).toContain("whatever was not pushed is gone");
  expect((await other.prepare("acme/shop", "work")).notice).toContain("whatever was not pushed is gone");
});

test("a server says that a sandbox is new, even if it destroyed the last, since another may have had one since", async () => {
  world = await embedWorld();
  const server = await world.start();
  const { sandbox, notice } = await server.prepare("acme/shop", "work");
  expect(notice).toMatch(/is new.*gone/);
  await server.call("sandbox_destroy", { sandbox });
  const other = await world.start();
  const { sandboxId } = await other.prepare("acme/shop", "work");
  await other.write(sandbox, "draft", "lost");
  await world.railway.expire(sandboxId);
  expect((await server.prepare("acme/shop", "work")).notice).toMatch(/is new.*gone/);
});

test("a destroy by id deletes the checkpoints, though its replica still knows the sandbox before", async () => {
  world = await embedWorld();
  const [server, other] = [await world.start(), await world.start()];
  const first = await server.prepare("acme/shop", "work");
  await server.write(first.sandbox, "draft", "discarded");
  await world.pass(2);
  await world.railway.expire(first.sandboxId);
  const { sandboxId } = await other.prepare("acme/shop", "work");
  await server.call("sandbox_destroy", { sandbox: sandboxId, discardWork: true });
  expect(world.railway.checkpoints()).toEqual([]);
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
  const restored = await second.prepare("acme/shop", "work");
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
  expect(world.railway.sandboxes()).toMatchObject([{ networkIsolation: "ISOLATED" }]);
  expect((await strict.prepare("acme/shop")).idleTimeoutMinutes).toBe("20");
});

test("a failed checkpoint shows in every result, and the sandbox stays awake until one succeeds", async () => {
  world = await embedWorld({ plan: "free" });
  const server = await world.start();
  const heal = world.railway.fail("sandboxCheckpointCreate", { status: 503, times: 1000 });
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  await world.pass(60);
  expect(world.railway.requests.length).toBeLessThan(80);
  for (const _ of [1, 2]) expect((await server.exec(sandbox, "true")).notice).toContain("automatic checkpoint failed");
  expect(world.railway.sandboxes()).toMatchObject([{ id: sandboxId }]);
  heal();
  await world.pass(45);
  expect(world.railway.sandboxes()).toEqual([]);
  expect(await server.read(sandbox, "draft")).toBe("kept");
});

test("a replacement that deletes first and then fails leaves the checkpoint before it", async () => {
  world = await embedWorld({ replaceDeletesFirst: true });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  for (const text of ["first", "second", "third"]) {
    await server.write(sandbox, "draft", text);
    await world.pass(5);
  }
  world.railway.set({ failCaptures: true });
  await server.write(sandbox, "draft", "fourth");
  await world.pass(15);
  await saveAndExpire(server);
  expect(await server.read(sandbox, "draft")).toBe("third");
});

test("a checkpoint by name that answers 524 is confirmed from the list, but an older one confirms nothing", async () => {
  world = await embedWorld();
  const server = await world.start();
  const { sandbox } = await server.call("sandbox_create");
  const args = { sandbox, name: "mine", replace: true };
  world.railway.fail("sandboxCheckpointCreate", { status: 524, after: true });
  expect((await server.call("sandbox_checkpoint", args)).status).toBe("saved");
  world.railway.fail("sandboxCheckpointCreate", { status: 524 });
  expect(await server.refusal("sandbox_checkpoint", args)).toContain("524");
});

test("a scratch sandbox lives while a job runs, then idles out by Railway's time-out, with no checkpoint", async () => {
  world = await embedWorld({ plan: "free" });
  const server = await world.start();
  const { sandbox } = await server.call("sandbox_create");
  const { jobId } = await server.exec(sandbox, "sleep 900", { waitSeconds: 0 });
  await world.pass(20);
  await server.call("sandbox_job_control", { sandbox, jobId, stop: true });
  await world.pass(4);
  expect(world.railway.sandboxes()).toHaveLength(1);
  await world.pass(6);
  expect([world.railway.sandboxes(), world.railway.checkpoints()]).toEqual([[], []]);
});

test("destroy looks for work in a sleeping sandbox too, and deletes the checkpoint", async () => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "x");
  await saveAndExpire(server);
  expect(await server.refusal("sandbox_destroy", { sandbox })).toMatch(/uncommitted.*restored/is);
  await server.write(sandbox, "draft", "still writable");
  await saveAndExpire(server);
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
  const letThrough = Promise.withResolvers();
  world.railway.fail("sandboxDestroy", { until: letThrough.promise });
  const destroying = server.call("sandbox_destroy", { sandbox, discardWork: true });
  await until(() => world.count("sandboxDestroy") === 1);
  expect(await other.attempt("sandbox_write_file", { sandbox, path: "late", content: "" })).toMatchObject({
    status: "pending",
    text: expect.stringContaining("Nothing was done: a call to destroy the sandbox is under way"),
  });
  await other.product.save();
  letThrough.resolve();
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
  await saveAndExpire(other);
  for (const replica of [stale, other]) expect((await replica.exec(sandbox, "true")).notice).toContain("restored");
  expect(world.railway.sandboxes()).toMatchObject([{ networkIsolation: "ISOLATED", domains: [] }]);
});

test.each([
  ["a service", "sleep 900", true],
  ["a background process", "sleep 900 &", false],
])("what %s wrote is saved at shutdown", async (_name, command, service) => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.exec(sandbox, command, { service, waitSeconds: 0.3 });
  await server.product.save();
  await world.railway.run(sandboxId, "echo row >/root/database");
  await saveAndExpire(server);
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
  await saveAndExpire(server);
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

test("a restarted server looks after a sandbox in any environment of an allowed project, unasked", async () => {
  world = await startWorld("railway", { railway: { tokenKind: "account" } });
  world.github.addRepository("acme/shop");
  const linked = world.railway.addProject();
  const settings = { ALLOWED_PROJECTS: `${world.railway.project.id}, ${linked.id}` };
  const server = await world.start(settings);
  await server.prepare("acme/shop", "work", { environmentId: linked.environments[1].id });
  await server.kill("SIGKILL");
  expect(world.railway.checkpoints()).toEqual([]);
  await world.start(settings);
  await until(() => world.railway.checkpoints().length === 1);
});

test("an automatic checkpoint can be given up, but only on purpose", async () => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  await server.prepare("acme/shop", "work");
  await saveAndExpire(server);
  const args = { name: world.railway.checkpoints()[0], delete: true };
  expect(await server.refusal("sandbox_checkpoint", args)).toContain("discardWork");
  await server.call("sandbox_checkpoint", { ...args, discardWork: true });
  expect((await server.prepare("acme/shop")).reused).toBe("false");
});
