import { resolve } from "node:path";
import { meantName, meantSandboxName } from "./misspelt.ts";
import { PROXY_NAMES, SERVER_NAMES } from "./names.ts";
import { cleanSetting, type Env, settingsError } from "./reader.ts";

/** Many programs have a setting of such a name, each with its own spelling. */
const COMMON_NAMES = ["HOST", "PORT", "LOG_LEVEL", "DATA_DIR"];

export interface Settings {
  /** Both sources together. */
  env: Env;
  /** The absolute path of the settings file. */
  file: string | undefined;
  /** What each source has a value for, ours or not. Where both have, the environment wins. */
  fromFile: Record<string, string>;
  fromEnvironment: Record<string, string>;
}

/** Reads the file, if there is one, under the environment. Throws for every name that is nearly one of ours. */
export async function loadSettings(
  path: string | undefined,
  environment: Env,
  reader: "server" | "proxy",
): Promise<Settings> {
  const file = path === undefined ? undefined : resolve(path);
  // Loaded only for a file, which keeps the proxy quick to start.
  const written = file ? (await import("./file.ts")).readSettingsFile(file) : {};
  const fromFile = withValues(written);
  const fromEnvironment = withValues(environment);
  const env = { ...environment, ...written, ...fromEnvironment };
  const problems = [
    ...misspeltInFile(Object.keys(fromFile)).map((slip) => describe(slip, `in ${file}`)),
    ...misspeltInEnvironment(Object.keys(fromEnvironment), reader)
      // Beside the real setting, a similar name in the environment is most likely another program's.
      .filter(({ meant }) => !cleanSetting(env[meant]))
      .map((slip) => describe(slip, "in the environment")),
  ];
  if (problems.length > 0) throw settingsError(problems);
  return { env, file, fromFile, fromEnvironment };
}

interface Slip {
  typed: string;
  meant: string;
}

function misspeltInFile(names: string[]): Slip[] {
  return slips(names, (name) => meantName(name, [...SERVER_NAMES, ...PROXY_NAMES]) ?? meantSandboxName(name));
}

/** Other programs share the environment, so fewer names are taken for ours there. */
function misspeltInEnvironment(names: string[], reader: "server" | "proxy"): Slip[] {
  if (reader === "proxy") return slips(names, (name) => meantName(name, PROXY_NAMES));
  const distinctive = SERVER_NAMES.filter((name) => !COMMON_NAMES.includes(name));
  return slips(names, (name) => meantName(name, distinctive) ?? meantSandboxName(name));
}

function slips(names: string[], guess: (name: string) => string | undefined): Slip[] {
  return names.flatMap((typed) => {
    const meant = guess(typed);
    return meant ? [{ typed, meant }] : [];
  });
}

function describe({ typed, meant }: Slip, place: string): string {
  return `${typed}, ${place}, is not a setting. Rename it to ${meant}, or remove it.`;
}

/** `docker --env-file` leaves a byte order mark on the first name, and `trim` takes that too. */
function withValues(env: Env): Record<string, string> {
  const entries = Object.entries(env).flatMap(([name, value]) =>
    value && cleanSetting(value) ? [[name.trim(), value]] : [],
  );
  return Object.fromEntries(entries);
}
