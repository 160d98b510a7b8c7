import { distance } from "fastest-levenshtein";
import { isSetting, SANDBOX_PREFIX } from "./names.ts";

/** Close to one of ours, but Railway or a common tool sets them. */
const OTHER_PROGRAMS = ["RAILWAY_ENVIRONMENT", "GIT_TOKEN"];
const OTHER_PREFIX = /^(GITLAB|RAILS)_/;
/** From this many letters on, two slips still leave only one name that can be meant. */
const LONG_NAME = 14;
const SHORTEST_ABBREVIATION = 3;

const wordsOf = (name: string): string[] => name.toUpperCase().match(/[A-Z0-9]+/g) ?? [];

/** The one of `names` that an unknown name was meant to be, if it is that close to any. */
export function meantName(typed: string, names: string[]): string | undefined {
  if (isSetting(typed) || OTHER_PROGRAMS.includes(typed) || OTHER_PREFIX.test(typed)) return undefined;
  const words = wordsOf(typed);
  return names.find((name) => isClose(words, wordsOf(name)));
}

/** The same, for the variables that are handed to sandboxes: `sandbox_env_CI` was meant to be `SANDBOX_ENV_CI`. */
export function meantSandboxName(typed: string): string | undefined {
  const [, prefix = "", rest] = /^([^_]+_[^_]+)_(.+)$/.exec(typed) ?? [];
  return rest && !isSetting(typed) && isClose(wordsOf(prefix), wordsOf(SANDBOX_PREFIX))
    ? SANDBOX_PREFIX + rest
    : undefined;
}

function isClose(typed: string[], ours: string[]): boolean {
  return isSlip(typed.join(""), ours.join("")) || isShortened(typed, ours);
}

/** A wrong, missing or extra letter, or two letters swapped. */
function isSlip(typed: string, ours: string): boolean {
  const edits = distance(typed, ours);
  if (edits !== 2) return edits < 2;
  return ours.length >= LONG_NAME || [...typed].sort().join("") === [...ours].sort().join("");
}

/** Word for word the same but for abbreviations and plurals, as `ALLOW_REPOS` is to `ALLOWED_REPOSITORIES`. */
function isShortened(typed: string[], ours: string[]): boolean {
  if (typed.length !== ours.length || ours.length === 1) return false;
  return ours.every((word, index) => {
    const given = typed[index] ?? "";
    const stem = given.replace(/[SY]$/, "");
    return given === word || (stem.length >= SHORTEST_ABBREVIATION && word.startsWith(stem));
  });
}
