import { afterEach, describe, expect, test } from "vitest";
import { createMarkers } from "../../src/registry/marker.ts";
import { embedWorld } from "../support/embedded.ts";
import { TOKEN } from "../support/world.ts";

let world;
afterEach(() => world.close());

const MARKER = "/root/.railway-sandbox-mcp/repository.json";
const SHOP = { repository: "acme/shop", branch: "work" };
const awake = () => world.railway.sandboxes().map(({ id }) => id);
const registryOf = async (server) => (await server.product.environment()).registry;

describe("after MCP_AUTH_TOKEN changes", () => {
  const ALLOW = { ALLOW_PRIVATE_NETWORK: "1" };
  const CHANGED = { ...ALLOW, MCP_AUTH_TOKEN: "another-owners-token-0123456789abcdef" };
  const OPTIONS = { idleTimeoutMinutes: 20, networkIsolation: "PRIVATE", cpu: 2, memoryGB: 4, ports: [3000] };
  const shape = ({ input }) => ({ ...input, template: undefined, variables: undefined });

  /** acme/blog is asleep, and acme/shop is awake with a change that no checkpoint holds, when their server dies. */
  async function oneAwakeOneAsleep() {
    world = await embedWorld({ plan: "free" });
    world.github.addRepository("acme/blog");
    const before = await world.start(ALLOW);
    await before.write((await before.prepare("acme/blog", "work", OPTIONS)).sandbox, "draft", "blog");
    await world.pass(21);
    const { sandbox, sandboxId } = await before.prepare("acme/shop", "work", OPTIONS);
    await before.write(sandbox, "draft", "shop");
    before.crash();
    return { sandboxId, created: shape(world.railway.sandboxes()[0]) };
  }

  const otherRailwayToken = () => ({ RAILWAY_TOKEN: world.railway.tokens.account });

  test("a sandbox that was awake and one that was asleep keep their work and every option", async () => {
    const { created } = await oneAwakeOneAsleep();
    const after = await world.start(CHANGED);
    await (await registryOf(after)).rescue();
    await world.pass(22);
    expect(awake()).toEqual([]);
    for (const name of ["shop", "blog"]) {
      expect((await after.prepare(`acme/${name}`, "work")).idleTimeoutMinutes).toBe("20");
      expect(await after.read(`acme/${name}#work`, "draft")).toBe(name);
    }
    expect(world.railway.sandboxes().map(shape)).toEqual([created, created]);
  });

  test("markers are signed anew, so that the Railway token can change next", async () => {
    const { sandboxId } = await oneAwakeOneAsleep();
    const between = await world.start(CHANGED);
    await (await registryOf(between)).rescue();
    between.crash();
    const after = await world.start({ ...CHANGED, ...otherRailwayToken() });
    expect((await after.prepare("acme/shop", "work")).sandboxId).toBe(sandboxId);
  });

  test("with the Railway token, one that is awake is kept until it is adopted, and only a network is dropped", async () => {
    const { sandboxId } = await oneAwakeOneAsleep();
    const after = await world.start({ ...CHANGED, ...otherRailwayToken() });
    const registry = await registryOf(after);
    await registry.rescue();
    await world.pass(120);
    expect(after.logs.join("")).toContain(`adopt ${sandboxId} acme/shop`);
    expect(await after.refusal("repository_prepare", SHOP)).toContain(`adopt ${sandboxId} acme/shop`);
    await registry.adopt(sandboxId, "acme/shop");
    await world.pass(22);
    expect(awake()).toEqual([]);

    expect(await after.read("acme/shop#work", "draft")).toBe("shop");
    const blog = await after.prepare("acme/blog", "work");
    expect(blog).toMatchObject({ idleTimeoutMinutes: "20", notice: expect.stringContaining("now ISOLATED") });
    expect(await after.read(blog.sandbox, "draft")).toBe("blog");
    const { resources } = world.railway.sandboxes()[0].input;
    expect(resources).toEqual({ cpu: 2, memoryGB: 4 });
    expect(world.railway.sandboxes()).toMatchObject([
      { networkIsolation: "PRIVATE" },
      { networkIsolation: "ISOLATED", input: { resources } },
    ]);
  });
});

