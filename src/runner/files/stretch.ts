import type { Span } from "./match.ts";
import type { Pace } from "./pace.ts";
import { lineEnd, lineStart, skipLines, splitLines, trimmed } from "./text.ts";

/** For fewer, a native search through the whole text for each is quicker than one pass over its lines. */
const FEW = 16;

/**
 * For each of `wanted`, runs of whole lines, the stretch of text outside which it cannot match: around the first and
 * the last copy of its longest line. One pass serves all, so many hunks do not each search the whole of a long file.
 */
export async function stretchesOf(text: string, wanted: string[], pace: Pace): Promise<Span[]> {
  const whole = { start: 0, end: text.length };
  if (wanted.length < FEW) return wanted.map(() => whole);
  const runs = wanted.map((run) => splitLines(run).map(trimmed));
  const keys = runs.map((lines) => lines.reduce((best, line) => (line.length > best.length ? line : best), ""));
  const copies = new Map<string, Span | undefined>(keys.map((key) => [key, undefined]));
  for (let start = 0, line = 0; start < text.length; line++) {
    const end = lineEnd(text, start);
    const key = trimmed(text.slice(start, end));
    if (copies.has(key)) copies.set(key, { start: copies.get(key)?.start ?? start, end });
    if (line % 4096 === 0) await pace();
    start = end;
  }
  return keys.map((key, index) => {
    let { start, end } = (key && copies.get(key)) || whole;
    const length = runs[index]?.length ?? 0;
    for (let line = 0; line < length && start > 0; line++) start = lineStart(text, start - 1);
    return { start, end: skipLines(text, end, length) };
  });
}
