import type { HttpSettings } from "../http/app.ts";
import { LOG_LEVELS, type LogLevel } from "../log.ts";
import { isLoopback } from "../loopback.ts";
import type { RegistrySettings } from "../registry/settings.ts";
import type { RelaySettings } from "../relay/policy.ts";
import { parseRepository } from "../repository.ts";
import type { RailwaySettings } from "../sandbox/railway/railway.ts";
import { type LocalConfig, readLocal } from "./local.ts";
import { SANDBOX_PREFIX } from "./names.ts";
import { createReader, type Env, hostnameOf, type Reader, settingsError } from "./reader.ts";
import { HOLDS_TOKEN, type RepositoryEnv, readRepositoryEnv, VARIABLE_NAME } from "./repository-env.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];
const GITHUB = "https://github.com";
const GITHUB_API = "https://api.github.com";
const TOKEN_CHARS = 32;
const RAILWAY_TOKENS = ["RAILWAY_TOKEN", "RAILWAY_API_TOKEN"];
const RAILWAY_ONLY = ["RAILWAY_ENVIRONMENT_ID", "ALLOWED_PROJECTS", "SANDBOX_PACKAGES", "SANDBOX_IDLE_MINUTES"];

interface WorkspaceConfig extends Omit<RegistrySettings, "secret">, RelaySettings {
  githubToken: string | undefined;
  author: { name: string; email: string };
  allowDefaultBranchPush: boolean;
  repositoryEnv: RepositoryEnv;
}

export interface Config {
  port: number;
  host: string;
  /** Undefined when the server is to keep one of its own in `DATA_DIR`. */
  authToken: string | undefined;
  http: Omit<HttpSettings, "authToken">;
  /** Undefined for the local backend. */
  railway: RailwaySettings | undefined;
  workspaces: WorkspaceConfig;
  githubApiUrl: string;
  /** Sandboxes must not be able to read `settingsFile`. */
  local: LocalConfig & { settingsFile: string | undefined };
  logLevel: LogLevel;
}

/** Throws one error that names every problem. */
export function parseConfig(env: Env, settingsFile?: string): Config {
  const read = createReader(env);
  const railway = readRailway(read);
  const listening = readListening(read);
  const workspaces = readWorkspaces(read);
  const config = {
    ...listening,
    railway,
    workspaces,
    githubApiUrl: readGitHubApi(read, workspaces.rules.serverUrl),
    local: { ...readLocal(read), settingsFile },
    logLevel: read.choice("LOG_LEVEL", LOG_LEVELS) ?? "info",
  };
  if (read.problems.length === 0) return config;
  throw settingsError(read.problems);
}

function readListening(read: Reader): Pick<Config, "port" | "host" | "authToken" | "http"> {
  const onRailway = ["RAILWAY_REPLICA_ID", "RAILWAY_SERVICE_ID", "RAILWAY_PUBLIC_DOMAIN"].some(read.text);
  const typedHost = read.parsed("HOST", "an address with no port, such as 127.0.0.1 or 0.0.0.0", (typed) =>
    /\/|^[^:]*:\d*$|\]:/.test(typed) ? undefined : hostnameOf(typed),
  );
  const bound = typedHost ?? (onRailway ? "0.0.0.0" : "127.0.0.1");
  const host = bound.replace(/^\[|\]$/g, "");
  const publicUrl = read.url("PUBLIC_URL") ?? read.url("RAILWAY_PUBLIC_DOMAIN");
  if (publicUrl && !/^\/(mcp\/?)?$/.test(publicUrl.pathname)) {
    read.problems.push("PUBLIC_URL must have no path but /mcp, since sign-in needs the root of its host.");
  }
  const named = read.list("ALLOWED_HOSTS", "a host name with no wildcard", hostnameOf);
  const usual = isLoopback(bound) ? [...LOOPBACK_NAMES, bound] : LOOPBACK_NAMES;
  const allowedHosts = [
    ...new Set([...(named.length > 0 ? named : usual), ...(publicUrl ? [publicUrl.hostname] : [])]),
  ];
  const isExposed = ![bound, ...allowedHosts].every(isLoopback);
  const authToken = read.secret("MCP_AUTH_TOKEN");
  if (isExposed ? (authToken ?? "").length < TOKEN_CHARS : !authToken && RAILWAY_TOKENS.some(read.text)) {
    const length = isExposed
      ? `, to ${TOKEN_CHARS} characters or more, since the server is reachable from elsewhere`
      : "";
    read.problems.push(`MCP_AUTH_TOKEN must be set${length}. Make one with: openssl rand -hex 32`);
  }
  const redirectUris = read.list("OAUTH_REDIRECT_URIS", "a whole URL with no wildcard", (item) =>
    URL.canParse(item) && !/[*#]/.test(item) ? item : undefined,
  );
  const port = read.integer("PORT", 65_535) ?? 3000;
  return { port, host, authToken, http: { allowedHosts, publicUrl: publicUrl?.origin, redirectUris } };
}

