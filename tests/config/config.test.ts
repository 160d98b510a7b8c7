import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { parse } from "dotenv";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { isSetting, PROXY_NAMES, SERVER_NAMES } from "../../src/config/names.ts";
import { UserError } from "../../src/errors.ts";
import { seeded } from "../support/random.ts";

const MCP_AUTH_TOKEN = "a".repeat(32);
const owned = { MCP_AUTH_TOKEN };
const railway = { MCP_AUTH_TOKEN, RAILWAY_TOKEN: "the-railway-token-0123" };
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

/** The names of the settings that are complained of. */
function problemsOf(env) {
  try {
    parseConfig(env);
    return [];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return [...error.message.matchAll(/^- (\S+)/gm)].map(([, name]) => name);
  }
}

test("with nothing set, it is the local backend on loopback, with everything risky off", () => {
  expect(parseConfig({})).toMatchObject({
    port: 3000,
    host: "127.0.0.1",
    authToken: undefined,
    http: { allowedHosts: LOOPBACK, publicUrl: undefined, redirectUris: [] },
    railway: undefined,
    githubApiUrl: "https://api.github.com",
    local: { dataDir: `${homedir()}/.local/share/railway-sandbox-mcp` },
    logLevel: "info",
    workspaces: {
      rules: { serverUrl: "https://github.com", allowed: [] },
      author: { name: "railway-sandbox-mcp", email: "railway-sandbox-mcp@noreply.invalid" },
      allowPrivateNetwork: false,
      allowDefaultBranchPush: false,
    },
  });
});

test.each([
  [{ MCP_AUTH_TOKEN: "dev" }, { authToken: "dev" }],
  [
    { HOST: "LocalHost", PORT: "0" },
    { host: "localhost", port: 0 },
  ],
  [{ HOST: "[::1]" }, { host: "::1", http: { allowedHosts: LOOPBACK } }],
  [{ ...owned, HOST: "::" }, { host: "::" }],
  [{ HOST: "127.0.0.2" }, { http: { allowedHosts: [...LOOPBACK, "127.0.0.2"] } }],
  [{ PUBLIC_URL: "localhost:8080" }, { http: { publicUrl: "http://localhost:8080" } }],
  [
    { ...owned, PUBLIC_URL: "HTTPS://A.com/mcp/" },
    { http: { publicUrl: "https://a.com", allowedHosts: [...LOOPBACK, "a.com"] } },
  ],
  [
    { ...owned, ALLOWED_HOSTS: "a.com:443 ::1", PUBLIC_URL: "b.com" },
    { http: { allowedHosts: ["a.com", "[::1]", "b.com"] } },
  ],
  [{ ...railway, RAILWAY_REPLICA_ID: "r" }, { host: "0.0.0.0" }],
  [{ ...railway, RAILWAY_PUBLIC_DOMAIN: "x.up.railway.app" }, { http: { publicUrl: "https://x.up.railway.app" } }],
  [
    { ...railway, RAILWAY_PUBLIC_DOMAIN: "x.up.railway.app", PUBLIC_URL: "a.com" },
    { http: { publicUrl: "https://a.com" } },
  ],
  [
    { ...owned, RAILWAY_API_TOKEN: "t", RAILWAY_ENVIRONMENT_ID: "AB-12" },
    { railway: { token: "t", environmentId: "ab-12" } },
  ],
  [{ ...railway, RAILWAY_API_TOKEN: "t" }, { railway: { token: railway.RAILWAY_TOKEN } }],
  [
    { ...railway, ALLOWED_PROJECTS: "*, https://railway.com/project/AB-12?x=1" },
    { railway: { allowedProjects: ["*", "ab-12"] } },
  ],
  [{ ...railway, SANDBOX_PACKAGES: "g++ Redis-Server" }, { railway: { packages: ["g++", "redis-server"] } }],
  [{ ...railway, SANDBOX_IDLE_MINUTES: "0" }, { workspaces: { idleMinutes: 0 } }],
  [
    {
      ...railway,
      RAILWAY_GRAPHQL_ENDPOINT: "http://127.0.0.1:1/g",
      RAILWAY_TCP_PROXY_WS_ENDPOINT: "ws://127.0.0.1:1/w",
    },
    { railway: { graphqlEndpoint: "http://127.0.0.1:1/g", wsEndpoint: "ws://127.0.0.1:1/w" } },
  ],
  [{ GITHUB_SERVER_URL: "https://git.a.com/" }, { githubApiUrl: "https://git.a.com/api/v3" }],
  [{ GITHUB_SERVER_URL: "a.ghe.com", GITHUB_API_URL: "api.a.ghe.com/" }, { githubApiUrl: "https://api.a.ghe.com" }],
  [
    { GIT_AUTHOR_NAME: "Zoë O'Neil", GIT_AUTHOR_EMAIL: "z@a.com" },
    { workspaces: { author: { name: "Zoë O'Neil", email: "z@a.com" } } },
  ],
  [
    { ALLOW_PRIVATE_NETWORK: "TRUE", ALLOW_DEFAULT_BRANCH_PUSH: "false" },
    { workspaces: { allowPrivateNetwork: true, allowDefaultBranchPush: false } },
  ],
  [
    { MCP_AUTH_TOKEN: "dev", SANDBOX_ENV_MODE: "development", SANDBOX_ENV_CI: "" },
    { workspaces: { variables: { MODE: "development", CI: "" } } },
  ],
  [
    { OAUTH_REDIRECT_URIS: "https://a.com/Back,app://b" },
    { http: { redirectUris: ["https://a.com/Back", "app://b"] } },
  ],
  [{ DATA_DIR: "~/boxes" }, { local: { dataDir: `${homedir()}/boxes` } }],
  [
    { DATA_DIR: "boxes", LOG_LEVEL: "Warn" },
    { local: { dataDir: resolve("boxes") }, logLevel: "warn" },
  ],
  [{ XDG_DATA_HOME: "/data" }, { local: { dataDir: "/data/railway-sandbox-mcp" } }],
])("%j is read as %j", (env, config) => {
  expect(parseConfig(env)).toMatchObject(config);
});

