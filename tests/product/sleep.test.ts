import { once as event } from "node:events";
import { createServer, get } from "node:http";
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { startWorld, until } from "../support/world.ts";

let world;
afterEach(() => world.close());

const awake = () => world.railway.sandboxes().map(({ id }) => id);
const rescue = async (server) => (await server.product.environment()).registry.rescue();

/** A server whose repository has work that exists nowhere else. */
async function withDraft(options, settings, patience) {
  world = await embedWorld(options);
  const server = await world.start(settings, patience);
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "kept");
  return { server, sandbox, sandboxId };
}

/** Runs `step` the next time that the fake reaches `moment` in this sandbox. */
function once(moment, id, step) {
  const hook = (sandbox) => {
    if (sandbox.id !== id) return undefined;
    world.railway.set({ [moment]: undefined });
    return step();
  };
  world.railway.set({ [moment]: hook });
}

describe("when a repository sleeps", () => {
  test("by default after 30 idle minutes, with Railway's own time-out at never, and it leaves one checkpoint", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    expect(world.railway.sandboxes()).toMatchObject([{ idleTimeoutMinutes: 0 }]);
    await world.pass(20);
    await server.read(sandbox, "draft");
    await world.pass(29);
    expect(awake()).toEqual([sandboxId]);
    await world.pass(2);
    expect([awake(), world.railway.checkpoints().length, world.railway.openSockets()]).toEqual([[], 1, 0]);
    await world.pass(180);
    expect(await server.exec(sandbox, "cat draft")).toMatchObject({
      body: "kept",
      notice: expect.stringMatching(/^The sandbox was asleep.* of 3 h ago (?!.*gone)/),
    });
  });

  test.each([
    [{ SANDBOX_IDLE_MINUTES: "10" }, undefined, 10],
    [{ SANDBOX_IDLE_MINUTES: "0" }, 1, 1],
    [{}, 200, 200],
  ])("with %j and the argument %s, after %i minutes, and again once it woke", async (settings, asked, minutes) => {
    world = await embedWorld({ plan: "hobby" });
    const server = await world.start(settings);
    const prepared = await server.prepare("acme/shop", "work", { idleTimeoutMinutes: asked });
    expect(prepared.idleTimeoutMinutes).toBe(String(minutes));
    for (const _ of [1, 2]) {
      await server.exec(prepared.sandbox, "true");
      await world.pass(minutes - 0.5);
      expect(world.railway.sandboxes()).toMatchObject([{ idleTimeoutMinutes: 120 }]);
      await world.pass(1.5);
      expect(awake()).toEqual([]);
    }
  });

  test.each(["pro", "hobby"])("never with 0, on the plan %s, though it is still checkpointed", async (plan) => {
    const { sandboxId } = await withDraft({ plan }, { SANDBOX_IDLE_MINUTES: "0" });
    await world.pass(300);
    expect(awake()).toEqual([sandboxId]);
    expect(world.railway.checkpoints()).not.toEqual([]);
  });

  test("not while a job works, whose idle time starts when it ends", async () => {
    const { server, sandbox, sandboxId } = await withDraft({ plan: "free" });
    const command = "until [ -e /tmp/go ]; do sleep 0.05; done; echo built >out";
    const { jobId } = await server.exec(sandbox, command, { waitSeconds: 0 });
    await world.pass(40);
    expect(world.count("sandboxCheckpointCreate")).toBeGreaterThan(10);
    const ended = `touch /tmp/go; until grep -q exited ~/.railway-sandbox-mcp/jobs/${jobId}/state; do sleep 0.05; done`;
    await world.railway.run(sandboxId, ended);
    await world.pass(28);
    expect(awake()).toEqual([sandboxId]);
    await world.pass(3);
    expect(awake()).toEqual([]);
    expect(await server.read(sandbox, "out")).toBe("built\n");
  });

  /** A fake sandbox shares this process's network, so a port here is as good as its own. */
  async function withPreview() {
    const app = createServer(({ url }, response) =>
      url === "/stream" ? response.write("open") : response.setHeader("connection", "close").end(),
    );
    await event(app.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => app.close().closeAllConnections());
    const { port } = app.address();
    world = await embedWorld();
    const server = await world.start({ ALLOW_PRIVATE_NETWORK: "1" });
    const { sandbox } = await server.prepare("acme/shop", "work", { networkIsolation: "PRIVATE", ports: [port] });
    return { app, port, server, sandbox };
  }

  test.each([
    ["from outside", { localAddress: "127.0.0.2" }],
    ["through a proxy in the sandbox", { path: "/stream" }],
  ])("not while its preview has visitors %s", async (_name, visit) => {
    const { port } = await withPreview();
    await world.pass(20);
    await event(get({ host: "127.0.0.1", port, ...visit }), "response");
    await world.pass(30);
    expect(awake()).toHaveLength(1);
    await world.pass(2);
    expect(awake()).toEqual([]);
  });

  test.each([
    ["closes", 'fetch("http://127.0.0.1:" + port)'],
    ["holds", 'net.connect(port, "127.0.0.1").on("error", () => {})'],
  ])("though a service polls the preview's port, and %s its connections", async (_name, poll) => {
    const { app, port, server, sandbox } = await withPreview();
    const command = `node -e 'const port = ${port}; setInterval(() => ${poll}, 50)'`;
    await server.exec(sandbox, command, { service: true, waitSeconds: 0 });
    for (const _ of [1, 2, 3]) {
      await event(app, "connection");
      await world.pass(11);
    }
    expect(awake()).toEqual([]);
  });

  test("though its disk is full, and again when it has woken and filled up once more", async () => {
    const { server, sandbox } = await withDraft({ diskBytes: 8_000_000 });
    for (const _ of [1, 2]) {
      await server.exec(sandbox, "cat /dev/zero >>~/filler");
      expect((await world.railway.run(awake()[0], "stat -f -c %a /root")).stdout).toBe("0\n");
      await world.pass(31);
      expect(awake()).toEqual([]);
      expect(await server.read(sandbox, "draft")).toBe("kept");
    }
  });

  test("never on the local backend, which takes no checkpoint either", async () => {
    world = await startWorld("local");
    world.github.addRepository("acme/shop");
    const server = await world.start();
    const prepared = await server.prepare("acme/shop", "work");
    expect([prepared.idleTimeoutMinutes, prepared.notice]).toEqual([undefined, undefined]);
    await server.write(prepared.sandbox, "draft", "kept");
    await server.kill("SIGTERM");
    expect(await (await world.start()).call("sandbox_list")).toMatchObject({ sandboxes: "1", checkpoints: "0" });
  });
});

