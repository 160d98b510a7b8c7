import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../support/client.ts";
import { BACKENDS, spawnServer, startWorld, TOKEN, until } from "../support/world.ts";
import { runCommand } from "./command.ts";

describe("on the local backend", () => {
  let world;
  beforeAll(async () => {
    world = await startWorld("local");
  });
  afterAll(() => world.close());

  async function startWithoutToken(dataDir) {
    const server = await spawnServer({ ...world.env, MCP_AUTH_TOKEN: "", GITHUB_TOKEN: "", DATA_DIR: dataDir });
    onTestFinished(() => server.kill());
    return server;
  }

  test("the start says the URL, the backend, where the token is, what is off, and how to connect", async () => {
    const dataDir = join(world.home, "it's $HOME");
    const server = await startWithoutToken(dataDir);
    const text = server.output();
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:[1-9]\d*\/mcp$/);
    expect(text).toMatch(/Backend: +local/);
    expect(text).toContain(`kept in ${dataDir}/token`);
    expect(text).toMatch(/Off: .*Set GITHUB_TOKEN/);
    const header = execFileSync("sh", ["-c", `printf %s ${/--header (.*)/.exec(text)[1]}`], { encoding: "utf8" });
    const token = /^Authorization: Bearer ([0-9a-f]{64})$/.exec(header)[1];
    expect(text).not.toContain(token);
    expect((await (await connect(server.url, token)).call("sandbox_list")).isError).toBe(false);
  });

  test("the token that it makes is private, shared by servers that start together, and kept", async () => {
    const dataDir = join(world.home, "kept");
    const together = await Promise.all([startWithoutToken(dataDir), startWithoutToken(dataDir)]);
    const token = readFileSync(join(dataDir, "token"), "utf8").trim();
    expect(statSync(join(dataDir, "token")).mode & 0o777).toBe(0o600);
    for (const { url } of [...together, await startWithoutToken(dataDir)]) {
      await expect(connect(url, token)).resolves.toBeDefined();
      await expect(connect(url, TOKEN)).rejects.toThrow();
    }
    writeFileSync(join(dataDir, "token"), "\n");
    await expect(startWithoutToken(dataDir)).rejects.toThrow("is empty. Delete it");
  });

  test("the start warns of a mirror that sandboxes cannot reach", async () => {
    const server = await world.start({ SANDBOX_ENV_NPM_CONFIG_REGISTRY: "http://127.0.0.1:4873" });
    await until(() => server.output().includes("4873"));
    expect(server.output()).toMatch(/^Warning: .*127\.0\.0\.1:4873.*LOCAL_NETWORK_ALLOW/m);
  });

  test("a port in use is one line that names the fix", async () => {
    const { port } = new URL((await world.start()).url);
    const { code, stderr } = await runCommand([], { ...world.env, PORT: port });
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`^Cannot listen on 127.0.0.1:${port} .* or set PORT.\n$`));
  });

  test("half a Railway configuration never falls to local", async () => {
    const dataDir = join(world.home, "never");
    const { code, stderr } = await runCommand([], { ...world.env, DATA_DIR: dataDir, RAILWAY_ENVIRONMENT_ID: "e" });
    expect(code).toBe(1);
    expect(stderr).toContain("RAILWAY_ENVIRONMENT_ID is for the Railway backend. Set RAILWAY_TOKEN too");
    expect(existsSync(dataDir)).toBe(false);
  });
});

describe("on Railway with no RAILWAY_ENVIRONMENT_ID", () => {
  let world;
  beforeAll(async () => {
    world = await startWorld("railway", { env: { RAILWAY_ENVIRONMENT_ID: "" } });
  });
  afterAll(() => world.close());

  test("a project token names its own environment, and no token is printed", async () => {
    const server = await world.start();
    expect((await server.call("sandbox_list")).isError).toBe(false);
    expect(server.output()).toMatch(/Backend: +Railway/);
    expect(server.output()).not.toMatch(new RegExp(`Off:|${TOKEN}|${world.env.RAILWAY_TOKEN}`));
  });

  test("an account token stops the start, unless calls may name a project", async () => {
    const account = { RAILWAY_TOKEN: world.railway.tokens.account };
    expect(await runCommand([], { ...world.env, ...account })).toMatchObject({
      code: 1,
      stderr: "An account token names no environment. Set RAILWAY_ENVIRONMENT_ID on the server.\n",
    });
    const server = await world.start({ ...account, ALLOWED_PROJECTS: "*" });
    expect((await server.call("sandbox_list", { projectId: world.railway.project.id })).isError).toBe(false);
  });

  test("a token that Railway refuses stops the start", async () => {
    const { code, stderr } = await runCommand([], { ...world.env, RAILWAY_TOKEN: "revoked" });
    expect(code).toBe(1);
    expect(stderr).toContain("Check RAILWAY_TOKEN");
  });

  test.each([
    ["an outage", { status: 503, times: 100 }],
    ["a rate limit", { status: 429, retryAfter: 1 }],
    ["a slow answer", { delayMs: 4000 }],
  ])("%s does not stop the start, and calls work once it is over", async (_, fault) => {
    const end = world.railway.fail("*", fault);
    const server = await world.start();
    end();
    await until(async () => !(await server.attempt("sandbox_list")).isError);
    expect(await server.kill("SIGTERM")).toBe(0);
  });
});

test.each(BACKENDS)("on %s, SIGTERM lets a call in flight finish, takes no more, and exits 0", async (backend) => {
  const world = await startWorld(backend);
  onTestFinished(world.close, 60_000);
  const [server, other] = await Promise.all([world.start(), world.start()]);
  const { sandbox } = await server.call("sandbox_create");
  const call = server.exec(sandbox, "touch began; until [ -e go ]; do sleep 0.05; done; echo finished");
  await other.exec(sandbox, "until [ -e began ]; do sleep 0.05; done");
  const exit = server.kill("SIGTERM");
  await until(() => server.output().includes("draining"));
  await expect(connect(server.url, TOKEN)).rejects.toThrow();
  await other.write(sandbox, "go", "");
  expect(await call).toMatchObject({ exitCode: "0", body: "finished\n" });
  expect(await exit).toBe(0);
});
