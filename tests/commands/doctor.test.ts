import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startWorld, until } from "../support/world.ts";
import { runCommand, startCommand } from "./command.ts";

/** The fake does not run the template's steps, so a sandbox's profile stands in for the tools that they install. */
const toolchain = (php = "8.4.16") =>
  Object.entries({
    node: "v22.22.0",
    php: `PHP ${php} (cli)`,
    composer: "Composer version 2.8.8",
    pnpm: "10.1.0",
    yarn: "1.22.22",
  })
    .map(([tool, says]) => `${tool}() { if [ "$1" = --version ]; then echo '${says}'; else command ${tool} "$@"; fi; }`)
    .join("\n");

async function setUp(backend, railway, env) {
  const world = await startWorld(backend, { railway: { profile: toolchain(), ...railway }, env });
  onTestFinished(world.close, 60_000);
  const leftovers = () =>
    world.railway
      ? [...world.railway.sandboxes(), ...world.railway.checkpoints()]
      : ["sandboxes", "checkpoints"].flatMap((folder) => readdirSync(join(world.env.DATA_DIR, folder)));
  return { ...world, leftovers, doctor: (more) => runCommand(["doctor"], { ...world.env, ...more }) };
}

const marked = (mark, text) => [...text.matchAll(new RegExp(`^${mark} +(\\S+)`, "gm"))].map(([, title]) => title);
const ALL = ["Settings", "GitHub", "Backend", "Sandbox", "Channel", "Toolchain", "Jobs", "Checkpoint", "Clean-up"];

test.each([
  ["local", {}, "the local backend"],
  ["railway", { tokenKind: "project", plan: "free" }, "project token"],
  ["railway", { tokenKind: "account" }, "account token"],
])("on %s %j every check passes, and nothing is left", async (backend, railway, says) => {
  const world = await setUp(backend, railway, { ALLOWED_REPOSITORIES: "acme/shop, other/*" });
  world.github.addRepository("acme/shop", { private: true });
  const { code, stdout } = await world.doctor();
  expect(marked("ok", stdout), stdout).toEqual(ALL);
  expect(stdout).toContain(says);
  expect(stdout).toMatch(/signed in as \S+, can push to acme\/shop\n/);
  expect(code).toBe(0);
  expect(world.leftovers()).toEqual([]);
});

test("an account token with no environment tries the first allowed project, and GitHub may be off", async () => {
  const world = await setUp("railway", { tokenKind: "account" }, { RAILWAY_ENVIRONMENT_ID: "", GITHUB_TOKEN: "" });
  const { code, stdout } = await world.doctor({ ALLOWED_PROJECTS: world.railway.project.id });
  expect(marked("off", stdout)).toEqual(["GitHub"]);
  expect(code).toBe(0);
});

test.each([
  ["GitHub", /GITHUB_TOKEN is wrong or has expired/, { env: { GITHUB_TOKEN: "ghp_expiredLongAgo0123" } }],
  ["GitHub", /acme\/typo was not found.*Check the name/, { env: { ALLOWED_REPOSITORIES: "acme/typo" } }],
  ["Backend", /Check RAILWAY_TOKEN/, { railway: { deadToken: true } }],
  ["Backend", /Set RAILWAY_ENVIRONMENT_ID/, { railway: { tokenKind: "account" }, env: { RAILWAY_ENVIRONMENT_ID: "" } }],
  ["Backend", /project token for environment .* Use that/, { env: { RAILWAY_ENVIRONMENT_ID: "production" } }],
  ["Backend", /Try again in 10 min/, { fault: ["*", { status: 429, retryAfter: 600 }] }],
  ["Sandbox", /Check that SANDBOX_PACKAGES/, { railway: { failBuilds: true }, env: { SANDBOX_PACKAGES: "typo" } }],
  ["Channel", /Try again/, { fault: ["socket", { status: 503, times: 100 }] }],
  ["Toolchain", /php 8\.3\.1.*needs php 8\.4\.x\. Railway's/, { railway: { profile: toolchain("8.3.1") } }],
  ["Checkpoint", /Try again/, { fault: ["sandboxCheckpointCreate", { status: 502, after: true }] }],
])("a failure of %s says %s, and nothing is left", async (title, advice, { railway, env, fault }) => {
  const world = await setUp("railway", railway, env);
  if (fault) world.railway.fail(...fault);
  const { code, stdout, stderr } = await world.doctor();
  expect(marked("FAIL", stdout), stdout).toEqual([title]);
  expect(/^FAIL.*/m.exec(stdout)[0]).toMatch(advice);
  expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
  for (const token of [world.env.GITHUB_TOKEN, world.env.RAILWAY_TOKEN]) expect(stdout).not.toContain(token);
  expect(world.leftovers()).toEqual([]);
});

test("a clean-up that fails names what is left, which idles out", async () => {
  const world = await setUp("railway");
  world.railway.fail("sandboxDestroy", { status: 503 });
  const { code, stdout } = await world.doctor();
  const [left, ...others] = world.leftovers();
  expect(stdout).toContain(`Still there: sandbox ${left.id}. `);
  expect({ code, others, idle: left.idleTimeoutMinutes }).toEqual({ code: 1, others: [], idle: 5 });
});

test.each(["sandboxCreate", "sandboxCheckpointCreate"])(
  "Ctrl-C during %s, arriving twice as under npm, leaves nothing",
  async (operation) => {
    const world = await setUp("railway");
    world.railway.fail(operation, { delayMs: 1000, after: true });
    const { child, printed, ended } = startCommand(["doctor"], world.env);
    await until(() => world.railway.requests.includes(operation));
    child.kill("SIGINT");
    await until(() => printed.stdout.includes("Stopping"));
    child.kill("SIGINT");
    const { code, stdout } = await ended;
    expect(stdout).toMatch(/ok +Clean-up +removed.*\n\nStopped before the end/);
    expect(code).toBe(130);
    expect(world.leftovers()).toEqual([]);
  },
);