describe("processes that are left", () => {
  test("every row that a nohup writer wrote comes back, and the notice names it and a service", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    await server.exec(sandbox, "nohup sh -c 'while :; do echo row >>rows; sleep 0.01; done' >/dev/null 2>&1 &");
    const service = "trap 'echo flushed >database; exit' TERM; echo up; sleep 900 & wait # db";
    const { jobId } = await server.exec(sandbox, service, { service: true, waitSeconds: 0 });
    await until(
      async () => (await server.call("sandbox_job_output", { sandbox, jobId, waitSeconds: 0 })).body === "up\n",
    );
    let written;
    once("beforeDestroy", sandboxId, async () => {
      written = (await world.railway.run(sandboxId, "wc -l </root/workspaces/acme/shop/rows")).stdout;
    });
    await world.pass(31);
    const result = await server.exec(sandbox, "wc -l <rows; cat database");
    expect(Number(written)).toBeGreaterThan(0);
    expect(result.body).toBe(`${written}flushed\n`);
    expect(result.notice).toMatch(/nohup sh -c/);
    expect(result.notice).toMatch(/\(service\): trap/);
  });

  test("are named too when the sleep is then called off", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    await server.exec(sandbox, "sleep 900 # dev server", { service: true, waitSeconds: 0 });
    await world.pass(29.5);
    let result;
    once("duringCapture", sandboxId, async () => {
      result = await server.exec(sandbox, "true");
    });
    await world.pass(2);
    expect(result.notice).toMatch(/stopped.*idle.*dev server/);
  });
});

