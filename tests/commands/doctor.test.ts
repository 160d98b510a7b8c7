import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, test } from "vitest";
import { assemble } from "../../src/commands/assemble.ts";
import { DISCONNECTED_MS, doctor } from "../../src/commands/doctor.ts";
import { parseConfig } from "../../src/config/config.ts";
import { TIMING } from "../../src/sandbox/railway/timing.ts";
import { pathWith } from "../sandbox/local/support.ts";
import { startWorld, until } from "../support/world.ts";
import { runCommand, startCommand } from "./command.ts";

// These shorten only the runs in this process. The real command keeps its own waits.
DISCONNECTED_MS.railway = 500;
Object.assign(TIMING, { bootPoll: 20, gatewayPoll: 50, domains: 200 });

async function setUp({ onTestFinished }, backend, { railway, env, fault } = {}) {
  const world = await startWorld(backend, { railway: { image: "debian", ...railway }, env });
  onTestFinished(world.close, 60_000);
  if (fault) world.railway.fail(...fault);
  const leftovers = () =>
    world.railway
      ? [...world.railway.sandboxes(), ...world.railway.checkpoints()]
      : ["sandboxes", "checkpoints"].flatMap((folder) => readdirSync(join(world.env.DATA_DIR, folder)));

  async function run(more) {
    const config = parseConfig({ ...world.env, ...more });
    const runner = readFileSync(new URL("../../dist/runner.cjs", import.meta.url), "utf8");
    const product = await assemble(config, { runner, path: process.env.PATH, writeLog() {} });
    const lines = [];
    const code = await doctor(config, product, (line) => lines.push(line), new Promise(() => {})).finally(
      product.close,
    );
    return { code, stdout: lines.join("\n") };
  }
  return { ...world, leftovers, doctor: run };
}

const marked = (mark, text) => [...text.matchAll(new RegExp(`^${mark} +(\\S+)`, "gm"))].map(([, title]) => title);
/** A check's line, with those that are indented under it. */
const entryOf = (title, text) => new RegExp(`^(ok|warn|FAIL) +${title} .*(\n {18}.*)*`, "m").exec(text)?.[0];

const KEEPING = ["Toolchain", "Variables", "Jobs", "Checkpoint", "Replace", "Restore"];
const LOCAL = ["Settings", "GitHub", "Backend", "Sandbox", "Channel", ...KEEPING, "Clean-up"];
const RAILWAY = LOCAL.toSpliced(-1, 0, "Ending", "Listing", "Image", "Previews").toSpliced(3, 0, "Template");
const PRIVATE = { ALLOW_PRIVATE_NETWORK: "true" };

test.for([
  ["local", LOCAL, "the local backend"],
  ["railway", RAILWAY, "a job survived 10.0 s with no connection"],
])("on %s the command passes every check, and leaves nothing", async ([backend, checks, says], context) => {
  const env = { ALLOWED_REPOSITORIES: "acme/shop, other/*", ...PRIVATE };
  const world = await setUp(context, backend, { railway: { plan: "free" }, env });
  world.github.addRepository("acme/shop", { private: true });
  const { code, stdout, stderr } = await runCommand(["doctor"], world.env);
  // On a busy machine, a write can be slow enough for a warning. A machine may give sandboxes no network.
  context.expect(marked("(?:ok|warn(?= +(?:Checkpoint|Sandbox)))", stdout), stdout).toEqual(checks);
  context.expect(stdout).toContain(says);
  context.expect(stdout).toMatch(/^railway-sandbox-mcp \d\S+, Node\.js \d/m);
  context.expect(stdout).toMatch(/signed in as \S+, can push to acme\/shop\n/);
  context.expect({ code, stderr, left: world.leftovers() }).toEqual({ code: 0, stderr: "", left: [] });
});

test("a local sandbox with no network is a warning, with its cause", async (context) => {
  const world = await setUp(context, "local");
  const PATH = pathWith({ nft: "echo 'not supported' >&2; exit 1" });
  const { stdout } = await runCommand(["doctor"], { ...world.env, PATH });
  context.expect(entryOf("Sandbox", stdout)).toMatch(/^warn .*no internet: .*(not supported|lacks|tun)/);
});

