import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { tokenLink } from "../../../scripts/deployment/github.ts";
import { startProgram } from "../../commands/command.ts";
import { ROOT } from "../../packaging/checkout.ts";
import { connect } from "../../support/client.ts";
import { startWorld } from "../../support/world.ts";
import { startAccount } from "./account.ts";

async function setUp(settings = "") {
  const world = await startWorld("railway", { railway: { image: "debian" } });
  onTestFinished(world.close, 60_000);
  const account = await startAccount(world);
  const save = (text) => writeFileSync(join(world.home, "my.env"), text);
  save(settings);

  async function run(file, args, input, env) {
    const options = { cwd: world.home, env: { ...account.env, ...env }, stdio: "pipe" };
    const { child, ended } = startProgram(file, [...args, "--config", "my.env"], options);
    child.stdin.on("error", () => {}).end(input);
    const { code, stdout, stderr } = await ended;
    return { code, stdout, output: stdout + stderr };
  }

  return {
    world,
    account,
    save,
    /** The script itself, with the real doctor. */
    script: (input, env) => run(join(ROOT, "scripts/deploy"), [], input, env),
    /** The same with no pauses, and a doctor that only says what it was given. */
    deploy: (input, args = [], env = {}) =>
      run(process.execPath, [join(import.meta.dirname, "quick.ts"), ...args], input, env),
  };
}

test("a first run asks twice, and ends with a server that a client can use", { timeout: 240_000 }, async () => {
  const { world, account, script } = await setUp("ALLOWED_REPOSITORIES=acme/shop\nPORT=4000\nMCP_AUTH_TOKEN=dev\n");
  world.github.addRepository("acme/shop", { private: true });
  const shell = { RAILWAY_TOKEN: "another-projects-token", GITHUB_TOKEN: "the-shells-own-token" };
  const { code, output } = await script(`y\n${world.github.token}\n`, shell);
  expect(output).toMatch(
    /make the project railway-sandbox-mcp, in the workspace Personal.*for this computer: PORT, MCP_AUTH_TOKEN\nRepositories: only acme\/shop.*Go on\?.*personal-access-tokens\/new.*The server answers at.*can push to acme\/shop.*To connect Claude/s,
  );
  expect(code, output).toBe(0);

  const [service] = account.services;
  expect(service).toMatchObject({
    healthcheckPath: "/health",
    sleepApplication: false,
    domains: [{ targetPort: 3000 }],
  });
  expect(service.variables).toEqual({
    MCP_AUTH_TOKEN: expect.stringMatching(/^[0-9a-f]{64}$/),
    RAILWAY_TOKEN: world.railway.tokens.project,
    GITHUB_TOKEN: world.github.token,
    ALLOWED_REPOSITORIES: "acme/shop",
    PORT: "3000",
    RAILWAY_DEPLOYMENT_DRAINING_SECONDS: "90",
  });
  const seen = output + JSON.stringify(account.calls.map(({ argv }) => argv));
  for (const name of ["MCP_AUTH_TOKEN", "RAILWAY_TOKEN", "GITHUB_TOKEN"]) {
    expect(seen).not.toContain(service.variables[name]);
  }
  const uploaded = account.uploaded.filter((path) => !path.startsWith("src/"));
  expect(uploaded.sort().join(" ")).toBe(
    ".npmrc Dockerfile LICENSE package-lock.json package.json scripts scripts/build.ts src",
  );

  const paste = `claude() { printf %s "\${10}"; }\n${/claude mcp add.*/.exec(output)[0]}`;
  const { stdout: header } = await promisify(execFile)("/bin/sh", ["-c", paste], { env: account.env });
  const client = await connect(account.server.url, header.replace("Authorization: Bearer ", ""));
  expect((await client.prepare("acme/shop", "fix")).sandbox).toBe("acme/shop#fix");
});

test("the plan names the file's lines that are no setting", async () => {
  const { deploy } = await setUp("REPOSITORIES=acme/shop");
  expect((await deploy("n\n")).output).toContain("being no setting: REPOSITORIES");
});

test.each(["n\n", "\n", ""])("the answer %j changes nothing", async (answer) => {
  const { account, deploy } = await setUp();
  expect(await deploy(answer)).toMatchObject({ code: 1, output: expect.stringContaining("Nothing was changed") });
  expect([account.mutations, account.server]).toEqual([[], undefined]);
});

