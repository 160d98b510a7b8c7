import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { UserError } from "./errors.ts";
import type { HttpSettings } from "./http/app.ts";
import { LOG_LEVELS, type LogLevel } from "./log.ts";
import { isLoopback } from "./loopback.ts";
import type { WorkspaceSettings } from "./repository/settings.ts";
import type { RailwaySettings } from "./sandbox/railway/railway.ts";
import { createReader, type Env, type Reader } from "./settings.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];
const GITHUB = "https://github.com";
const TOKEN_CHARS = 32;

export interface Config {
  port: number;
  host: string;
  /** Undefined when the server is to keep one of its own in `dataDir`. */
  authToken: string | undefined;
  http: Omit<HttpSettings, "authToken">;
  /** Undefined for the local backend. */
  railway: RailwaySettings | undefined;
  workspaces: Omit<WorkspaceSettings, "secret">;
  githubApiUrl: string;
  dataDir: string;
  logLevel: LogLevel;
}

/** Throws one error that names every problem. */
export function parseConfig(env: Env): Config {
  const read = createReader(env);
  const railway = readRailway(read);
  const listening = readListening(read, railway !== undefined);
  const workspaces = readWorkspaces(read, [listening.authToken, railway?.token]);
  const { serverUrl } = workspaces.rules;
  const usualApi = serverUrl === GITHUB ? "https://api.github.com" : `${serverUrl}/api/v3`;
  const usualDataDir = join(read.text("XDG_DATA_HOME") ?? join(homedir(), ".local/share"), "railway-sandbox-mcp");
  const config = {
    ...listening,
    railway,
    workspaces,
    githubApiUrl: read.url("GITHUB_API_URL")?.href.replace(/\/+$/, "") ?? usualApi,
    dataDir: resolve(read.text("DATA_DIR")?.replace(/^~(?=\/|$)/, homedir) ?? usualDataDir),
    logLevel: read.choice("LOG_LEVEL", LOG_LEVELS) ?? "info",
  };
  if (read.problems.length === 0) return config;
  throw new UserError(`The settings need fixing:\n${read.problems.map((problem) => `- ${problem}`).join("\n")}`);
}

function readListening(read: Reader, usesRailway: boolean): Pick<Config, "port" | "host" | "authToken" | "http"> {
  const onRailway = ["RAILWAY_REPLICA_ID", "RAILWAY_SERVICE_ID", "RAILWAY_PUBLIC_DOMAIN"].some(read.text);
  const host =
    read
      .text("HOST")
      ?.toLowerCase()
      .replace(/^\[(.*)\]$/, "$1") ?? (onRailway ? "0.0.0.0" : "127.0.0.1");
  const bound = host.includes(":") ? `[${host}]` : host;
  const publicUrl = read.url("PUBLIC_URL") ?? read.url("RAILWAY_PUBLIC_DOMAIN");
  const named = read.list("ALLOWED_HOSTS", "a host name", (item) => {
    const name = URL.parse(item.includes("://") ? item : `https://${item === "::1" ? "[::1]" : item}`)?.hostname;
    return name?.includes("*") ? undefined : name;
  });
  const usual = isLoopback(bound) ? [...LOOPBACK_NAMES, bound] : LOOPBACK_NAMES;
  const allowedHosts = [
    ...new Set([...(named.length > 0 ? named : usual), ...(publicUrl ? [publicUrl.hostname] : [])]),
  ];
  const isExposed = ![bound, ...allowedHosts].every(isLoopback);
  const authToken = read.secret("MCP_AUTH_TOKEN");
  if (isExposed ? (authToken ?? "").length < TOKEN_CHARS : !authToken && usesRailway) {
    const length = isExposed
      ? `, to ${TOKEN_CHARS} characters or more, since the server is reachable from elsewhere`
      : "";
    read.problems.push(`MCP_AUTH_TOKEN must be set${length}. Make one with: openssl rand -hex 32`);
  }
  const redirectUris = read.list("OAUTH_REDIRECT_URIS", "a URL", (item) => (URL.canParse(item) ? item : undefined));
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
  for (const name of ["RAILWAY_ENVIRONMENT_ID", "ALLOWED_PROJECTS", "SANDBOX_PACKAGES", "SANDBOX_IDLE_MINUTES"].filter(
    read.text,
  )) {
    read.problems.push(
      `${name} is for the Railway backend. Set RAILWAY_TOKEN too, or remove it to use local sandboxes.`,
    );
  }
  return undefined;
}

function readWorkspaces(read: Reader, secrets: (string | undefined)[]): Config["workspaces"] {
  const server = read.url("GITHUB_SERVER_URL") ?? new URL(GITHUB);
  const githubToken = read.secret("GITHUB_TOKEN");
  const patterns = (name: string) =>
    read.list(name, "owner/name or owner/*", (item) => {
      const path = item
        .toLowerCase()
        .replace(/^https?:\/\/(www\.)?|(\.git)?\/*$/g, "")
        .replace(/^git@([^:]+):/, "$1/");
      const pattern = path.startsWith(`${server.host}/`) ? path.slice(server.host.length + 1) : path;
      return /^([\w.:-]+\/)+([\w.-]+|\*)$/.test(pattern) ? pattern : undefined;
    });
  const variables = read.withPrefix("SANDBOX_ENV_");
  for (const [name, value] of Object.entries(variables)) {
    if (!/^[A-Za-z_]\w*$/.test(name))
      read.problems.push(`SANDBOX_ENV_${name} does not end in a variable's name. Rename it.`);
    if ([...secrets, githubToken].some((secret) => secret && value.includes(secret))) {
      read.problems.push(
        `SANDBOX_ENV_${name} holds one of the server's own tokens, which code in sandboxes must not get.`,
      );
    }
  }
  return {
    rules: { serverUrl: server.origin, allowed: patterns("ALLOWED_REPOSITORIES") },
    githubToken,
    dependencies: patterns("DEPENDENCY_REPOSITORIES"),
    author: {
      name: read.text("GIT_AUTHOR_NAME") ?? "railway-sandbox-mcp",
      email: read.text("GIT_AUTHOR_EMAIL") ?? "railway-sandbox-mcp@noreply.invalid",
    },
    variables,
    idleMinutes: read.integer("SANDBOX_IDLE_MINUTES", 525_600),
    allowPrivateNetwork: read.flag("ALLOW_PRIVATE_NETWORK"),
    allowDefaultBranchPush: read.flag("ALLOW_DEFAULT_BRANCH_PUSH"),
  };
}