describe.concurrent("on Railway", () => {
  test("it counts its requests, which fit the Free plan's hour on a bad day, and names what it cannot show", async (context) => {
    const railway = { plan: "free", bootMs: 30, failBuilds: true, reservedNames: "refused", captureStallMs: 1000 };
    const turnAway = { at: "command", code: 1008, ms: 200 };
    const world = await setUp(context, "railway", { railway: { ...railway, turnAway }, env: PRIVATE });
    const { code, stdout } = await world.doctor();
    context.expect(stdout).toMatch(new RegExp(`Requests +${world.railway.requests.length} to`));
    context.expect(world.railway.requests.length).toBeLessThan(80);
    context.expect(stdout).toMatch(/cannot show:\n +- what checkpoints cost/);
    context.expect(code, stdout).toBe(0);
  });

  test("an account token with no environment tries the first allowed project, and checks may be off", async (context) => {
    const env = { RAILWAY_ENVIRONMENT_ID: "", GITHUB_TOKEN: "" };
    const world = await setUp(context, "railway", { railway: { tokenKind: "account" }, env });
    const { code, stdout } = await world.doctor({ ALLOWED_PROJECTS: world.railway.project.id });
    context.expect(stdout).toContain("account token");
    context.expect([code, marked("off", stdout)]).toEqual([0, ["GitHub", "Previews"]]);
  });

  test.for([
    [
      {},
      {
        Image: /^ok.*Debian GNU\/Linux 13 .*, node v24\.1\.0.*\n.*RAILWAY_\* are kept/,
        Listing: /one page of 2\. .* leaves out a destroyed sandbox, and lists a running one/,
      },
    ],
    [
      { image: "ubuntu", reservedNames: "dropped", activeFilters: false, captureStallMs: 3500 },
      {
        Toolchain: /^warn.*could not get php 8\.4 \(it has 8\.5\.1\)/s,
        Image: /Ubuntu 26\.04.*are dropped/s,
        Listing: /lists a destroyed sandbox/,
        Checkpoint: /^warn.*stalls the sandbox/,
        Replace: /^ok.*listed at each look/,
      },
    ],
    [
      {
        failBuilds: true,
        reservedNames: "refused",
        pageSize: 1,
        replaceDeletesFirst: true,
        duringCapture: () => sleep(2000),
      },
      {
        Template: /^warn.*build failed.*plain image/,
        Toolchain: /^warn.*php 8\.4\.1.*A job installed them/s,
        Image: /are refused .*is reserved/,
        Listing: /pages of 1\./,
        Replace: /^warn.*missing meanwhile/,
      },
    ],
    [{ turnAway: { at: "hello", code: 4001, ms: 100 } }, { Channel: /^warn.*turned the first away.*4001/ }],
  ])("it measures a Railway with %j, and passes", async ([railway, entries], context) => {
    const world = await setUp(context, "railway", { railway });
    const { code, stdout } = await world.doctor();
    for (const [title, says] of Object.entries(entries)) context.expect(entryOf(title, stdout), stdout).toMatch(says);
    context.expect([code, world.leftovers()], stdout).toEqual([0, []]);
  });

  const account = { tokenKind: "account" };
  test.for([
    ["GitHub", /GITHUB_TOKEN is wrong or has expired/, { env: { GITHUB_TOKEN: "ghp_expiredLongAgo0123" } }],
    ["GitHub", /acme\/typo was not found.*Check the name/, { env: { ALLOWED_REPOSITORIES: "acme/typo" } }],
    ["Backend", /Check RAILWAY_TOKEN/, { railway: { deadToken: true } }],
    ["Backend", /Set RAILWAY_ENVIRONMENT_ID/, { railway: account, env: { RAILWAY_ENVIRONMENT_ID: "" } }],
    ["Backend", /project token for environment .* Use that/, { env: { RAILWAY_ENVIRONMENT_ID: "production" } }],
    ["Backend", /Try again in 10 min/, { fault: ["*", { status: 429, retryAfter: 600 }] }],
    ["Template", /Check RAILWAY_TOKEN/, { fault: ["sandboxTemplateBuild", { error: "Not Authorized" }] }],
    ["Sandbox", /failed to start/, { railway: { image: undefined, failBoots: true } }],
    ["Channel", /Try again/, { fault: ["socket", { status: 503, times: 100 }] }],
    ["Toolchain", /Missing: typo \(in SANDBOX_PACKAGES\)/, { env: { SANDBOX_PACKAGES: "jq,typo" } }],
    ["Toolchain", /Missing: git-lfs, php, .*Failed to fetch\n +== sources failed/s, { railway: { mirrorDown: true } }],
    ["Variables", /SANDBOX_ENV_\* are lost/, { railway: { dropVariables: true } }],
    ["Checkpoint", /could not be taken/, { railway: { failCaptures: true } }],
    ["Replace", /Try again/, { fault: ["sandboxCheckpoints", { status: 502, times: 100 }] }],
    ["Restore", /Expected "second capture", but got "first/, { railway: { keepOldCheckpoints: true } }],
    ["Ending", /still takes heartbeats/, { railway: { ignoredDestroys: 1 } }],
    ["Listing", /live sandbox is not listed/, { railway: { emptyListings: true } }],
    [
      "Image",
      /has no git/,
      { railway: { profile: "[ -e ~/.image-packages ] || [ -z $SANDBOX_JOB ] || git() { false; }" } },
    ],
    ["Previews", /had no domain/, { railway: { domainsMs: 3_600_000 }, env: PRIVATE }],
  ])("a failure of %s says %s, and nothing is left", async ([title, advice, options], context) => {
    const world = await setUp(context, "railway", options);
    const { code, stdout } = await world.doctor();
    context.expect(marked("FAIL", stdout), stdout).toEqual([title]);
    context.expect(entryOf(title, stdout)).toMatch(advice);
    context.expect([code, world.leftovers()]).toEqual([1, []]);
  });

  test("a capture that succeeds, though it answers 524, passes", async (context) => {
    const fault = ["sandboxCheckpointCreate", { status: 524, after: true, times: 2 }];
    const world = await setUp(context, "railway", { fault });
    const { code, stdout } = await world.doctor();
    for (const title of ["Checkpoint", "Replace"]) context.expect(entryOf(title, stdout)).toMatch(/answer was lost/);
    context.expect([code, world.leftovers()], stdout).toEqual([0, []]);
  });

  test("no secret is printed, even when Railway quotes it", async (context) => {
    const world = await setUp(context, "railway", {
      env: { SANDBOX_ENV_KEY: "sk_live", SANDBOX_ENV_URL: "db:sk_live/9" },
    });
    const secrets = ["MCP_AUTH_TOKEN", "GITHUB_TOKEN", "RAILWAY_TOKEN", "SANDBOX_ENV_KEY", "SANDBOX_ENV_URL"];
    world.railway.fail("sandboxCreate", { error: `Bad input: ${secrets.map((name) => world.env[name]).join(" ")}` });
    const { stdout } = await world.doctor();
    context.expect(stdout).toContain('"Bad input: [redacted] [redacted] [token] [redacted] [redacted]"');
  });

  test("a clean-up that fails names what is left, which idles out", async (context) => {
    const world = await setUp(context, "railway", { fault: ["sandboxDestroy", { status: 503, times: 100 }] });
    const { code, stdout } = await world.doctor();
    context.expect(world.leftovers().map((left) => left.idleTimeoutMinutes)).toEqual([5, 5, 5]);
    for (const { id } of world.leftovers()) context.expect(entryOf("Clean-up", stdout)).toContain(`sandbox ${id}`);
    context.expect(code).toBe(1);
  });
});

test("a job that is killed 3 s after its connection drops fails the command", async (context) => {
  const world = await setUp(context, "railway", { railway: { killAllAfterMs: 3000 } });
  const { code, stdout } = await runCommand(["doctor"], world.env);
  context.expect(marked("FAIL", stdout), stdout).toEqual(["Jobs"]);
  context.expect([code, world.leftovers()]).toEqual([1, []]);
});

test.for(["sandboxCreate", "sandboxCheckpointCreate"])(
  "Ctrl-C during %s, arriving twice as under npm, leaves nothing",
  async (operation, context) => {
    const world = await setUp(context, "railway", { fault: [operation, { delayMs: 1000, after: true }] });
    const { child, printed, ended } = startCommand(["doctor"], world.env);
    await until(() => world.railway.requests.includes(operation), 50_000);
    child.kill("SIGINT");
    await until(() => printed.stdout.includes("Stopping"));
    child.kill("SIGINT");
    const { code, stdout } = await ended;
    context.expect(stdout).toMatch(/ok +Clean-up +removed.*\n\nStopped before the end/s);
    context.expect([code, world.leftovers()]).toEqual([130, []]);
  },
);