test.each([
  ["Acme/Shop", "acme/shop"],
  ["https://www.github.com/Acme/shop.git/", "acme/shop"],
  ["https://github.com/acme/shop/issues/12", "acme/shop"],
  ["git@github.com:acme/shop.git", "acme/shop"],
  ["github.com/Acme/*", "acme/*"],
  ["acme/shop/*", "acme/shop"],
  ["https://gitlab.com/group/team/*", "gitlab.com/group/team/*"],
])("the repository %s is the pattern %s", (typed, pattern) => {
  const { workspaces } = parseConfig({ ALLOWED_REPOSITORIES: typed, DEPENDENCY_REPOSITORIES: typed });
  expect([workspaces.rules.allowed, workspaces.dependencies]).toEqual([[pattern], [pattern]]);
});

test.each([{ HOST: "0.0.0.0" }, { HOST: "::" }, { ALLOWED_HOSTS: "localhost,a.com" }, { PUBLIC_URL: "https://a.com" }])(
  "%j needs a token of 32 characters",
  (env) => {
    expect(problemsOf(env)).toEqual(["MCP_AUTH_TOKEN"]);
    expect(problemsOf({ ...env, MCP_AUTH_TOKEN: "a".repeat(31) })).toEqual(["MCP_AUTH_TOKEN"]);
    expect(problemsOf({ ...env, MCP_AUTH_TOKEN })).toEqual([]);
  },
);

test("the Railway backend needs a token of the owner's, even on loopback", () => {
  expect(problemsOf({ RAILWAY_TOKEN: "t" })).toEqual(["MCP_AUTH_TOKEN"]);
});

test.each(["RAILWAY_ENVIRONMENT_ID", "ALLOWED_PROJECTS", "SANDBOX_PACKAGES", "SANDBOX_IDLE_MINUTES"])(
  "%s without a Railway token is half a configuration",
  (name) => expect(problemsOf({ RAILWAY_TOKEN: " ", [name]: "10" })).toEqual([name]),
);

const WRONG = {
  PORT: ["65536", "-1", "80a", "1e3"],
  HOST: ["localhost:3000", "http://localhost", "[::1]:80", "a b"],
  PUBLIC_URL: ["http://a.com", "https://me:secret@a.com", "https://a.com/sandbox", "ftp://a.com"],
  ALLOWED_HOSTS: ["*", "*.a.com", ",", "a.com # live", '["a.com"]'],
  OAUTH_REDIRECT_URIS: ["callback", "https://*.a.com/"],
  RAILWAY_TOKEN: ["Bearer secret", "“secret”"],
  RAILWAY_GRAPHQL_ENDPOINT: ["http://a.com"],
  RAILWAY_TCP_PROXY_WS_ENDPOINT: ["ws://a.com", "https://a.com"],
  ALLOWED_PROJECTS: ["a/b"],
  SANDBOX_PACKAGES: ["-o", "$(id)"],
  SANDBOX_IDLE_MINUTES: ["30m", "1.5"],
  GITHUB_TOKEN: ["two secrets"],
  GITHUB_SERVER_URL: ["http://git.a.com"],
  GITHUB_API_URL: ["http://git.a.com", "https://git.a.com/api/v3"],
  ALLOWED_REPOSITORIES: ["acme", "*", "*/*", "acme/sh*", "github.com/*", "https://secret@github.com/a/b", ","],
  DEPENDENCY_REPOSITORIES: ["acme/shop, acme"],
  ALLOW_PRIVATE_NETWORK: ["maybe"],
  ALLOW_DEFAULT_BRANCH_PUSH: ["2"],
  LOG_LEVEL: ["loud"],
  SANDBOX_ENV_1X: ["value"],
};

