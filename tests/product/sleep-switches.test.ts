import { afterEach, expect, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { git } from "../support/github/git.ts";
import { PLANS } from "../support/railway/platform.ts";
import { seeded } from "../support/random.ts";

let world;
afterEach(() => world.close());

const lostAnswers = ({ railway }) => railway.fail("sandboxCheckpointCreate", { status: 524, after: true, times: 999 });

test.each([
  ["a plan that allows no time-out", {}],
  ["a plan that refuses 0", { plan: "hobby" }],
  ["a Hobby plan that takes 0", { plan: { ...PLANS.hobby, never: true } }],
  ["a 5-minute time-out", { plan: "free" }],
  ["an open exec that defers the time-out", { plan: "free", execDefersIdle: true }],
  ["a replacement that deletes first", { replaceDeletesFirst: true }],
  ["a replacement that needs room", { replaceNeedsRoom: true, checkpointQuota: 3 }],
  ["room for one checkpoint, replaced in two steps", { checkpointQuota: 1, replaceDeletesFirst: true }],
  ["a capture that stalls the guest", { captureStallMs: 500 }],
  ["a capture that answers 524", { plan: "free" }, lostAnswers],
  ["a capture that appears two minutes after it failed", { plan: "free", captureLateMinutes: 2 }],
  ["checkpoints that expire after a week", { checkpointDays: 7 }],
])("the main job goes through a night's sleep with %s", async (_name, options, arrange) => {
  world = await embedWorld(options);
  arrange?.(world);
  const server = await world.start();
  const { sandbox } = await server.prepare("acme/shop", "fix");
  const edits = [{ oldText: "item.price", newText: "item.price * item.quantity" }];
  await server.write(sandbox, "notes.md", "first\n");
  await world.pass(5);
  await server.write(sandbox, "notes.md", "second\n");
  await world.pass(8);
  expect((await server.exec(sandbox, "node --test")).exitCode).toBe("1");
  await server.call("sandbox_edit_file", { sandbox, path: "src/cart.js", edits });
  expect((await server.exec(sandbox, "node --test")).exitCode).toBe("0");

  await world.pass(45);
  expect([world.railway.sandboxes(), world.railway.checkpoints().length]).toEqual([[], 1]);
  await world.pass(15 * 60);
  const { commit, notice } = await server.call("repository_commit", { sandbox, message: "Fix" });
  expect(notice).toContain("was asleep");
  await server.call("repository_push", { sandbox });
  const pushed = (...args) => git(world.github.gitDir("acme/shop"), args);
  expect([pushed("rev-parse", "fix"), pushed("show", "fix:notes.md")]).toEqual([commit, "second"]);
  expect(pushed("show", "fix:src/cart.js")).toContain("item.quantity");
});

test.each([
  ["answered", undefined],
  ["answered with 524", lostAnswers],
])(
  "on the Free plan, no hour of work, sleep and waking takes 80 requests, with checkpoints %s",
  async (_name, arrange) => {
    world = await embedWorld({ plan: "free" });
    arrange?.(world);
    const server = await world.start();
    await (await server.product.environment()).registry.rescue();
    const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
    const spentByMinute = [0];
    async function minute() {
      await world.pass(1);
      spentByMinute.push(world.railway.requests.length);
    }

    for (let call = 1; call <= 300; call++) {
      await (call % 3 ? server.read(sandbox, "README.md") : server.write(sandbox, `notes/${call}`, "x"));
      if (call % 5 === 0) await minute();
    }
    expect(world.railway.sandboxes().map(({ id }) => id)).toEqual([sandboxId]);
    for (let idle = 0; idle < 31; idle++) await minute();
    expect(world.railway.sandboxes()).toEqual([]);
    expect((await server.exec(sandbox, "ls notes | wc -l")).body).toBe("100\n");
    for (let again = 0; again < 30; again++) {
      await server.write(sandbox, "notes/again", String(again));
      await minute();
    }
    const hours = spentByMinute.slice(60).map((spent, start) => spent - spentByMinute[start]);
    expect(Math.max(...hours)).toBeLessThan(80);
  },
);

test("a week of ordinary use on default settings is awake for under a quarter of it, and loses nothing", {
  timeout: 240_000,
}, async () => {
  world = await embedWorld({ plan: "hobby" });
  const random = seeded(1);
  const started = world.clock.now();
  const lines = [];
  let awakeMinutes = 0;
  let server;

  async function deploy() {
    await server?.product.save();
    server?.crash();
    server = await world.start();
    await (await server.product.environment()).registry.rescue();
  }

  async function pass(minutes) {
    for (let left = minutes; left > 0; left--) {
      awakeMinutes += world.railway.sandboxes().length;
      await world.pass(1);
    }
  }

  const passUntil = (day, hour) => pass((day * 24 + hour) * 60 - (world.clock.now() - started) / 60_000);

  /** Two hours of edits, with pauses to think. It leaves a dev server running, and its last edits uncommitted. */
  async function sitting(day) {
    const { sandbox } = await server.prepare("acme/shop", "week");
    await server.exec(sandbox, "sleep 9000 # dev server", { service: true, waitSeconds: 0 });
    for (let spent = 0; spent < 120; ) {
      lines.push(`day ${day}, edit ${lines.length}\n`);
      await server.exec(sandbox, `printf '${lines.at(-1)}' >>journal`);
      if (lines.length % 10 === 0) await server.call("repository_commit", { sandbox, message: "Go on" });
      if (lines.length % 30 === 0) await server.call("repository_push", { sandbox });
      const pause = random.int(3, 20);
      await pass(pause);
      spent += pause;
    }
  }

  await deploy();
  for (const day of [0, 1, 2, 3, 4]) {
    await passUntil(day, 9);
    await sitting(day);
    if (day === 2) await deploy();
    await passUntil(day, 14);
    await sitting(day);
    await passUntil(day, 20);
    if (day % 2) await server.read("acme/shop#week", "journal");
  }
  await passUntil(7, 0);

  expect(awakeMinutes).toBeGreaterThan(20 * 60);
  expect(awakeMinutes).toBeLessThan((7 * 24 * 60) / 4);
  expect(world.railway.checkpoints()).toHaveLength(1);
  expect(await server.read("acme/shop#week", "journal")).toBe(lines.join(""));
});
