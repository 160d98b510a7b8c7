import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { meantName } from "../../src/config/misspelt.ts";
import { isSetting, SERVER_NAMES } from "../../src/config/names.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { scratchFolder } from "../packaging/checkout.ts";
import { seeded } from "../support/random.ts";

function load(content, environment = {}) {
  const file = join(scratchFolder(), "my.env");
  writeFileSync(file, content);
  return loadSettings(file, environment, "server");
}

const loadEnvironment = (environment, reader = "server") => loadSettings(undefined, environment, reader);

test("a name with a space for its value does not swallow the next line", async () => {
  const { env } = await load("GITHUB_TOKEN= \nALLOWED_REPOSITORIES=acme/shop\n");
  expect(parseConfig(env).workspaces).toMatchObject({ githubToken: undefined, rules: { allowed: ["acme/shop"] } });
});

test("a file reads the same however it is laid out", async () => {
  const wanted = { GIT_AUTHOR_NAME: "Zoë Ng", ALLOWED_REPOSITORIES: "acme/shop,me/*", SANDBOX_ENV_KEY: "a=b" };
  for (let seed = 0; seed < 200; seed++) {
    const { pick, text, list } = seeded(seed);
    const gap = () => text(0, 2, [" ", "\t", "\u00a0"]);
    const filler = () =>
      list(0, 2, () => gap() + pick(["", "# it's a note", "#PORT=1", "GITHUB_TOKEN=", 'HOST=""']) + gap());
    const lines = Object.entries(wanted).flatMap(([name, value]) => {
      const quote = pick(["", "'", '"']);
      const assignment = `${pick(["", "export "])}${name}${gap()}=${gap()}${quote}${value}${quote}`;
      return [...filler(), gap() + assignment + gap() + pick(["", " # why"])];
    });
    const end = pick(["\n", "\r\n", "\r"]);
    const content = pick(["", "\uFEFF"]) + lines.join(end) + pick(["", end]);
    expect((await load(content)).fromFile, `seed ${seed}`).toEqual(wanted);
  }
});

test("a quoted value may span lines", async () => {
  const { fromFile } = await load('SANDBOX_ENV_KEY="-----BEGIN\nQUJD=\n-----END"\nPORT=1\n');
  expect(fromFile).toEqual({ SANDBOX_ENV_KEY: "-----BEGIN\nQUJD=\n-----END", PORT: "1" });
});

test.each([
  ["UTF-16", Buffer.from("\uFEFFPORT=1\r\n", "utf16le")],
  ["UTF-16 with no mark", Buffer.from("PORT=1\r\n", "utf16le")],
  ["big-endian UTF-16", Buffer.from("\uFEFFPORT=1\r\n", "utf16le").swap16()],
  ["Latin-1", Buffer.from("GIT_AUTHOR_NAME=Zoë Ng\n", "latin1")],
])("a file in %s is refused, with the fix", async (_, bytes) => {
  await expect(load(bytes)).rejects.toThrow(/my\.env is not UTF-8 text\. Save it as UTF-8/);
});

test.each([
  ["set ALLOWED_REPOSITORIES=secret/shop", 2],
  ['$env:ALLOWED_REPOSITORIES = "secret/shop"', 2],
  ["ALLOWED REPOSITORIES=secret/shop", 2],
  ["ALLOWED_REPOSITORIES secret/shop", 2],
  ["ALLOWED_REPOSITORIES=acme/shop,\n  secret/shop", 3],
  ["GITHUB_TOKEN=\nsecret", 3],
  ["MCP_AUTH_TOKEN=\nsecretQ8ZrT1mXw4Lk9Vb2==", 3],
  ["GITHUB_TOKEN:\nALLOWED_REPOSITORIES=secret/shop", 2],
  ['GIT_AUTHOR_NAME="Zoe\nset ALLOWED_REPOSITORIES=secret/shop\nLOG_LEVEL="info"', 3],
  ['GIT_AUTHOR_NAME="Zoe\nset ALLOWED_REPOSITORIES=secret/shop\n# the "usual" level', 3],
  ['{"GITHUB_TOKEN": "secret"}', 2],
])("%j is refused by its line, and not quoted", async (lines, number) => {
  const error = await load(`PORT=1\n${lines}\n`).catch((thrown) => thrown);
  expect(error.message).toMatch(new RegExp(`^Line ${number} of .*my.env is not a setting`));
  expect(error.message).not.toContain("secret");
});

test.each([
  ['GIT_AUTHOR_NAME="Zoe\nALLOWED_REPOSITORIES=secret/shop\nGIT_AUTHOR_EMAIL=zoe@example.com"', "GIT_AUTHOR_NAME"],
  ["export GIT_AUTHOR_NAME=Zoe ALLOWED_REPOSITORIES=secret/shop", "GIT_AUTHOR_NAME"],
  ["SANDBOX_ENV_CI=1ALLOWED_REPOSITORIES=secret/shop", "SANDBOX_ENV_CI"],
])("%j is refused, since one value has swallowed a setting", async (lines, name) => {
  const error = await load(lines).catch((thrown) => thrown);
  expect(error.message).toMatch(new RegExp(`value of ${name}, in .*, holds ALLOWED_REPOSITORIES=`));
  expect(error.message).not.toContain("secret");
});

test("a file that is missing, or a folder, is refused by its path", async () => {
  const folder = scratchFolder();
  for (const path of [join(folder, "none.env"), folder]) {
    await expect(loadSettings(path, {}, "server")).rejects.toThrow(`The settings file ${path} cannot be read`);
  }
});

