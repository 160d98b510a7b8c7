import { describe, test } from "vitest";
import { startWorld, until } from "../support/world.ts";

/** Each case has a real server of its own, since several wait out a real time-out. */
async function setUp({ onTestFinished }, options = {}) {
  const world = await startWorld("railway", { railway: options });
  onTestFinished(world.close);
  world.github.addRepository("acme/shop", { private: true });
  const server = await world.start();
  await until(() => world.railway.requests.includes("sandboxes"));
  return { world, server, railway: world.railway };
}
const SHOP = { repository: "acme/shop", branch: "work" };

describe.concurrent("when Railway fails", () => {
  test("a 429 says when to try again, nothing is spent until then, and warm calls go on", async (context) => {
    const { server, railway } = await setUp(context);
    const { sandbox } = await server.prepare("acme/shop");
    railway.fail("*", { status: 429, retryAfter: 600 });
    context.expect(await server.refusal("sandbox_create")).toMatch(/10 min/);
    const spent = railway.requests.length;
    context.expect(await server.refusal("sandbox_list")).toMatch(/min/);
    context.expect((await server.exec(sandbox, "echo warm")).body).toBe("warm\n");
    context.expect(railway.requests).toHaveLength(spent);
  });

  test.for([
    ["a 5xx", "sandboxes", { status: 502, times: 99 }, /502/],
    ["a hang", "sandboxes", { hang: true, times: 99 }, /did not answer|in time|timed out/i],
    ["an unreadable marker", "generateShellToken", { status: 500, times: 99 }, /could not be read/],
  ])("%s during discovery is an error, never a second sandbox", async ([, operation, fault, message], context) => {
    const { world, server, railway } = await setUp(context);
    const { sandboxId } = await server.prepare("acme/shop");
    const heal = railway.fail(operation, fault);
    const fresh = await world.start();
    await context.expect(fresh.call("repository_prepare", SHOP)).rejects.toThrow(message);
    heal();
    context.expect((await fresh.call("repository_prepare", SHOP)).sandboxId).toBe(sandboxId);
    context.expect(railway.sandboxes()).toHaveLength(1);
  });

  test("a create whose answer is lost is found, not repeated", async (context) => {
    const { server, railway } = await setUp(context);
    railway.fail("sandboxCreate", { status: 504, after: true });
    const { sandboxId } = await server.call("repository_prepare", SHOP);
    context.expect(railway.sandboxes().map(({ id }) => id)).toEqual([sandboxId]);
  });

  test.for([
    ["a dead token", { deadToken: true }, /RAILWAY_TOKEN|token/],
    ["a failed boot", { failBoots: true }, /start|boot/],
  ])("%s is a clear error that leaves nothing behind, and passes", async ([, trouble, message], context) => {
    const { server, railway } = await setUp(context);
    railway.set(trouble);
    await context.expect(server.call("repository_prepare", SHOP)).rejects.toThrow(message);
    context.expect(railway.sandboxes()).toEqual([]);
    railway.set({ deadToken: false, failBoots: false });
    context.expect((await server.call("repository_prepare", SHOP)).status).toBe("ready");
  });

  test("a full quota names the way out", async (context) => {
    const { server, railway } = await setUp(context, { plan: "free" });
    for (let count = 0; count < 10; count++) await railway.addSandbox({});
    await context.expect(server.call("repository_prepare", SHOP)).rejects.toThrow("Destroy a sandbox");
  });

  test("on a half-open socket a read and a command go through once, and a write says that it may not have", async (context) => {
    const { server, railway } = await setUp(context);
    const { sandbox } = await server.prepare("acme/shop");
    railway.freezeSockets();
    const [text, job, refusal] = await Promise.all([
      server.read(sandbox, "README.md"),
      server.exec(sandbox, "echo ran >>runs; git fetch && cat runs"),
      server.refusal("sandbox_write_file", { sandbox, path: "file", content: "x" }),
    ]);
    context.expect([text, job.body]).toEqual(["# acme/shop\n", "ran\n"]);
    context.expect(refusal).toMatch(/outcome is unknown.*Read the file/);
  });

  test.for([
    ["noise", "<html>\n"],
    ["broken JSON", "{nope\n"],
    ["an endless line", "x".repeat(300_000)],
    ["a flood of streams", Array.from({ length: 70 }, (_, id) => `{"large":${id}}\n`).join("")],
    [
      "replies of the wrong shape",
      Array.from({ length: 50 }, (_, id) => `{"id":${id},"value":{"fields":7}}\n`).join(""),
    ],
  ])("a runner that sends %s is replaced, and its command runs once", async ([, garbage], context) => {
    const { server, railway } = await setUp(context);
    const { sandbox, sandboxId } = await server.prepare("acme/shop");
    const job = server.exec(sandbox, "echo ran >>/tmp/runs; until [ -e /tmp/go ]; do sleep 0.05; done; cat /tmp/runs");
    await until(async () => (await railway.run(sandboxId, "test -e /tmp/runs")).exitCode === 0);
    const opened = () => railway.requests.filter((name) => name === "generateShellToken").length;
    railway.injectOutput(garbage);
    await until(() => opened() === 2);
    await railway.run(sandboxId, "touch /tmp/go");
    context.expect((await job).body).toBe("ran\n");
  });

  test("a command whose sandbox ends under it is not run again in the restored one", async (context) => {
    const { server, railway } = await setUp(context, { plan: "hobby" });
    const { sandbox, sandboxId } = await server.prepare("acme/shop");
    const refusal = server.refusal("sandbox_exec", { sandbox, command: "touch /tmp/started; sleep 900" });
    await until(async () => (await railway.run(sandboxId, "test -e /tmp/started")).exitCode === 0);
    await railway.expire(sandboxId);
    context.expect(await refusal).toContain("outcome is unknown");
    context.expect(railway.sandboxes()).toEqual([]);
  });

  test("a full disk is named, spoils no file, and can be cleared with a command, even by a new server", async (context) => {
    const { world, server } = await setUp(context, { diskBytes: 8_000_000 });
    const { sandbox } = await server.prepare("acme/shop", "work");
    await server.write(sandbox, "draft", "kept");
    await server.exec(sandbox, "cat /dev/zero >~/filler");
    const content = "x".repeat(2_000_000);
    context
      .expect(await server.refusal("sandbox_write_file", { sandbox, path: "draft", content }))
      .toContain("disk is full");
    context.expect(await server.refusal("repository_commit", { sandbox, message: "m" })).toContain("disk is full");
    context.expect((await server.exec(sandbox, "cat draft; cat /dev/zero >>~/filler")).body).toMatch(/^kept/);
    const fresh = await world.start();
    context.expect((await fresh.exec(sandbox, "rm ~/filler; cat draft")).body).toBe("kept");
    context.expect((await fresh.call("repository_commit", { sandbox, message: "m" })).commit).toHaveLength(40);
  });
});