test("a second run deploys again, with the file's changes, and keeps the secrets and what was set by hand", async () => {
  const { account, deploy, save } = await setUp("GITHUB_TOKEN=from-the-file\nLOG_LEVEL=warn");
  await deploy("y\n");
  const { variables } = account.services[0];
  Object.assign(variables, { RAILWAY_DEPLOYMENT_DRAINING_SECONDS: "120", SANDBOX_IDLE_MINUTES: "10" });
  account.projects[0].name = "renamed";
  const [before, first] = [{ ...variables }, account.server];
  account.mutations.length = 0;

  save("LOG_LEVEL=warn\nSANDBOX_ENV_CI=1");
  const { code, output } = await deploy("Yes\r\n");
  expect(output).toMatch(/updates the project renamed\. It will:\n {2}- set SANDBOX_ENV_CI, from /);
  expect([code, account.mutations]).toEqual([0, ["serviceInstanceUpdate", "variableCollectionUpsert"]]);
  expect(variables).toEqual({ ...before, SANDBOX_ENV_CI: "1" });
  expect(account.server).not.toBe(first);

  await deploy("y\ntwo words\n 'a-new-token' \n", ["--new-github-token"]);
  expect(variables.GITHUB_TOKEN).toBe("a-new-token");
});

test.each(["projectCreate", "serviceCreate", "serviceDomainCreate", "variableCollectionUpsert"])(
  "when the answer to %s is lost, the next run finishes, and makes nothing twice",
  async (operation) => {
    const { world, account, deploy } = await setUp();
    account.faults[operation] = { message: "Gateway timeout", after: true };
    const failed = await deploy(`y\n${world.github.token}\n`);
    expect(failed).toMatchObject({ code: 1, output: expect.stringMatching(/Gateway timeout.*again/s) });
    expect(failed.output).not.toMatch(new RegExp(`${world.github.token}|${world.railway.tokens.project}|[0-9a-f]{64}`));
    expect((await deploy("y\n\n")).code).toBe(0);
    expect([account.projects, account.services, account.services[0].domains].map(({ length }) => length)).toEqual([
      1, 1, 1,
    ]);
  },
);

test("a GitHub token, which GitHub shows only once, is stored before anything else can fail", async () => {
  const { account, deploy } = await setUp();
  account.faults.serviceDomainCreate = { message: "Limit reached" };
  expect((await deploy("y\npasted-once\n")).output).not.toContain("Paste the token");
  account.faults.projectTokenCreate = { message: "Not Authorized" };
  expect((await deploy("y\npasted-once\n\n")).code).toBe(1);
  expect(account.services[0].variables.GITHUB_TOKEN).toBe("pasted-once");
});

test("sealed secrets are kept, and what cannot be checked without them is named", async () => {
  const { account, deploy } = await setUp("GITHUB_TOKEN=from-the-file");
  await deploy("y\n");
  const [service] = account.services;
  const before = { ...service.variables };
  service.sealed.push("MCP_AUTH_TOKEN", "RAILWAY_TOKEN");
  expect(await deploy("y\n")).toMatchObject({ code: 0, output: expect.stringContaining("Doctor was not run") });
  expect(service.variables).toEqual(before);
  expect(await deploy("", ["doctor"])).toMatchObject({
    code: 1,
    output: expect.stringContaining("Doctor was not run"),
  });
  expect(await deploy("", ["token"])).toMatchObject({ code: 1, stdout: "", output: expect.stringContaining("sealed") });
});

test("if Railway will not make the project token, it asks for one from the dashboard", async () => {
  const { world, account, deploy } = await setUp();
  account.faults.projectTokenCreate = { message: "Not Authorized" };
  const { code, output } = await deploy(`y\n\n${world.railway.tokens.project}\n`);
  expect(output).toContain(`https://railway.com/project/${account.projects[0].id}/settings/tokens`);
  expect([code, account.services[0].variables.RAILWAY_TOKEN]).toEqual([0, world.railway.tokens.project]);
});

test("a variable that Railway drops is named, and nothing is deployed without it", async () => {
  const { account, deploy } = await setUp();
  account.reserved.push("RAILWAY_TOKEN");
  expect(await deploy("y\n\n")).toMatchObject({
    code: 1,
    output: expect.stringContaining("did not keep RAILWAY_TOKEN"),
  });
  expect(account.server).toBeUndefined();
});

test("it leaves alone a project that it did not make for this user, or that was deleted", async () => {
  const { account, deploy } = await setUp();
  await deploy("y\n\n");
  const plan = async () => (await deploy("n\n")).output;
  const [project] = account.projects;
  for (const change of [{ description: null }, { deletedAt: "2026-08-01T00:00:00Z" }]) {
    account.projects[0] = { ...project, ...change };
    expect(await plan()).toContain("make the project");
  }
  account.projects[0] = project;
  expect(await plan()).toContain("updates the project");
  account.userId = "user-10";
  expect(await plan()).toContain("make the project");
});

