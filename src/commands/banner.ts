import type { Config } from "../config/config.ts";
import { isSetting, SANDBOX_PREFIX, SERVER_NAMES } from "../config/names.ts";
import type { Settings } from "../config/settings.ts";
import { shellWord } from "../shell.ts";

export interface Start {
  config: Config;
  settings: Settings;
  port: number;
  /** Where the server keeps a token that it made itself. */
  tokenFile: string | undefined;
  /** The words that run this program again. */
  program: string[];
}

/** What the server says once it listens. It names secrets and never shows one. */
export function banner(start: Start): string {
  const { config, settings } = start;
  const { http, railway, workspaces } = config;
  const url = `${http.publicUrl ?? `http://${reachableHost(config.host)}:${start.port}`}/mcp`;
  const token = tokenSource(start);
  const rows = [
    ...settingsRows(settings),
    row("Backend", railway ? "Railway" : "local (bubblewrap). Set RAILWAY_TOKEN to use Railway."),
    row("Repositories", showRepositories(workspaces.rules.allowed, Boolean(workspaces.githubToken))),
    row("Hosts", showHosts(http.allowedHosts, new URL(url).hostname)),
    row("Token", token.place),
    !workspaces.githubToken && row("Off", "private repositories, pushing and the github_* tools. Set GITHUB_TOKEN."),
  ];
  const lines = [
    `railway-sandbox-mcp is listening at ${url}`,
    ...rows.filter(Boolean),
    "Connect a client, such as Claude Code:",
    `  claude mcp add --transport http sandbox ${shellWord(url)} --header "Authorization: Bearer ${token.expansion}"`,
  ];
  return `${lines.join("\n")}\n`;
}

export function showRepositories(allowed: string[], hasGitHubToken: boolean): string {
  if (allowed.length > 0) return `only ${allowed.join(", ")}`;
  const reach = hasGitHubToken ? "any that is public or that GITHUB_TOKEN reaches" : "any that is public";
  return `${reach}. ALLOWED_REPOSITORIES limits them.`;
}

function showHosts(allowed: string[], own: string): string {
  const list = allowed.join(", ");
  if (allowed.includes(own)) return list;
  return `${list}. ${own} is not among them, so the address above is refused: set PUBLIC_URL, or add it to ALLOWED_HOSTS.`;
}

function row(label: string, text: string): string {
  return `  ${`${label}:`.padEnd(14)}${text}`;
}

function reachableHost(host: string): string {
  if (host === "0.0.0.0" || host === "::") return "localhost";
  return host.includes(":") ? `[${host}]` : host;
}

function settingsRows({ file, fromFile, fromEnvironment }: Settings): string[] {
  const isServers = (name: string) => SERVER_NAMES.includes(name) || name.startsWith(SANDBOX_PREFIX);
  const written = Object.keys(fromFile);
  const used = written.filter((name) => isSetting(name) && !(name in fromEnvironment));
  const ignored = written.filter((name) => !isSetting(name));
  const inherited = Object.keys(fromEnvironment)
    .filter(isServers)
    .map((name) => (name in fromFile ? `${name} (over the file's)` : name));
  const list = (names: string[]) => names.join(", ") || "nothing";
  return [
    row("File", file ? `${file} sets ${list(used)}` : "none was read. --config <file> names one."),
    ...(ignored.length > 0 ? [row("Ignored", `${list(ignored)}: no such setting`)] : []),
    row("Environment", `sets ${list(inherited)}`),
  ];
}

/** `expansion` gives the token in any terminal of this machine, or else stops the command that it is part of. */
function tokenSource({ tokenFile, settings, program }: Start): { place: string; expansion: string } {
  if (tokenFile) return { place: `kept in ${tokenFile}`, expansion: `$(cat ${shellWord(tokenFile)})` };
  const { file, fromEnvironment } = settings;
  if (file && !fromEnvironment.MCP_AUTH_TOKEN) {
    const command = [...program, "token", "--config", file].map(shellWord).join(" ");
    return { place: `MCP_AUTH_TOKEN, in ${file}`, expansion: `$(${command})` };
  }
  return { place: "MCP_AUTH_TOKEN, in the environment", expansion: `\${MCP_AUTH_TOKEN:?export it first}` };
}