describe("the proof of a restore", () => {
  test("is made before the first sleep with work, and not for a clean sandbox or a second time", async () => {
    world = await embedWorld();
    const server = await world.start();
    const { sandbox } = await server.prepare("acme/shop", "work");
    const copiesForSleep = async () => {
      const before = world.count("sandboxCreate");
      await world.pass(31);
      expect(awake()).toEqual([]);
      return world.count("sandboxCreate") - before;
    };
    expect(await copiesForSleep()).toBe(0);
    await server.write(sandbox, "draft", "kept");
    expect(await copiesForSleep()).toBe(1);
    await server.write(sandbox, "draft", "kept again");
    expect(await copiesForSleep()).toBe(0);
  });

  test.each([
    ["loses a file", { captureLoses: "root/workspaces/acme/shop/draft" }, /did not bring back \S+draft/],
    ["loses the disk", { captureLoses: "root/.railway-sandbox-mcp" }, /lacked the last changes/],
    ["does not boot", { failBoots: true }, /failed to start/],
  ])("keeps the sandbox, and says so, while a restore %s", async (_name, fault, why) => {
    const { server, sandbox, sandboxId } = await withDraft({ plan: "free" });
    world.railway.set(fault);
    await world.pass(40);
    expect(awake()).toEqual([sandboxId]);
    const { notice } = await server.exec(sandbox, "true");
    expect(notice).toMatch(/kept and is still billed/);
    expect(notice).toMatch(why);
    world.railway.set({ captureLoses: undefined, failBoots: false });
    await world.pass(31);
    expect(awake()).toEqual([]);
    expect(await server.read(sandbox, "draft")).toBe("kept");
  });

  test("does not take the end of its copy for that of the sandbox", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    world.railway.fail("generateShellToken", { error: "Sandbox not found" });
    await world.pass(31);
    expect((await server.exec(sandbox, "true")).notice).toContain("copy of its checkpoint ended");
    expect(awake()).toEqual([sandboxId]);
  });

  test("is not failed by a file that a daemon keeps changing", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    await server.exec(sandbox, "setsid env -i sh -c 'while :; do echo row >>rows; sleep 0.01; done' >/dev/null 2>&1 &");
    await until(async () => (await world.railway.run(sandboxId, "test -e workspaces/acme/shop/rows")).exitCode === 0);
    await world.pass(31);
    expect(awake()).toEqual([]);
  });

  test("is made again when only the list confirms a checkpoint, which could be an earlier one", async () => {
    const { server, sandbox } = await withDraft();
    await world.pass(31);
    await server.write(sandbox, "draft", "newer");
    const [woken] = awake();
    world.railway.set({ captureLateMinutes: 0.5, captureLoses: "root/.railway-sandbox-mcp/sleep.json" });
    await world.pass(40);
    expect(awake()).toEqual([woken]);
  });
});

