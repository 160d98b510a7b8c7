import { afterEach, describe, expect, test } from "vitest";
import { isAsleepWithWork } from "../../src/registry/slots.ts";
import { embedWorld } from "../support/embedded.ts";

let world;
afterEach(() => world.close());

const LONG = "a-name-that-is-too-long-for-a-checkpoint";
const awake = () => world.railway.sandboxes().map(({ id }) => id);
const labels = () => [...new Set(world.railway.checkpoints().map((name) => name.replace(/^mcp-auto-\w+-/, "")))];

/** A repository with a draft, which is renamed after so many minutes. */
async function renamed(former, now, minutes) {
  world = await embedWorld();
  if (former !== "acme/shop") world.github.addRepository(former);
  const server = await world.start();
  const { sandbox: oldHandle, sandboxId } = await server.prepare(former, "work");
  await server.write(oldHandle, "draft", "kept");
  await world.pass(minutes);
  world.github.rename(former, now);
  return { server, oldHandle, sandboxId };
}

async function restart(server) {
  server.crash();
  return world.start();
}

describe.each([
  ["awake", 5],
  ["asleep", 31],
])("a repository that is renamed while it is %s", (_state, minutes) => {
  test.each([
    ["the same server", (server) => server],
    ["a new server", restart],
  ])("keeps its work, under both handles and across the next sleep, with %s", async (_name, next) => {
    const { oldHandle, sandboxId, ...first } = await renamed("acme/shop", "acme/store", minutes);
    const server = await next(first.server);
    const prepared = await server.prepare("acme/store", "work");
    expect(prepared).toMatchObject({ sandbox: "acme/store#work", reused: "true" });
    expect(prepared.sandboxId === sandboxId).toBe(minutes === 5);
    expect([awake(), labels()]).toEqual([[prepared.sandboxId], ["acme.store"]]);
    expect(await server.read(prepared.sandbox, "draft")).toBe("kept");
    await server.write(oldHandle, "draft", "newer");

    await world.pass(31);
    expect([awake(), labels()]).toEqual([[], ["acme.store"]]);
    // The draft was seen as work, though its folder has the former name.
    expect(world.railway.checkpoints().map((name) => isAsleepWithWork({ name }))).toEqual([true]);
    const last = await restart(server);
    expect(await last.read(oldHandle, "draft")).toBe("newer");
    await last.call("repository_commit", { sandbox: prepared.sandbox, message: "Draft" });
    expect((await last.call("repository_push", { sandbox: oldHandle })).status).toBe("pushed");
    expect(awake()).toHaveLength(1);
  });
});

test.each([
  ["a short name, by its old handle", "acme/shop", "acme/store", true],
  ["a long name, by its old handle", `acme/${LONG}`, "acme/store", true],
  ["a long name, by its new name", `acme/${LONG}`, "acme/store", false],
  ["a long name, under a new owner", `acme/${LONG}`, `other/${LONG}`, false],
])("a new server finds a sleeping repository with %s", async (_name, former, now, byOldHandle) => {
  const { oldHandle, ...first } = await renamed(former, now, 31);
  const server = await restart(first.server);
  const sandbox = byOldHandle ? oldHandle : (await server.prepare(now, "work")).sandbox;
  expect(await server.read(sandbox, "draft")).toBe("kept");
  expect([awake().length, labels()]).toEqual([1, [now.replace("/", ".").slice(0, 33)]]);
});

test("a replica that knew only the former name saves and sleeps under the new one", async () => {
  const { server: stale, oldHandle } = await renamed("acme/shop", "acme/store", 5);
  const passing = await world.start();
  const { sandbox } = await passing.prepare("acme/store", "work");
  passing.crash();
  await stale.write(oldHandle, "draft", "newer");
  await world.pass(31);
  expect([awake(), labels()]).toEqual([[], ["acme.store"]]);
  expect(await stale.read(oldHandle, "draft")).toBe("newer");
  expect(await stale.read(sandbox, "draft")).toBe("newer");
});

test("the former name's checkpoint stays until the new name has one", async () => {
  const { server } = await renamed("acme/shop", "acme/store", 31);
  world.railway.set({ failCaptures: true });
  const { sandbox } = await server.prepare("acme/store", "work");
  expect(labels()).toEqual(["acme.shop"]);
  world.railway.set({ failCaptures: false });
  await world.pass(31);
  expect([awake(), labels()]).toEqual([[], ["acme.store"]]);
  expect(await server.read(sandbox, "draft")).toBe("kept");
});