test("the environment wins over the file, unless its value is empty", async () => {
  const { env } = await load("PORT=1\nALLOWED_REPOSITORIES=acme/shop", { PORT: "2", ALLOWED_REPOSITORIES: " " });
  expect(parseConfig(env)).toMatchObject({ port: 2, workspaces: { rules: { allowed: ["acme/shop"] } } });
});

test.each([
  ["ALLOWED_REPOS", "ALLOWED_REPOSITORIES"],
  ["ALLOWED_REPOSITORY", "ALLOWED_REPOSITORIES"],
  ["ALLOW_REPOSITORIES", "ALLOWED_REPOSITORIES"],
  ["allowed_repositories", "ALLOWED_REPOSITORIES"],
  ["allowed-repositories", "ALLOWED_REPOSITORIES"],
  ["GithubToken", "GITHUB_TOKEN"],
  ["GITHUB_TOEKN", "GITHUB_TOKEN"],
  ["SANDBOX_IDLE_MINS", "SANDBOX_IDLE_MINUTES"],
  ["RAILWAY_ENV_ID", "RAILWAY_ENVIRONMENT_ID"],
  ["OAUTH_REDIRECT_URLS", "OAUTH_REDIRECT_URIS"],
  ["LOCAL_NETWORK_ALLOWED", "LOCAL_NETWORK_ALLOW"],
  ["sandbox_env_CI", "SANDBOX_ENV_CI"],
  ["SANBOX_ENV_APP_ENV", "SANDBOX_ENV_APP_ENV"],
])("%s is refused as a slip for %s, in a file and in the environment", async (typed, meant) => {
  const advice = `is not a setting. Rename it to ${meant}, or remove it.`;
  await expect(load(`${typed}=value`)).rejects.toThrow(new RegExp(`^- ${typed}, in .*my.env, ${advice}$`, "m"));
  await expect(loadEnvironment({ [typed]: "value" })).rejects.toThrow(`- ${typed}, in the environment, ${advice}`);
});

test("any one slip in any name is noticed", () => {
  for (let seed = 0; seed < 1000; seed++) {
    const { pick, int } = seeded(seed);
    const name = pick(SERVER_NAMES);
    const at = int(0, name.length - 2);
    const [first, second] = name.slice(at);
    const slip = pick([second + first, second, `X${second}`, `${first}X${second}`]);
    const typed = name.slice(0, at) + slip + name.slice(at + 2);
    if (!isSetting(typed)) expect(meantName(typed, SERVER_NAMES), typed).toBe(name);
  }
});

const words = (prefix, text) => text.split(/\s+/).map((word) => prefix + word);
const OTHER_PROGRAMS = [
  ...words(
    "RAILWAY_",
    `ENVIRONMENT ENVIRONMENT_NAME PROJECT_ID PROJECT_NAME SERVICE_NAME SERVICE_API_URL PRIVATE_DOMAIN STATIC_URL
    TCP_PROXY_DOMAIN TCP_PROXY_PORT TCP_APPLICATION_PORT DEPLOYMENT_ID DEPLOYMENT_DRAINING_SECONDS REPLICA_REGION
    SNAPSHOT_ID VOLUME_NAME GIT_AUTHOR GIT_BRANCH GIT_REPO_NAME GIT_COMMIT_SHA ENV API_KEY RUN_UID`,
  ),
  ...words(
    "GITHUB_",
    `ACTION ACTIONS ACTOR ACTION_REPOSITORY BASE_REF ENV EVENT_NAME GRAPHQL_URL JOB OUTPUT PATH REF REPOSITORY
    REPOSITORY_OWNER RUN_ID SHA STATE STEP_SUMMARY WORKFLOW WORKSPACE CODESPACE_TOKEN USER PAT`,
  ),
  ...words(
    "",
    `HOME HOSTNAME HOSTTYPE PATH PWD CI NODE_ENV GH_TOKEN GH_HOST GIT_TOKEN GITLAB_TOKEN GITEA_TOKEN GIT_AUTHOR_DATE
    GIT_COMMITTER_NAME XDG_DATA_DIRS DATABASE_URL ALLOWED_ORIGINS ALLOWED_PROTOCOLS PUBLIC_KEY MCP_TIMEOUT SANDBOX_ENV
    SANDBOX_ID GITLAB_SERVER_URL RAILS_TOKEN RAILS_API_TOKEN http_proxy npm_config_loglevel npm_package_name`,
  ),
];

test("other programs' variables pass, in the environment and in a file", async () => {
  const values = Object.fromEntries(OTHER_PROGRAMS.map((name) => [name, "value"]));
  expect((await loadEnvironment(values)).env).toEqual(values);
  expect((await load(OTHER_PROGRAMS.map((name) => `${name}=value`).join("\n"))).env).toEqual(values);
});

test.each([[{ LOGLEVEL: "1" }], [{ DATADIR: "/data" }], [{ port: "1" }], [{ github_token: "a", GITHUB_TOKEN: "b" }]])(
  "%j passes in the environment, which others share, and not in a file",
  async (values) => {
    expect((await loadEnvironment(values)).env).toEqual(values);
    const lines = Object.entries(values).map((entry) => entry.join("="));
    await expect(load(lines.join("\n"))).rejects.toThrow("is not a setting. Rename it");
  },
);

test("the proxy minds only its own names in the environment", async () => {
  await expect(loadEnvironment({ ALLOWED_REPOS: "a/b" }, "proxy")).resolves.toBeDefined();
  await expect(loadEnvironment({ MCP_PROXY_TOKN: "t" }, "proxy")).rejects.toThrow("Rename it to MCP_PROXY_TOKEN");
});
