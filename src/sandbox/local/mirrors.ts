import { globSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

type Variables = Record<string, string | undefined>;

/** A host that something is set up to download from. It holds no more of the URL, which may have a password. */
export interface Mirror {
  /** The variable or the file that names it. */
  source: string;
  host: string;
  port: number;
}

const PROXY = /^(npm_config_|pip_)?(https?_|all_)?proxy$/i;
const INDEX = /^(npm_config_.*registry|yarn_.*registry.*|(pip|uv)_.*(index|index_url|find_links))$/i;
const URLS = /\b(https?|socks\w*):\/\/[^\s"',;<>]+/gi;
const USUAL_PORTS: Record<string, number> = { "http:": 80, "https:": 443 };
const SOCKS_PORT = 1080;

/** Where npm, pip, Composer and apt keep their mirrors and proxies. */
function settingsFiles(env: Variables): string[] {
  const home = env.HOME || homedir();
  const config = env.XDG_CONFIG_HOME || join(home, ".config");
  const chosen = [env.NPM_CONFIG_USERCONFIG, env.npm_config_userconfig, env.PIP_CONFIG_FILE];
  const composerHomes = [env.COMPOSER_HOME || join(config, "composer"), join(home, ".composer")];
  return [
    ...chosen.flatMap((file) => file || []),
    ...[join(home, ".npmrc"), join(dirname(process.execPath), "../etc/npmrc"), "/etc/npmrc"],
    ...[join(config, "pip/pip.conf"), join(home, ".pip/pip.conf"), "/etc/pip.conf", "/etc/xdg/pip/pip.conf"],
    ...composerHomes.map((folder) => join(folder, "config.json")),
    ...globSync([
      "/etc/apt/{sources.list,apt.conf}",
      "/etc/apt/sources.list.d/*.{list,sources}",
      "/etc/apt/apt.conf.d/*",
    ]),
  ];
}

/** Without comments. A file that cannot be read says nothing. */
function readSettings(file: string): string {
  try {
    const text = readFileSync(file, "utf8");
    // JSON may escape every slash.
    return text.replace(/^[ \t]*(#|;|\/\/).*/gm, "").replaceAll("\\/", "/");
  } catch {
    return "";
  }
}

function mirrorsIn(source: string, text: string): Mirror[] {
  return (text.match(URLS) ?? []).flatMap((typed) => {
    const url = URL.parse(typed);
    if (!url?.hostname) return [];
    return { source, host: url.hostname, port: Number(url.port) || (USUAL_PORTS[url.protocol] ?? SOCKS_PORT) };
  });
}

/** People leave the scheme out of a proxy's address, and of a server's. */
const withScheme = (scheme: string, value: string) => (value.includes("://") ? value : `${scheme}://${value}`);

function mirrorsInVariables(variables: Variables, prefix: string): Mirror[] {
  return Object.entries(variables).flatMap(([name, value = ""]) => {
    if (PROXY.test(name)) return mirrorsIn(prefix + name, withScheme("http", value));
    return INDEX.test(name) ? mirrorsIn(prefix + name, value) : [];
  });
}

export interface MirrorSettings {
  githubServerUrl?: string | undefined;
  sandboxVariables?: Variables;
}

/** The hosts that the server's settings and this machine's package managers name, each once. */
export function findMirrors({ githubServerUrl = "", sandboxVariables = {} }: MirrorSettings, env: Variables): Mirror[] {
  const all = [
    ...mirrorsIn("GITHUB_SERVER_URL", withScheme("https", githubServerUrl)),
    ...mirrorsInVariables(sandboxVariables, "SANDBOX_ENV_"),
    ...mirrorsInVariables(env, ""),
    ...settingsFiles(env).flatMap((file) => mirrorsIn(file, readSettings(file))),
  ];
  return all.filter((one) => one === all.find(({ host, port }) => host === one.host && port === one.port));
}
