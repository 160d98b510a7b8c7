import { UserError } from "../errors.ts";
import { isLoopback } from "../loopback.ts";

export type Env = Record<string, string | undefined>;
export type Reader = ReturnType<typeof createReader>;

const YES = ["true", "1", "yes", "on"];
const NO = ["false", "0", "no", "off"];

/** `docker --env-file` and dashboards keep the spaces, quotes and CR that a shell would drop. Empty is unset. */
export function cleanSetting(typed: string | undefined): string | undefined {
  return (
    typed
      ?.trim()
      .replace(/^(["'])(.*)\1$/s, "$2")
      .trim() || undefined
  );
}

export function settingsError(problems: string[]): UserError {
  return new UserError(`The settings need fixing:\n${problems.map((problem) => `- ${problem}`).join("\n")}`);
}

/** The name in a host, an address or a URL, as `URL` spells it. */
export function hostnameOf(typed: string): string | undefined {
  const url = typed.includes("://")
    ? URL.parse(typed)
    : (URL.parse(`http://${typed}`) ?? URL.parse(`http://[${typed}]`));
  return url && /^[\w.-]+$|^\[/.test(url.hostname) ? url.hostname : undefined;
}

/** Reads settings by kind. A bad one counts as unset and adds a problem, so that all can be named at once. */
export function createReader(env: Env) {
  const problems: string[] = [];
  // Editors on Windows put a byte order mark before the first name, and `trim` takes that too.
  const values = new Map(Object.entries(env).map(([name, value]) => [name.trim(), cleanSetting(value)]));
  const text = (name: string) => values.get(name);

  function parsed<Value>(name: string, expected: string, parse: (text: string) => Value | undefined) {
    const typed = text(name);
    const value = typed === undefined ? undefined : parse(typed);
    // The value is not quoted, since a secret may have been pasted in the wrong place.
    if (typed !== undefined && value === undefined) problems.push(`${name} must be ${expected}.`);
    return value;
  }

  const choice = <Choice extends string>(name: string, choices: readonly Choice[]) =>
    parsed(name, `one of: ${choices.join(", ")}`, (typed) => choices.find((one) => one === typed.toLowerCase()));

  return {
    problems,
    text,
    parsed,
    choice,
    flag: (name: string) => YES.includes(choice(name, [...YES, ...NO]) ?? "no"),

    secret: (name: string) =>
      parsed(name, "the token alone: printable ASCII, with no spaces", (typed) => /^[!-~]+$/.exec(typed)?.[0]),

    integer: (name: string, most: number) =>
      parsed(name, `a whole number from 0 to ${most}`, (typed) =>
        /^\d+$/.test(typed) && Number(typed) <= most ? Number(typed) : undefined,
      ),

    url: (name: string, plain = "http") =>
      parsed(name, `a ${plain}s:// URL with no credentials (${plain}:// is for loopback only)`, (typed) => {
        const scheme = isLoopback(hostnameOf(typed) ?? "") ? plain : `${plain}s`;
        const url = URL.parse(typed.includes("://") ? typed : `${scheme}://${typed}`);
        const isSafe = url?.protocol === `${plain}s:` || (url?.protocol === `${plain}:` && isLoopback(url.hostname));
        return isSafe && !url.username && !url.password ? url : undefined;
      }),

    list(name: string, each: string, parse: (item: string) => string | undefined): string[] {
      const items = parsed(name, `a comma-separated list, each item ${each}`, (typed) => {
        const all = typed.split(/[\s,;"']+/).filter(Boolean);
        const good = all.flatMap((item) => parse(item) ?? []);
        return good.length === all.length && all.length > 0 ? good : undefined;
      });
      return items ?? [];
    },

    withPrefix(prefix: string): Record<string, string> {
      const found = [...values].filter(([name]) => name.startsWith(prefix));
      return Object.fromEntries(found.map(([name, value]) => [name.slice(prefix.length), value ?? ""]));
    },
  };
}
