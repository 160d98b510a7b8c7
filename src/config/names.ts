/** What a deployment takes over from a settings file: these mean the same wherever the server runs. */
export const PORTABLE_NAMES = [
  "GITHUB_TOKEN",
  "GITHUB_SERVER_URL",
  "GITHUB_API_URL",
  "ALLOWED_REPOSITORIES",
  "DEPENDENCY_REPOSITORIES",
  "REPOSITORY_ENV",
  "GIT_AUTHOR_NAME",
  "GIT_AUTHOR_EMAIL",
  "ALLOW_DEFAULT_BRANCH_PUSH",
  "ALLOW_PRIVATE_NETWORK",
  "SANDBOX_IDLE_MINUTES",
  "SANDBOX_PACKAGES",
  "OAUTH_REDIRECT_URIS",
  "LOG_LEVEL",
];

export const SERVER_NAMES = [
  "MCP_AUTH_TOKEN",
  "HOST",
  "PORT",
  "PUBLIC_URL",
  "ALLOWED_HOSTS",
  "DATA_DIR",
  "LOCAL_NETWORK_ALLOW",
  "RAILWAY_TOKEN",
  "RAILWAY_API_TOKEN",
  "RAILWAY_ENVIRONMENT_ID",
  "ALLOWED_PROJECTS",
  "RAILWAY_GRAPHQL_ENDPOINT",
  "RAILWAY_TCP_PROXY_WS_ENDPOINT",
  ...PORTABLE_NAMES,
];

export const PROXY_NAMES = ["MCP_PROXY_TOKEN", "MCP_PROXY_TIMEOUT_SECONDS"];

/** Read too, but Railway, its CLI or the desktop sets them. */
export const BORROWED_NAMES = [
  "RAILWAY_PUBLIC_DOMAIN",
  "RAILWAY_REPLICA_ID",
  "RAILWAY_SERVICE_ID",
  "RAILWAY_PROJECT_ID",
  "RAILWAY_ENV",
  "XDG_DATA_HOME",
];

export const SANDBOX_PREFIX = "SANDBOX_ENV_";

const ALL_NAMES = new Set([...SERVER_NAMES, ...PROXY_NAMES, ...BORROWED_NAMES]);

export function isSetting(name: string): boolean {
  return ALL_NAMES.has(name) || name.startsWith(SANDBOX_PREFIX);
}