describe("a call that races a sleep", () => {
  const WHO = ["the same replica", "another replica"];
  const impatient = { answerMs: 4000, pendingMs: 1000 };

  test.each(WHO)("through %s, during the capture, calls the sleep off", async (who) => {
    const { server, sandbox, sandboxId } = await withDraft();
    const caller = who === WHO[0] ? server : await world.start();
    await world.pass(29);
    once("duringCapture", sandboxId, () => caller.write(sandbox, "late", "kept too"));
    await world.pass(20);
    expect(awake()).toEqual([sandboxId]);
    await world.pass(15);
    expect(awake()).toEqual([]);
    expect((await server.exec(sandbox, "cat draft late")).body).toBe("keptkept too");
  });

  test.each(WHO)("through %s, after the seal, runs once in the restored sandbox", async (who) => {
    const { server, sandbox, sandboxId } = await withDraft();
    const caller = who === WHO[0] ? server : await world.start();
    await caller.read(sandbox, "draft");
    let calls;
    once("beforeDestroy", sandboxId, async () => {
      calls = Promise.all([caller.write(sandbox, "late", "kept too"), caller.exec(sandbox, "echo ran >>runs")]);
      const used = async () => (await world.railway.run(sandboxId, "readlink /dev/shm/sandbox-board/used")).stdout;
      await until(async () => Number(await used()) === world.clock.now());
    });
    await world.pass(30);
    await calls;
    expect(awake()).toHaveLength(1);
    expect(awake()).not.toContain(sandboxId);
    expect((await server.exec(sandbox, "cat draft late runs")).body).toBe("keptkept tooran\n");
  });

  test("is pending while a destroy that got no answer may still take effect, and then goes on", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    const caller = await world.start({}, impatient);
    world.railway.fail("sandboxDestroy", { status: 504, times: 2 });
    await world.pass(31);
    expect((await caller.attempt("sandbox_write_file", { sandbox, path: "late", content: "" })).status).toBe("pending");
    await world.railway.run(sandboxId, "touch -d '2 minutes ago' /dev/shm/sandbox-sleep-seal");
    expect((await server.exec(sandbox, "cat draft; test ! -e late")).text).toMatch(/exitCode: 0.*kept$/s);
  });

  test("is waited for, though nothing announced it, if it changed the disk", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    await world.pass(29);
    const change = "echo unseen >workspaces/acme/shop/late; : >.railway-sandbox-mcp/changed";
    once("duringCapture", sandboxId, () => world.railway.run(sandboxId, change));
    await world.pass(5);
    expect(awake()).toEqual([]);
    expect(await server.read(sandbox, "late")).toBe("unseen\n");
  });

  test("is not sent into a capture that stalls the sandbox for longer than a channel waits", async () => {
    const { server, sandbox, sandboxId } = await withDraft({ captureStallMs: 14_000 });
    let editing;
    once("duringCapture", sandboxId, () => {
      editing = server.write(sandbox, "late", "kept too");
    });
    await world.pass(1);
    await editing;
    expect(await server.read(sandbox, "late")).toBe("kept too");
  });
});

describe("replicas and restarts", () => {
  test("use through one replica keeps another from putting the sandbox to sleep", async () => {
    const { sandbox, sandboxId } = await withDraft();
    for (const _ of [1, 2, 3]) {
      await world.pass(20);
      const passing = await world.start();
      await passing.read(sandbox, "draft");
      passing.crash();
    }
    expect(awake()).toEqual([sandboxId]);
    await world.pass(31);
    expect(awake()).toEqual([]);
  });

  test("so does use by id, through a replica that met the sandbox before anyone had looked after it", async () => {
    const { sandboxId } = await withDraft();
    const other = await world.start();
    for (const _ of [1, 2, 3, 4]) {
      await other.exec(sandboxId, "true");
      await world.pass(10);
    }
    expect(awake()).toEqual([sandboxId]);
  });

  test("a replica takes no checkpoint while another does", async () => {
    const { server, sandbox, sandboxId } = await withDraft({ replaceDeletesFirst: true });
    await (await world.start()).read(sandbox, "draft");
    await world.pass(29);
    const before = world.count("sandboxCheckpointCreate");
    once("duringCapture", sandboxId, () => world.pass(5));
    await world.pass(2);
    expect([awake(), world.count("sandboxCheckpointCreate") - before]).toEqual([[], 1]);
    expect(await server.read(sandbox, "draft")).toBe("kept");
  });

  test("restarts do not start the idle time again", async () => {
    let { server, sandbox } = await withDraft();
    for (const _ of [1, 2, 3]) {
      await world.pass(9);
      server.crash();
      server = await world.start();
      await rescue(server);
    }
    expect(awake()).toHaveLength(1);
    await world.pass(4);
    expect(awake()).toEqual([]);
    expect(await server.read(sandbox, "draft")).toBe("kept");
  });

  test("a sandbox whose replica died is found within the hour by one that never met it", async () => {
    world = await embedWorld();
    const [doomed, other] = [await world.start(), await world.start()];
    await rescue(other);
    const { sandbox } = await doomed.prepare("acme/shop", "work");
    await doomed.write(sandbox, "draft", "kept");
    doomed.crash();
    await world.pass(62);
    expect(awake()).toEqual([]);
    expect(await other.read(sandbox, "draft")).toBe("kept");
  });

  test.each(["duringCapture", "beforeDestroy"])("a server that dies at %s loses nothing", async (moment) => {
    const { server, sandbox, sandboxId } = await withDraft();
    await world.pass(29);
    once(moment, sandboxId, server.crash);
    await world.pass(2);
    const next = await world.start();
    await rescue(next);
    await world.pass(2);
    expect(awake()).toEqual([]);
    expect(await next.read(sandbox, "draft")).toBe("kept");
  });

  test("nor does one that dies with the older checkpoints deleted, before Railway hears of the destroy", async () => {
    const { server, sandbox, sandboxId } = await withDraft();
    await world.pass(29);
    once("duringCapture", sandboxId, () => {
      // The first destroy is that of the proof's copy.
      world.railway.set({
        beforeDestroy() {
          world.railway.set({ beforeDestroy: undefined });
          world.railway.fail("sandboxDestroy", { error: "Lost on the way" });
        },
      });
    });
    await world.pass(2);
    server.crash();
    expect([awake(), world.railway.checkpoints().length]).toEqual([[sandboxId], 1]);
    await world.railway.run(sandboxId, "touch -c -d '2 minutes ago' /dev/shm/sandbox-sleep-seal");
    const next = await world.start();
    await rescue(next);
    await world.pass(2);
    expect([awake(), world.railway.checkpoints().length]).toEqual([[], 1]);
    expect(await next.read(sandbox, "draft")).toBe("kept");
  });
});

