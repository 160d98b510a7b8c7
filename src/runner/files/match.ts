import { UserError } from "../../errors.ts";
import type { Pace } from "./pace.ts";
import { lineNumbers, lineStart } from "./text.ts";

export const MOST_MATCHES = 100_000;
const PROBE_BYTES = 64;
const PROBE_LINES = 8;
const STEPS_A_TURN = 65_536;
const [TAB, LF, CR, SPACE] = [9, 10, 13, 32];

export interface Span {
  start: number;
  end: number;
}

/** What may differ between a text and its match. */
export type Tolerance = "lineEndings" | "trailingSpace";

/** The form in which two texts are equal under a tolerance. The look-behind keeps a long run of blanks linear. */
export function normalise(text: string, tolerance: Tolerance): string {
  return text.replace(tolerance === "lineEndings" ? /(?<!\r)\r+\n/g : /(?<![ \t\r])[ \t\r]+\n/g, "\n");
}

/**
 * The matches of `wanted` that `accept` takes, overlapping ones included, up to one more than `MOST_MATCHES`.
 * Knuth-Morris-Pratt, since `indexOf` is quadratic on repetitive text. A line end, with whatever may differ
 * before it, is read as one "\n".
 */
export async function findMatches(
  text: string,
  wanted: string,
  tolerance: Tolerance,
  pace: Pace,
  accept: (start: number) => boolean = () => true,
): Promise<Span[]> {
  const needle = normalise(wanted, tolerance);
  const fallback = fallbacks(needle);
  const skip = createSkip(text, needle);
  const loose = tolerance === "trailingSpace";
  const mayDiffer = (code: number) => code === CR || (loose && (code === SPACE || code === TAB));
  /** A ring of where the latest characters began. */
  const starts = new Int32Array(needle.length);
  const matches: Span[] = [];
  let [at, slot, matched, plainUntil] = [0, 0, 0, 0];

  function advance(): boolean {
    for (let steps = 0; steps < STEPS_A_TURN; steps++) {
      if (matched === 0) at = skip(at);
      if (at >= text.length || matches.length > MOST_MATCHES) return false;
      starts[slot] = at;
      if (++slot === needle.length) slot = 0;
      if (at >= plainUntil && mayDiffer(text.charCodeAt(at))) {
        for (plainUntil = at + 1; mayDiffer(text.charCodeAt(plainUntil)); ) plainUntil++;
        if (text.charCodeAt(plainUntil) === LF) at = plainUntil;
      }
      matched = extend(needle, fallback, matched, text.charCodeAt(at++));
      if (matched < needle.length) continue;
      const start = starts[slot] ?? 0;
      if (accept(start)) matches.push({ start, end: at });
      matched = fallback[matched - 1] ?? 0;
    }
    return true;
  }

  do await pace();
  while (advance());
  return matches;
}

/** Passes over text in which no match can start, by a native search for a short part of a telling line. */
function createSkip(text: string, needle: string): (at: number) => number {
  const parts = needle.split("\n", PROBE_LINES).map((line) => line.slice(0, PROBE_BYTES));
  const lengths = parts.map((part) => part.trim().length);
  const linesAbove = lengths.indexOf(Math.max(...lengths));
  const probe = (linesAbove > 0 ? "\n" : "") + parts[linesAbove];
  let found = -1;
  return (at) => {
    if (at <= found) return at;
    found = text.indexOf(probe, at);
    if (found < 0) return text.length;
    let start = linesAbove > 0 ? found + 1 : found;
    for (let line = 0; line < linesAbove && start > at; line++) start = lineStart(text, start - 1);
    return Math.max(at, start);
  };
}

/** For each prefix, the length of the longest shorter prefix that also ends it. */
function fallbacks(needle: string): Int32Array {
  const table = new Int32Array(needle.length);
  for (let at = 1, matched = 0; at < needle.length; at++) {
    matched = extend(needle, table, matched, needle.charCodeAt(at));
    table[at] = matched;
  }
  return table;
}

function extend(needle: string, fallback: Int32Array, matched: number, code: number): number {
  while (matched > 0 && needle.charCodeAt(matched) !== code) matched = fallback[matched - 1] ?? 0;
  return needle.charCodeAt(matched) === code ? matched + 1 : 0;
}

export function ambiguous(what: string, text: string, matches: Span[], advice: string): UserError {
  const starts = matches.slice(0, 10).map(({ start }) => start);
  const count = matches.length > MOST_MATCHES ? `over ${MOST_MATCHES}` : matches.length;
  const lines = lineNumbers(text, starts).join(", ") + (matches.length > starts.length ? ", …" : "");
  return new UserError(`${what} matches ${count} places, at lines ${lines}. Nothing was changed. ${advice}`);
}