test("a marker that a command spoilt is mended before the sandbox sleeps, so its options come back", async () => {
  world = await embedWorld();
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work", { cpu: 2 });
  await server.exec(sandbox, `sed -i 's/"cpu": 2/"cpu": 32/' ${MARKER}`);
  await world.pass(31);
  await server.exec(sandbox, "true");
  expect(world.railway.sandboxes()).toMatchObject([{ input: { resources: { cpu: 2 } } }]);
});

test("a marker that a command spoilt in a restored sandbox does not make a new server boot it again", async () => {
  world = await embedWorld();
  const before = await world.start();
  const { sandbox } = await before.prepare("acme/shop", "work", { cpu: 2 });
  await world.pass(31);
  await before.exec(sandbox, `echo kept >draft; sed -i 's/"cpu": 2/"cpu": 32/' ${MARKER}`);
  before.crash();
  expect(await (await world.start()).read(sandbox, "draft")).toBe("kept\n");
  expect(world.railway.sandboxes()).toMatchObject([{ input: { resources: { cpu: 2 } } }]);
});

describe("a sandbox that cannot be read", () => {
  test("and is a stranger's is left to its time-out after an hour, while a repository is awake", async () => {
    world = await embedWorld({ plan: "hobby" });
    const server = await world.start({ SANDBOX_IDLE_MINUTES: "0" });
    const { sandboxId } = await server.prepare("acme/shop", "work");
    const { id } = await world.railway.addSandbox({ idleTimeoutMinutes: 120 });
    world.railway.set({ withoutNode: [id] });
    await expect((await registryOf(server)).rescue()).rejects.toThrow();
    await world.pass(200);
    expect(awake()).toEqual([sandboxId]);
  });

  test("is still tried every hour if a checkpoint may have been taken of it", async () => {
    world = await embedWorld({ plan: "hobby" });
    const before = await world.start();
    const { sandboxId } = await before.prepare("acme/shop", "work");
    await world.pass(2);
    before.crash();
    world.railway.set({ withoutNode: [sandboxId] });
    await expect((await registryOf(await world.start())).rescue()).rejects.toThrow();
    await world.pass(200);
    expect(awake()).toEqual([sandboxId]);
  });

  test("and is a stranger's holds up a new repository for five minutes, and is never destroyed", async () => {
    world = await embedWorld();
    const { id } = await world.railway.addSandbox({ idleTimeoutMinutes: 0 });
    world.railway.set({ withoutNode: [id] });
    const server = await world.start();
    const refusal = await server.refusal("repository_prepare", SHOP);
    expect(refusal).toMatch(/could not be read.*Repeat the call in 5 min/s);
    expect(refusal).not.toMatch(/destroy|discardWork/i);
    await world.pass(5);
    const { sandbox, notice } = await server.prepare("acme/shop", "work");
    expect(notice).toContain(`left alone as someone else's: ${id}`);

    await server.write(sandbox, "draft", "kept");
    await world.pass(31);
    expect(awake()).toEqual([id]);
    expect(await server.read(sandbox, "draft")).toBe("kept");
  });

  /** The repository's own sandbox, with work, as a new server meets it. */
  async function ownUnreadable(minutes) {
    world = await embedWorld();
    const before = await world.start();
    const { sandbox, sandboxId } = await before.prepare("acme/shop", "work");
    await before.write(sandbox, "draft", "old");
    await world.pass(minutes);
    before.crash();
    world.railway.set({ withoutNode: [sandboxId] });
    const server = await world.start();
    await server.refusal("repository_prepare", SHOP);
    await world.pass(10);
    return { server, sandbox, sandboxId };
  }

  test("and is likely to hold the repository's work is never passed over", async () => {
    const { server, sandboxId } = await ownUnreadable(2);
    const refusal = await server.refusal("repository_prepare", SHOP);
    expect(refusal).toContain("likely to be it");
    expect(refusal).not.toMatch(/destroy|discardWork/i);
    world.railway.set({ withoutNode: [] });
    expect((await server.prepare("acme/shop", "work")).sandboxId).toBe(sandboxId);
  });

  test("and turns out to be the repository's after all is named, and neither loses its work", async () => {
    const { server, sandbox, sandboxId } = await ownUnreadable(0);
    const second = await server.prepare("acme/shop", "work");
    await server.write(sandbox, "draft", "new");
    world.railway.set({ withoutNode: [] });
    await (await registryOf(server)).rescue();
    await world.pass(120);
    expect(awake()).toEqual([sandboxId, second.sandboxId]);
    expect(await server.exec(sandbox, "cat draft")).toMatchObject({
      body: "new",
      notice: expect.stringContaining(`also holds this repository (${sandboxId})`),
    });
    expect(await server.read(sandboxId, "workspaces/acme/shop/draft")).toBe("old");

    await server.call("sandbox_destroy", { sandbox: sandboxId, discardWork: true });
    expect(world.railway.checkpoints()).not.toEqual([]);
    await world.pass(31);
    expect(awake()).toEqual([]);
    expect(await server.read(sandbox, "draft")).toBe("new");
  });

  test("and turns up when the newer one has lost its marker does not make that one a spare", async () => {
    const { server, sandbox } = await ownUnreadable(0);
    const { sandboxId } = await server.prepare("acme/shop", "work");
    await world.pass(2);
    await server.exec(sandbox, "echo new >draft; rm ~/.railway-sandbox-mcp/repository.json");
    server.crash();
    world.railway.set({ withoutNode: [] });
    expect(await (await world.start()).read(sandbox, "draft")).toBe("new\n");
    expect(awake()).toContain(sandboxId);
  });

  test("and turns up once the newer one is asleep does not take its place, nor when it is used by its id", async () => {
    const { server, sandbox, sandboxId } = await ownUnreadable(0);
    await server.prepare("acme/shop", "work");
    await server.write(sandbox, "draft", "new");
    await world.pass(31);
    expect(awake()).toEqual([sandboxId]);
    world.railway.set({ withoutNode: [] });
    await server.write(sandboxId, "note", "by its id");
    await world.pass(40);
    const next = await world.start();
    await (await registryOf(next)).rescue();
    await world.pass(40);
    expect(await next.exec(sandbox, "cat draft")).toMatchObject({
      body: "new",
      notice: expect.stringContaining(`also holds this repository (${sandboxId})`),
    });
    expect(await next.read(sandboxId, "workspaces/acme/shop/draft")).toBe("old");
  });
});

describe("nothing is left billing", () => {
  test("by a host with no dot, however often it is tried", async () => {
    world = await embedWorld();
    const server = await world.start();
    const args = { repository: "https://gitea/me/shop" };
    expect(await server.refusal("repository_prepare", args)).toBe(await server.refusal("repository_prepare", args));
    expect(world.count("sandboxCreate")).toBe(0);
  });

  test("by the sandboxes that were made for such a host, and never got a marker", async () => {
    world = await embedWorld();
    const repository = { host: "gitea", owner: "me", name: "shop" };
    const claim = createMarkers(TOKEN, world.github.serverUrl).claim(repository, {}, undefined);
    for (const _ of [1, 2, 3]) {
      await world.railway.addSandbox({ idleTimeoutMinutes: 0, variables: { RAILWAY_SANDBOX_MCP_CLAIM: claim } });
    }
    await (await registryOf(await world.start())).rescue();
    expect(awake()).toHaveLength(3);
    await world.pass(95);
    expect(awake()).toEqual([]);
  });
});