function readRailway(read: Reader): RailwaySettings | undefined {
  const token = read.secret("RAILWAY_TOKEN") ?? read.secret("RAILWAY_API_TOKEN");
  const matching = (pattern: RegExp) => (item: string) => pattern.exec(item.toLowerCase())?.[0];
  const settings = {
    environmentId: read.text("RAILWAY_ENVIRONMENT_ID")?.toLowerCase(),
    graphqlEndpoint: read.url("RAILWAY_GRAPHQL_ENDPOINT")?.href,
    wsEndpoint: read.url("RAILWAY_TCP_PROXY_WS_ENDPOINT", "ws")?.href,
    packages: read.list("SANDBOX_PACKAGES", "a Debian package's name", matching(/^[a-z0-9][a-z0-9+.-]+$/)),
    allowedProjects: read.list(
      "ALLOWED_PROJECTS",
      "a project's id or *",
      matching(/^([\w-]+|\*)$|(?<=\/project\/)[\w-]+/),
    ),
  };
  if (token) return { token, ...settings };
  const strays = RAILWAY_TOKENS.some(read.text) ? [] : RAILWAY_ONLY.filter(read.text);
  for (const name of strays) {
    read.problems.push(
      `${name} is for the Railway backend. Set RAILWAY_TOKEN too, or remove it to use local sandboxes.`,
    );
  }
  return undefined;
}

function readGitHubApi(read: Reader, serverUrl: string): string {
  const url = read.url("GITHUB_API_URL");
  if (!url) return serverUrl === GITHUB ? GITHUB_API : `${serverUrl}/api/v3`;
  if (url.origin !== GITHUB_API && !isLoopback(url.hostname) && !read.text("GITHUB_SERVER_URL")) {
    read.problems.push(
      "GITHUB_API_URL names another server. Set GITHUB_SERVER_URL too, or git would take its token to github.com.",
    );
  }
  return url.href.replace(/\/+$/, "");
}

function readWorkspaces(read: Reader): Config["workspaces"] {
  const server = read.url("GITHUB_SERVER_URL") ?? new URL(GITHUB);
  const patternOf = (item: string) => repositoryPattern(item, server.origin);
  const patterns = (name: string) => read.list(name, "owner/name or owner/*", patternOf);
  return {
    rules: { serverUrl: server.origin, allowed: patterns("ALLOWED_REPOSITORIES") },
    githubToken: read.secret("GITHUB_TOKEN"),
    dependencies: patterns("DEPENDENCY_REPOSITORIES"),
    author: {
      name: read.text("GIT_AUTHOR_NAME") ?? "railway-sandbox-mcp",
      email: read.text("GIT_AUTHOR_EMAIL") ?? "railway-sandbox-mcp@noreply.invalid",
    },
    variables: readVariables(read),
    repositoryEnv: readRepositoryEnv(read, { patternOf, holdsToken: (value) => holdsToken(read, value) }),
    idleMinutes: read.integer("SANDBOX_IDLE_MINUTES", 525_600),
    allowPrivateNetwork: read.flag("ALLOW_PRIVATE_NETWORK"),
    allowDefaultBranchPush: read.flag("ALLOW_DEFAULT_BRANCH_PUSH"),
  };
}

/** Takes every spelling that a tool's `repository` takes, and `*` for the name. */
function repositoryPattern(item: string, serverUrl: string): string | undefined {
  try {
    const { key } = parseRepository(item.replace(/\/\*\/?$/, "/--any--"), serverUrl);
    return key.toLowerCase().replace(/\/--any--$/, "/*");
  } catch {
    return undefined;
  }
}

function readVariables(read: Reader): Record<string, string> {
  const variables = read.withPrefix(SANDBOX_PREFIX);
  for (const [name, value] of Object.entries(variables)) {
    const complain = (problem: string) => read.problems.push(`${SANDBOX_PREFIX}${name} ${problem}`);
    if (!VARIABLE_NAME.test(name)) complain("does not end in a variable's name. Rename it.");
    if (holdsToken(read, value)) complain(HOLDS_TOKEN);
  }
  return variables;
}

function holdsToken(read: Reader, value: string): boolean {
  const tokens = ["MCP_AUTH_TOKEN", "GITHUB_TOKEN", ...RAILWAY_TOKENS].flatMap((name) => read.text(name) ?? []);
  // A short token, which only loopback allows, is also part of ordinary words.
  return tokens.some((token) => (token.length < 16 ? value === token : value.includes(token)));
}
