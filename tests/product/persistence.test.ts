import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { startWorld, until } from "../support/world.ts";

/** On the Free plan a sandbox then idles out after 2.5 s. */
const MINUTE = 500;
let world;
afterEach(() => world.close());

const asleep = () => until(() => world.railway.sandboxes().length === 0);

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
  const { jobId } = await server.exec(sandbox, "sleep 6; echo built >out", { waitSeconds: 0 });
  await sleep(5000);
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

test("destroy deletes the checkpoint, and wakes a sleeping sandbox only to look for work", async () => {
  world = await embedWorld({ plan: "hobby" });
  const server = await world.start();
  const sleepNow = async () => {
    await server.product.save();
    await world.railway.expire(world.railway.sandboxes()[0].id);
  };
  const { sandbox } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "x");
  await sleepNow();
  expect(await server.refusal("sandbox_destroy", { sandbox })).toMatch(/uncommitted.*restored/is);
  await sleepNow();
  const creates = world.count("sandboxCreate");
  await server.call("sandbox_destroy", { sandbox, discardWork: true });
  expect([world.railway.checkpoints(), world.count("sandboxCreate")]).toEqual([[], creates]);

  const { sandboxId } = await server.prepare("acme/shop", "work");
  await server.product.save();
  expect(world.railway.checkpoints()).toHaveLength(1);
  await server.call("sandbox_destroy", { sandbox: sandboxId });
  expect([world.railway.checkpoints(), world.railway.sandboxes()]).toEqual([[], []]);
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
