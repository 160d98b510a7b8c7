import * as v from "valibot";
import type { Reader } from "./reader.ts";

/** Variables by `owner/name` or `owner/*`, in lower case. */
export type RepositoryEnv = Record<string, Record<string, string>>;

export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;
export const HOLDS_TOKEN = "holds one of the server's own tokens, which code in sandboxes must not get. Remove it.";

const NAME = "REPOSITORY_ENV";
const EXPECTED = `JSON such as {"acme/shop": {"STRIPE_KEY": "…"}}, with double quotes and no trailing comma. In a settings file, put single quotes around it`;
/** Escaped, it must still fit in one of the kernel's variables. */
const VALUE_BYTES = 16_000;

/** A larger number would lose digits, and JSON drops the zero of 1.10. */
const Value = v.union([v.string(), v.boolean(), v.pipe(v.number(), v.safeInteger())]);
const isObject = (value: unknown): value is object => typeof value === "object" && !!value && !Array.isArray(value);

interface Checks {
  /** The pattern that a typed name stands for. */
  patternOf(typed: string): string | undefined;
  holdsToken(value: string): boolean;
}

function parseObject(typed: string): object | undefined {
  // The parser's own message quotes the text, so only its verdict is used.
  const { success, output } = v.safeParse(v.pipe(v.string(), v.parseJson()), typed);
  return success && isObject(output) ? output : undefined;
}

function problemWith(value: unknown, { holdsToken }: Checks): string | undefined {
  if (!v.is(Value, value)) return "must be a text in double quotes.";
  const text = String(value);
  if (/[\0\p{Cs}]/u.test(text)) return "holds a NUL or half a character, which no variable can. Encode it as base64.";
  if (Buffer.byteLength(text) > VALUE_BYTES) return `is longer than ${VALUE_BYTES} bytes. Split it.`;
  return holdsToken(text) ? HOLDS_TOKEN : undefined;
}

/** A key that makes no sense is named by its place, since it may be a secret that was typed in the wrong one. */
export function readRepositoryEnv(read: Reader, checks: Checks): RepositoryEnv {
  const complain = (problem: string) => read.problems.push(`${NAME}: ${problem}`);
  const all: RepositoryEnv = {};
  for (const [index, [typed, variables]] of Object.entries(read.parsed(NAME, EXPECTED, parseObject) ?? {}).entries()) {
    const pattern = checks.patternOf(typed.trim());
    if (!pattern || !isObject(variables)) {
      complain(`entry ${index + 1} must be "owner/name" or "owner/*", then its variables in braces.`);
      continue;
    }
    for (const [place, [typedName, value]] of Object.entries(variables).entries()) {
      const name = typedName.trim();
      const problem = problemWith(value, checks);
      if (!VARIABLE_NAME.test(name)) complain(`key ${place + 1} of ${pattern} is not a variable's name. Rename it.`);
      else if (problem) complain(`${name} of ${pattern} ${problem}`);
      else all[pattern] = { ...all[pattern], [name]: String(value) };
    }
  }
  return all;
}

/** A repository's own entry wins over its owner's. */
export function variablesFor(all: RepositoryEnv, repository: { key: string } | undefined): Record<string, string> {
  const key = repository?.key.toLowerCase();
  return key ? { ...all[key.replace(/[^/]+$/, "*")], ...all[key] } : {};
}