test.each(["shop", "a-name-that-is-too-long-for-a-checkpoint"])(
  "work in %s outlasts checkpoints that expire after a week, and a restart",
  async (name) => {
    world = await embedWorld({ checkpointDays: 7 });
    world.github.addRepository(`other/${name}`);
    const before = await world.start();
    const { sandbox } = await before.prepare(`other/${name}`, "work");
    await before.write(sandbox, "draft", "kept");
    await world.pass(31);
    before.crash();
    const server = await world.start();
    await rescue(server);
    await world.pass(13 * 24 * 60);
    expect([awake(), world.railway.checkpoints().length]).toEqual([[], 1]);
    expect(await server.read(sandbox, "draft")).toBe("kept");
  },
);

test.each([
  ["at a full quota", { checkpointQuota: 2 }, {}],
  ["straight after it woke", {}, { SANDBOX_IDLE_MINUTES: "1" }],
])("so does work that went to sleep %s", async (_name, options, settings) => {
  const { server, sandbox } = await withDraft({ checkpointDays: 7, ...options }, settings);
  await world.pass(5);
  await server.write(sandbox, "draft", "newer");
  await world.pass(35);
  await rescue(server);
  await world.pass(8 * 24 * 60);
  expect(await server.read(sandbox, "draft")).toBe("newer");
});

describe("a renewal", () => {
  const DAY = 24 * 60;
  const NEVER = { SANDBOX_IDLE_MINUTES: "0" };

  /** Resolves to a server that never puts a sandbox to sleep, just after it has woken one to renew it. */
  async function justWoken() {
    const { server: before, sandbox } = await withDraft();
    await world.pass(31);
    before.crash();
    await world.pass(5 * DAY);
    const server = await world.start(NEVER);
    await rescue(server);
    await world.pass(60);
    expect(awake()).toHaveLength(1);
    return { server, sandbox };
  }

  test("ends in sleep though the idle time is never, even if its server dies", async () => {
    const { server, sandbox } = await justWoken();
    server.crash();
    const next = await world.start(NEVER);
    await rescue(next);
    await world.pass(3);
    expect(awake()).toEqual([]);
    expect(await next.read(sandbox, "draft")).toBe("kept");
    await world.pass(90);
    expect(awake()).toHaveLength(1);
  });

  test("leaves the sandbox up once a call has used it", async () => {
    const { server, sandbox } = await justWoken();
    const woken = awake();
    await server.read(sandbox, "draft");
    await world.pass(90);
    expect(awake()).toEqual(woken);
  });

  test("keeps the work of a sandbox that Railway ended, and the news of when it was last saved", async () => {
    const { server, sandbox } = await withDraft({ plan: "free", checkpointDays: 7 });
    await world.pass(2);
    const crashedAt = world.clock.now();
    server.crash();
    await world.pass(10);
    const next = await world.start();
    await rescue(next);
    await world.pass(13 * DAY);
    expect([awake(), world.railway.checkpoints().length]).toEqual([[], 1]);
    const { body, notice } = await next.exec(sandbox, "cat draft");
    expect(body).toBe("kept");
    const [, savedAt] = /had ended.*\((.*)\)\. Any change made after that is gone/.exec(notice);
    expect(Date.parse(savedAt)).toBeLessThanOrEqual(crashedAt);
  });
});

