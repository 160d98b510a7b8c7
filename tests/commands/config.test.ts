import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { scratchFolder } from "../packaging/checkout.ts";
import { connect } from "../support/client.ts";
import { CLI, startWorld, TOKEN, until } from "../support/world.ts";
import { runCommand, startCommand, startProgram } from "./command.ts";

let world;
beforeAll(async () => {
  world = await startWorld("local");
});
afterAll(() => world.close());

function save(name, values) {
  const lines = Object.entries(values).map(([key, value]) => `${key}='${value}'\r\n`);
  writeFileSync(join(world.home, name), lines.join(""));
  return join(world.home, name);
}

async function serve(args, env) {
  const { PATH, RES_OPTIONS } = world.env;
  const { printed } = startCommand(args, { PATH, HOME: world.home, RES_OPTIONS, ...env });
  await until(() => printed.stderr.includes("claude mcp add"));
  return { banner: printed.stderr, url: /listening at (\S+)/.exec(printed.stderr)[1] };
}

function serverSettings(more) {
  const { PATH, HOME, RES_OPTIONS, ...settings } = world.env;
  return { ...settings, ...more };
}

/** Pastes the banner's last line into a new shell, whose `claude` prints the header that it is given. */
function paste(banner, env) {
  const script = `claude() { printf %s "$8"; }\n${/claude mcp add.*/.exec(banner)[0]}`;
  return spawnSync("/bin/sh", ["-c", script], { cwd: "/", env, encoding: "utf8" });
}

test("the banner says what each source set and which repositories are allowed, and shows no secret", async () => {
  const file = save("banner.env", serverSettings({ ALLOWED_REPOSITORIES: "Acme/Shop, me/*", EDITOR: "vi" }));
  const { banner, url } = await serve(["--config", file], { PORT: "0", LOG_LEVEL: "warn" });
  expect(banner).toContain(`File:         ${file} sets DATA_DIR, MCP_AUTH_TOKEN, GITHUB_TOKEN,`);
  expect(banner).toContain("Ignored:      EDITOR: no such setting\n");
  expect(banner).toContain("Environment:  sets PORT (over the file's), LOG_LEVEL\n");
  expect(banner).toContain("Repositories: only acme/shop, me/*\n");
  expect(banner).not.toMatch(new RegExp(`${TOKEN}|${world.github.token}`));
  const client = await connect(url, TOKEN);
  expect(await client.refusal("repository_prepare", { repository: "other/shop" })).toContain("ALLOWED_REPOSITORIES");
});

test("the banner says so when the server would refuse its own connect line", async () => {
  const { banner } = await serve([], { ...world.env, ALLOWED_HOSTS: "localhost" });
  expect(banner).toContain("127.0.0.1 is not among them, so the address above is refused");
});

test("with the token in a file, the connect line works when it is pasted into any shell", async () => {
  const token = 'a$b`c"d#e\\f';
  const file = save("it's $HOME.env", serverSettings({ MCP_AUTH_TOKEN: token }));
  const { banner, url } = await serve(["serve", `--config=${file}`]);
  for (const env of [{}, { MCP_AUTH_TOKEN: "an-older-one" }]) {
    expect(paste(banner, env).stdout).toBe(`Authorization: Bearer ${token}`);
  }
  await expect(connect(url, token)).resolves.toBeDefined();
});

test("with the token in the environment, the connect line stops in a shell that lacks it", async () => {
  const { banner } = await serve(["--config-if-exists", join(world.home, "none.env")], world.env);
  expect(banner).toMatch(/File: +none was read.*Repositories: any that is public or that GITHUB_TOKEN reaches/s);
  expect(paste(banner, { MCP_AUTH_TOKEN: TOKEN }).stdout).toBe(`Authorization: Bearer ${TOKEN}`);
  expect(paste(banner, {})).toMatchObject({ stdout: "", stderr: expect.stringContaining("export it first") });
});

test.each([["serve"], ["doctor"], ["adopt", "an-id", "acme/shop"], ["proxy", "http://127.0.0.1:1/mcp"], ["token"]])(
  "%s reads --config, and not the usual file beside it",
  async (...args) => {
    const file = save("slip.env", { ALLOWED_REPOS: "acme/shop" });
    const usual = save("usual.env", { port: "1" });
    expect(await runCommand(["--config-if-exists", usual, ...args, "--config", file], world.env)).toEqual({
      code: 1,
      stdout: "",
      stderr: `The settings need fixing:\n- ALLOWED_REPOS, in ${file}, is not a setting. Rename it to ALLOWED_REPOSITORIES, or remove it.\n`,
    });
  },
);

test("a sandbox cannot read the file, even where it sees the folders around it", async () => {
  const prefix = join(scratchFolder(), "php");
  for (const folder of ["bin", "lib/php", "share/private"]) mkdirSync(join(prefix, folder), { recursive: true });
  writeFileSync(join(prefix, "bin/php"), "#!/bin/sh\n", { mode: 0o755 });
  writeFileSync(join(prefix, "share/public.txt"), "public\n");
  writeFileSync(join(prefix, "share/private/my.env"), "GIT_AUTHOR_NAME=private\n");
  const env = { ...world.env, PATH: `${prefix}/bin:${world.env.PATH}` };
  const client = await connect((await serve(["--config", join(prefix, "share/private/my.env")], env)).url, TOKEN);
  const { sandbox } = await client.call("sandbox_create");
  const { body } = await client.exec(sandbox, `cd ${prefix}/share; cat public.txt private/my.env 2>/dev/null`);
  expect(body).toBe("public\n");
});

test("the proxy takes its token from --config", async () => {
  const { url } = await world.start();
  const args = [CLI, "proxy", url, "--config", save("proxy.env", { MCP_PROXY_TOKEN: TOKEN })];
  const { child, ended } = startProgram(process.execPath, args, { env: { HOME: world.home }, stdio: "pipe" });
  child.stdin.end('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
  expect(JSON.parse((await ended).stdout)).toEqual({ jsonrpc: "2.0", id: 1, result: {} });
});

test("token says so when there is none to print", async () => {
  expect(await runCommand(["token"])).toMatchObject({ code: 1, stderr: expect.stringContaining("--config <file>") });
  const { stderr } = await runCommand(["token", "--config", save("empty.env", {})]);
  expect(stderr).toContain("does not set MCP_AUTH_TOKEN");
});
