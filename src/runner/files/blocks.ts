import { findMatches, type Span } from "./match.ts";
import type { Pace } from "./pace.ts";
import { lineEnd, lineStart, trimmed } from "./text.ts";

/**
 * The blocks that a hunk's `@@` headers lead to, in order, each header being looked for within those of the last.
 * Models also write descriptions there: if one is not found, the headers narrow nothing.
 */
export async function findBlocks(text: string, headers: string[], pace: Pace): Promise<Span[]> {
  let blocks: Span[] = [];
  for (const header of headers) {
    const lines = (await linesWith(text, header, pace)).filter(({ start }) => start > (blocks[0]?.start ?? -1));
    const candidates = prefer(lines, overlaps(blocks));
    const whole = prefer(candidates, ({ start, end }) => trimmed(text.slice(start, end)) === header);
    if (whole.length === 0) return [];
    blocks = [];
    for (const line of whole) {
      if (line.end >= (blocks.at(-1)?.end ?? 0)) blocks.push({ start: line.start, end: blockEnd(text, line) });
      await pace();
    }
  }
  return blocks;
}

/** The items that pass the test, or all of them if none does. */
export function prefer<Item>(items: Item[], test: (item: Item, index: number) => boolean): Item[] {
  const passed = items.filter(test);
  return passed.length > 0 ? passed : items;
}

/** A test for spans that are given to it in order. */
export function overlaps(blocks: Span[]): (span: Span) => boolean {
  let index = 0;
  return ({ start, end }) => {
    while ((blocks[index]?.end ?? Infinity) <= start) index++;
    return (blocks[index]?.start ?? Infinity) < end;
  };
}

async function linesWith(text: string, header: string, pace: Pace): Promise<Span[]> {
  const lines: Span[] = [];
  await findMatches(text, header, "lineEndings", pace, (start) => {
    if (start < (lines.at(-1)?.end ?? 0)) return false;
    lines.push({ start: lineStart(text, start), end: lineEnd(text, start) });
    return true;
  });
  return lines;
}

/** A block runs to the next line that is indented no deeper. It always takes in the line right after its first. */
function blockEnd(text: string, line: Span): number {
  const depth = text.slice(line.start, line.end).search(/[^ \t]/);
  // A brace or the end of a parameter list carries on a signature.
  const outdent = new RegExp(`\\n[ \\t]{0,${depth}}[^ \\t\\r\\n{)]`, "g");
  outdent.lastIndex = line.end - 1;
  return Math.max((outdent.exec(text)?.index ?? text.length) + 1, line.end + 1);
}
