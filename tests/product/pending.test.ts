import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import { embedWorld } from "../support/embedded.ts";
import { until } from "../support/world.ts";

let world;
let server;
beforeEach(async () => {
  world = await embedWorld({ plan: "hobby" });
  server = await world.start({}, { answerMs: 4000, pendingMs: 200 });
});
afterEach(() => world.close());

const slow = (operation, delayMs = 1000) => world.railway.fail(operation, { delayMs });
const hook = (sandbox, name, content) =>
  server.call("sandbox_write_file", { sandbox, path: `.git/hooks/${name}`, content, executable: true });

async function joined(name, args) {
  expect(await server.attempt(name, args)).toMatchObject({ status: "pending", isError: false });
  return server.call(name, args);
}

test.each(["sandboxTemplateBuild", "sandboxCreate"])(
  "prepare answers pending during a slow %s, and does it once",
  async (step) => {
    slow(step);
    expect((await joined("repository_prepare", { repository: "acme/shop" })).status).toBe("ready");
    expect([world.count("sandboxTemplateBuild"), world.railway.sandboxes().length]).toEqual([1, 1]);
  },
);

test("a slow clone is joined", async () => {
  world.railway.set({
    profile:
      'export GIT_CONFIG_COUNT=0; git() { [[ " $* " != *" fetch "* ]] || sleep 0.5; command git "$@"; }; export -f git',
  });
  const prepared = await joined("repository_prepare", { repository: "acme/shop" });
  expect(await server.read(prepared.sandbox, "README.md")).toContain("shop");
});

test("a create that finished between two calls is handed over, and the next call makes a new one", async () => {
  slow("sandboxCreate", 500);
  expect((await server.attempt("sandbox_create")).status).toBe("pending");
  await until(() => world.railway.sandboxes().length === 1);
  await sleep(700);
  const { sandbox } = await server.call("sandbox_create");
  expect(world.railway.sandboxes().map(({ id }) => id)).toEqual([sandbox]);
  await Promise.all([server.attempt("sandbox_create"), server.attempt("sandbox_create")]);
  await until(() => world.railway.sandboxes().length === 3);
});

test("a prepare that finished unseen is not taken for the state of now", async () => {
  slow("sandboxCreate", 500);
  expect((await server.attempt("repository_prepare", { repository: "acme/shop", branch: "a" })).status).toBe("pending");
  await server.prepare("acme/shop", "b");
  await server.prepare("acme/shop", "c");
  const { sandbox } = await server.prepare("acme/shop", "a");
  expect((await server.exec(sandbox, "git branch --show-current")).body).toBe("a\n");
});

test("a slow checkpoint, commit and push each happen once, and a failure reaches the repeated call", async () => {
  const { sandbox } = await server.prepare("acme/shop", "work");
  slow("sandboxCheckpointCreate");
  expect((await joined("sandbox_checkpoint", { sandbox, name: "mine" })).status).toBe("saved");
  expect(world.count("sandboxCheckpointCreate")).toBe(1);

  await server.write(sandbox, "draft", "x");
  await hook(
    sandbox,
    "pre-commit",
    "#!/bin/sh\necho commit >>/tmp/hooks; sleep 0.7; test -e /tmp/fixed || { echo lint failed; exit 1; }\n",
  );
  await hook(sandbox, "pre-push", "#!/bin/sh\necho push >>/tmp/hooks; sleep 0.7\n");
  await expect(joined("repository_commit", { sandbox, message: "Work" })).rejects.toThrow("lint failed");
  await server.write(sandbox, "/tmp/fixed", "");
  const { commit } = await joined("repository_commit", { sandbox, message: "Work" });
  expect((await joined("repository_push", { sandbox })).commit).toBe(commit);
  expect((await server.call("repository_push", { sandbox })).status).toBe("upToDate");
  expect(await server.read(sandbox, "/tmp/hooks")).toBe("commit\ncommit\npush\n");
});

test("a command that met a slow restore has not run, so repeating it runs it once", async () => {
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.product.save();
  await world.railway.expire(sandboxId);
  await until(() => world.railway.openSockets() === 0);
  slow("sandboxCreate", 2500);
  const result = await joined("sandbox_exec", { sandbox, command: "echo ran >>runs; cat runs" });
  expect(result).toMatchObject({ body: "ran\n", notice: expect.stringContaining("restored") });
  expect(world.count("sandboxCreate")).toBe(3);
});

test("a commit that finished between two calls is not made twice", async () => {
  const { sandbox, sandboxId } = await server.prepare("acme/shop", "work");
  await server.write(sandbox, "draft", "x");
  await hook(sandbox, "post-commit", "#!/bin/sh\nsleep 0.5; echo more >>draft; touch /tmp/done\n");
  expect((await server.attempt("repository_commit", { sandbox, message: "Work" })).status).toBe("pending");
  await until(async () => (await world.railway.run(sandboxId, "test -e /tmp/done")).exitCode === 0);
  await server.call("repository_diff", { sandbox });
  const { commit } = await server.call("repository_commit", { sandbox, message: "Work" });
  expect((await server.exec(sandbox, "git rev-list origin/main..")).body).toBe(`${commit}\n`);
});

test("a checkpoint that finished before a later change is made again", async () => {
  const { sandbox } = await server.call("sandbox_create");
  const args = { sandbox, name: "mine", replace: true };
  slow("sandboxCheckpointCreate", 400);
  expect((await server.attempt("sandbox_checkpoint", args)).status).toBe("pending");
  await until(() => world.railway.checkpoints().length === 1);
  await server.exec(sandbox, "sleep 0.3; echo later >file");
  await server.call("sandbox_checkpoint", args);
  expect(await server.read((await server.call("sandbox_create", { checkpoint: "mine" })).sandbox, "file")).toBe(
    "later\n",
  );
});

test("a call that is done again and fails says that the first one had succeeded", async () => {
  const { sandbox } = await server.call("sandbox_create");
  slow("sandboxCheckpointCreate", 400);
  expect((await server.attempt("sandbox_checkpoint", { sandbox, name: "mine" })).status).toBe("pending");
  await until(() => world.railway.checkpoints().length === 1);
  await server.exec(sandbox, "sleep 0.3");
  await expect(server.call("sandbox_checkpoint", { sandbox, name: "mine" })).rejects.toThrow(/status: saved.*replace/s);
});