test.each(Object.entries(WRONG))("a wrong %s is the one problem named, and is never quoted", (name, values) => {
  for (const value of values) {
    const env = { ...railway, RAILWAY_ENVIRONMENT_ID: "e", [name]: value };
    expect(problemsOf(env), value).toEqual([name]);
    expect(() => parseConfig(env)).not.toThrow(/secret/i);
  }
});

test("every problem is named at once", () => {
  const env = Object.fromEntries(Object.entries(WRONG).map(([name, [value]]) => [name, value]));
  expect(problemsOf(env).sort()).toEqual([...Object.keys(WRONG), "MCP_AUTH_TOKEN"].sort());
});

test.each(["MCP_AUTH_TOKEN", "RAILWAY_TOKEN", "RAILWAY_API_TOKEN", "GITHUB_TOKEN"])(
  "%s cannot be handed to sandboxes",
  (name) => {
    const token = "b".repeat(32);
    expect(problemsOf({ ...railway, [name]: token, SANDBOX_ENV_AUTH: `{"token":"${token}"}` })).toEqual([
      "SANDBOX_ENV_AUTH",
    ]);
  },
);

test("a .env with a byte order mark, CRLF, quotes and spaces reads as if typed cleanly", () => {
  const lines = [
    `\uFEFFMCP_AUTH_TOKEN="${MCP_AUTH_TOKEN}"`,
    "PORT = '8080' ",
    "ALLOWED_HOSTS=https://Example.com/, b.com",
    "HOST=",
  ];
  const clean = parseConfig({ MCP_AUTH_TOKEN, PORT: "8080", ALLOWED_HOSTS: "example.com,b.com" });
  expect(parseConfig(parse(lines.join("\r\n")))).toEqual(clean);
  // Docker's --env-file cleans nothing.
  expect(parseConfig(Object.fromEntries(lines.map((line) => `${line}\r`.split("="))))).toEqual(clean);
});

test("spaces, quotes, letter case and separators never change what is read", () => {
  for (let seed = 0; seed < 500; seed++) {
    const { pick, list, text } = seeded(seed);
    const word = () => `x${text(1, 6, [..."abc019"])}`;
    const padded = (value) => text(0, 2, [" ", "\t"]) + value + text(0, 2, [" ", "\t", "\r", "\n"]);
    const quoted = (value, mark = pick(["", "'", '"'])) => mark + value + mark;
    const anyCase = (value) => value.replace(/./g, (letter) => pick([letter, letter.toUpperCase()]));
    const joined = (items) =>
      items.map((item) => quoted(anyCase(item)) + pick([",", ", ", " ,", ";", "\r\n"])).join("");
    const hosts = [...new Set(list(1, 4, () => `${word()}.com`))];
    const allowed = list(1, 4, () => `${word()}/${pick(["*", word()])}`);
    const token = text(32, 40, [..."aZ9_-=+/#"]);
    const values = {
      MCP_AUTH_TOKEN: token,
      ALLOWED_HOSTS: joined(hosts.map((host) => pick(["", "https://"]) + host + pick(["", "/", ":8443", "/mcp"]))),
      ALLOWED_REPOSITORIES: joined(allowed.map((name) => pick(["", "https://github.com/", "git@github.com:"]) + name)),
      ALLOW_PRIVATE_NETWORK: anyCase(pick(["true", "1", "yes", "on"])),
    };
    const env = Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, padded(quoted(padded(value)))]),
    );
    expect(parseConfig(env), `seed ${seed}`).toMatchObject({
      authToken: token,
      http: { allowedHosts: hosts },
      workspaces: { rules: { allowed }, allowPrivateNetwork: true },
    });
  }
});

test("the example's values are valid, and it, the manual and the list of names have every setting", () => {
  const example = parse(read("wrangler-free.env.example").replace(/^# (?=[A-Z_]+=)/gm, ""));
  expect(problemsOf({ ...example, ...railway })).toEqual([]);
  const sources = ["config/config", "config/local", "proxy/proxy", "proxy/login", "proxy/link"];
  const text = sources.map((name) => read(`src/${name}.ts`)).join("");
  const inSource = text.match(/(?<=")[A-Z][A-Z_]+[A-Z](?=")|(?<=env\.)[A-Z_]+/g);
  expect(inSource).toEqual(expect.arrayContaining(["PORT", "MCP_PROXY_TOKEN"]));
  expect([...inSource, ...Object.keys(example)].filter((name) => !isSetting(name))).toEqual([]);
  const names = [...SERVER_NAMES, ...PROXY_NAMES];
  expect(names.filter((name) => !(name in example))).toEqual([]);
  expect(names.filter((name) => !read("docs/settings.md").includes(`\`${name}\``))).toEqual([]);
});