test("with several workspaces or deployments, the user chooses", async () => {
  const { account, deploy } = await setUp();
  account.workspaces.push({ id: "workspace-2", name: "Acme" });
  expect((await deploy("3\n")).output).toContain("a number from 1 to 2");
  expect((await deploy("", ["--workspace", "Acne"])).output).toContain("Yours are: Personal, Acme.");
  await deploy("2\ny\n\n");
  const second = await deploy("y\n\n", ["--name", "it's mine", "--workspace", "personal"]);
  expect(second.output).toContain(`--name 'it'\\''s mine' --workspace personal token`);
  expect(account.projects.map(({ workspaceId }) => workspaceId)).toEqual(["workspace-2", "workspace-1"]);
  expect((await deploy("y\n")).output).toContain("several projects: it's mine, railway-sandbox-mcp");
  expect((await deploy("", ["token", "--name", "it's mine"])).stdout).toBe(
    `${account.services[1].variables.MCP_AUTH_TOKEN}\n`,
  );
});

test("it waits for the build through a failed look, and stops with the log when the build fails", async () => {
  const { account, deploy } = await setUp();
  account.statuses.push("QUEUED", "BUILDING", "FAILED");
  account.faults.deployment = { message: "Rate limited" };
  const { code, output } = await deploy("y\n\n");
  expect(output).toContain("The deployment is FAILED. Its log says why: https://railway.invalid/logs");
  expect([code, output.includes("To connect")]).toEqual([1, false]);
});

test("doctor gets the service's settings and not the shell's, and a failure of it or of the address is exit 1", async () => {
  const { account, deploy } = await setUp("ALLOWED_REPOSITORIES=acme/*");
  expect((await deploy("", ["doctor"])).output).toContain("no such deployment yet");
  const { code, output } = await deploy("y\n\n", [], { ALLOWED_REPOSITORIES: "other/*", GITHUB_TOKEN: "the-shells" });
  expect([code, /^doctor .*/m.exec(output)[0]]).toEqual([0, "doctor of acme/*, with no GitHub token"]);
  expect((await deploy("", ["doctor"], { DOCTOR_EXIT: "1" })).code).toBe(1);
  account.server = undefined;
  expect(await deploy("", ["doctor"])).toMatchObject({
    code: 1,
    output: expect.stringContaining("does not work: HTTP 502"),
  });
});

test.each([
  ["no CLI", { env: { PATH: "/nonexistent" } }, "Install the Railway CLI"],
  ["an old CLI", { state: { version: "5.9.0" } }, "must be 5.28.0 or newer, and is 5.9.0. Run: railway upgrade"],
  ["no login", { state: { isSignedIn: false } }, "try `railway login`"],
  ["a bad value", { settings: "ALLOWED_REPOSITORIES=acme" }, "ALLOWED_REPOSITORIES must be"],
  ["a misspelt name", { settings: "ALLOWED_REPOS=acme/shop" }, "Rename it to ALLOWED_REPOSITORIES"],
  [
    "a new GitHub token that the next run would replace",
    { settings: "GITHUB_TOKEN=expired", args: ["--new-github-token"] },
    "Put the new token there",
  ],
  ["an unknown flag", { args: ["--force"] }, "Usage: scripts/deploy"],
])("with %s it says what to do, before it makes anything", async (_, { env, state, settings, args }, advice) => {
  const { account, deploy } = await setUp(settings);
  Object.assign(account, state);
  expect(await deploy("y\n\n", args, env)).toMatchObject({ code: 1, output: expect.stringContaining(advice) });
  expect(account.mutations).toEqual([]);
});

test("the link asks for the permissions that the server uses, and names the owner when there is just one", () => {
  const query = (allowed) =>
    Object.fromEntries(new URL(tokenLink({ serverUrl: "https://github.com", allowed })).searchParams);
  const usual = { name: "railway-sandbox-mcp", expires_in: "90", actions: "read", statuses: "read" };
  expect(query([])).toEqual({ ...usual, contents: "write", pull_requests: "write", issues: "write" });
  expect(query(["acme/shop", "acme/*", "gitlab.com/other/lib"]).target_name).toBe("acme");
  expect(query(["acme/shop", "me/*"]).target_name).toBeUndefined();
});

test("the stand-in refuses a flag or a command that the real CLI lacks", async () => {
  const { account } = await setUp();
  for (const args of [
    ["up", "--wait"],
    ["whoami", "--yes"],
    ["token", "create"],
  ]) {
    expect((await startProgram("railway", args, { env: account.env }).ended).code).toBe(2);
  }
});
