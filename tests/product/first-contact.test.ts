import { describe, expect, onTestFinished, test } from "vitest";
import { TIMING } from "../../src/sandbox/railway/timing.ts";
import { embedWorld } from "../support/embedded.ts";
import { git } from "../support/github/git.ts";
import { startWorld } from "../support/world.ts";

const FIX = { path: "src/cart.js", edits: [{ oldText: "item.price", newText: "item.price * item.quantity" }] };
const PREVIEW = { networkIsolation: "PRIVATE", ports: [3000] };
const turnAway = (at, code) => ({ turnAway: { at, code, ms: 1500 } });

/** A row has the fake's switches, then whether the plain image is used, the model's notice, and prepare's options. */
describe.concurrent("the main job, on a Railway where", () => {
  test.for([
    ["the build fails", { image: "debian", failBuilds: true }, { plain: true }],
    ["the template does not boot", { image: "debian", failTemplateBoots: true }, { plain: true }],
    ["the image has only PHP 8.5", { image: "ubuntu" }, { hears: /php 8\.4 \(it has 8\.5/ }],
    ["it has only PHP 8.5 and the build fails", { image: "ubuntu", failBuilds: true }, { plain: true, hears: /8\.5/ }],
    ["the mirrors are down", { image: "debian", mirrorDown: true }, { plain: true, hears: /without.* php, composer/ }],
    ["a first token is refused", turnAway("token")],
    ["a first socket is closed with 1008", turnAway("hello", 1008)],
    ["a first command is closed with 1008", turnAway("command", 1008)],
    ["a first command runs nothing", turnAway("exit")],
    ["sessions are at their limit", turnAway("hello", 4001)],
    ["the proxy is slow", { routeMs: 700, dialBackMs: 300 }],
    ["RAILWAY_* names are refused", { reservedNames: "refused" }],
    ["RAILWAY_* names are dropped", { reservedNames: "dropped" }],
    ["domains are listed late", { domainsMs: 1000 }, { options: PREVIEW }],
    ["listings come in pages", { pageSize: 2 }],
    ["line ends are CRLF and the profile talks", { crlf: true, profile: "echo Welcome" }],
  ])("%s", async ([, railway, { plain, hears = /^$/, options } = {}], { expect, onTestFinished }) => {
    const world = await startWorld("railway", { railway, env: { ALLOW_PRIVATE_NETWORK: "true" } });
    onTestFinished(world.close);
    world.github.addRepository("acme/shop", { fixture: "node-shop", private: true });
    const server = await world.start();

    const { sandbox, sandboxId, previewUrls } = await server.prepare("acme/shop", "fix", options);
    if (options) expect(previewUrls).toMatch(/^https:\/\/app-3000/);
    const failing = await server.exec(sandbox, "npm test");
    expect(failing.exitCode).toBe("1");
    // The install may be over by now. If not, the model does as it is told.
    const jobId = /Job (\w+) is installing/.exec(failing.notice)?.[1];
    const told = jobId ? await server.call("sandbox_job_output", { sandbox, jobId }) : failing;
    expect(told.notice ?? "").toMatch(hears);
    expect(world.railway.sandboxes()[0].input.template === undefined).toBe(plain === true);
    await server.call("sandbox_edit_file", { sandbox, ...FIX });

    // Another server must find the same sandbox, behind newer ones that have ended.
    world.railway.seedDestroyed(3);
    const other = await world.start();
    expect((await other.exec(sandbox, "npm test")).exitCode).toBe("0");
    await other.call("repository_commit", { sandbox, message: "Count quantities" });
    expect((await other.call("repository_push", { sandbox })).status).toBe("pushed");
    expect(git(world.github.gitDir("acme/shop"), ["show", "fix:src/cart.js"])).toContain("item.quantity");
    expect(world.railway.sandboxes().map(({ id }) => id)).toEqual([sandboxId]);
  });
});

test("while execs are closed with 1008 prepare is pending, and then it is ready, with one sandbox", async () => {
  const world = await embedWorld({ turnAway: { at: "command", code: 1008, ms: 3_600_000 } });
  onTestFinished(world.close);
  const server = await world.start({}, { answerMs: 43_000, pendingMs: 200 });
  while (world.count("generateShellToken") < 2) {
    expect((await server.attempt("repository_prepare", { repository: "acme/shop" })).status).toBe("pending");
  }
  world.railway.set({ turnAway: undefined });
  const { status, sandboxId } = await server.call("repository_prepare", { repository: "acme/shop" });
  expect([status, world.railway.sandboxes().map(({ id }) => id)]).toEqual(["ready", [sandboxId]]);
});

test("a new sandbox that is closed with 1008 for good is an error, and is not left billing", async () => {
  const { gateway } = TIMING;
  TIMING.gateway = 100;
  const world = await embedWorld({ turnAway: { at: "command", code: 1008, ms: 3_600_000 } });
  onTestFinished(() => world.close().finally(() => Object.assign(TIMING, { gateway })));
  const server = await world.start();
  await expect(server.prepare("acme/shop")).rejects.toThrow(/1008.*It has been destroyed\. Try again/);
  expect(world.railway.sandboxes()).toEqual([]);
  world.railway.set({ turnAway: undefined });
  expect((await server.prepare("acme/shop")).status).toBe("ready");
});