test("a new server does not rule out the loss of an edit that was made just after a wake", async () => {
  const { server, sandbox } = await withDraft({ plan: "free" });
  await world.pass(31);
  await server.write(sandbox, "draft", "lost");
  server.crash();
  await world.pass(10);
  expect(await (await world.start()).exec(sandbox, "cat draft")).toMatchObject({
    body: "kept",
    notice: expect.stringMatching(/changes from after that.*gone/),
  });
});

test("a sandbox with no work keeps its other files through one lost request, and sleeps after two", async () => {
  world = await embedWorld();
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "work");
  const sleepThrough = async (times) => {
    await world.pass(29);
    world.railway.fail("sandboxCheckpointCreate", { status: 502, times });
    await world.pass(30);
    expect(awake()).toEqual([]);
  };
  await server.exec(sandbox, "echo rows >~/database");
  await sleepThrough(1);
  expect((await server.exec(sandbox, "cat ~/database")).body).toBe("rows\n");
  await sleepThrough(100);
});

describe("a full quota", () => {
  const fill = async (server, name) => {
    const { sandbox } = await server.call("sandbox_create");
    await server.call("sandbox_checkpoint", { sandbox, name });
    await server.call("sandbox_destroy", { sandbox });
  };

  test("takes the room of the oldest checkpoint with no work, and never of one with work or a name", async () => {
    world = await embedWorld({ checkpointQuota: 5 });
    const server = await world.start();
    await fill(server, "mine");
    for (const name of ["busy", "old", "recent", "new"]) {
      world.github.addRepository(`acme/${name}`);
      const { sandbox } = await server.prepare(`acme/${name}`, "work");
      if (["busy", "new"].includes(name)) await server.write(sandbox, "draft", name);
      await world.pass(31);
    }
    const labels = world.railway.checkpoints().map((name) => name.split("-").at(-1));
    expect([awake(), labels]).toEqual([[], ["mine", "acme.busy", "acme.recent", "acme.new"]]);
    expect((await server.prepare("acme/old", "work")).notice).toContain("is new");
    expect(await server.read("acme/busy#work", "draft")).toBe("busy");
  });

  test("with room for one checkpoint only, that one is replaced", async () => {
    const { server, sandbox } = await withDraft({ checkpointQuota: 1 });
    await world.pass(5);
    await server.write(sandbox, "draft", "newer");
    await world.pass(31);
    expect(awake()).toEqual([]);
    expect(await server.read(sandbox, "draft")).toBe("newer");
  });

  test("with no room, the owner is told in every result, and the sandbox sleeps once its work is pushed", async () => {
    const { server, sandbox, sandboxId } = await withDraft({ checkpointQuota: 1 });
    await fill(server, "mine");
    await world.pass(40);
    expect(awake()).toEqual([sandboxId]);
    const committed = await server.call("repository_commit", { sandbox, message: "Draft" });
    const pushed = await server.call("repository_push", { sandbox });
    for (const { notice } of [committed, pushed]) expect(notice).toMatch(/still billed.*limit of 1 checkpoints/);
    await world.pass(31);
    expect([awake(), world.railway.checkpoints()]).toEqual([[], ["mine"]]);
    expect((await server.prepare("acme/shop", "work")).notice).toContain("is new");
    expect(await server.read(sandbox, "draft")).toBe("kept");
  });

  test("a sandbox that sleeps without a checkpoint leaves no older one to bring discarded work back", async () => {
    const { server, sandbox } = await withDraft();
    await world.pass(2);
    await server.exec(sandbox, "rm draft");
    world.railway.set({ failCaptures: true });
    await world.pass(31);
    expect([awake(), world.railway.checkpoints()]).toEqual([[], []]);
  });
});
