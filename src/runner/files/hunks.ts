import { UserError } from "../../errors.ts";
import { findBlocks, overlaps, prefer } from "./blocks.ts";
import { applyChanges, type Change, type DiffLine } from "./change.ts";
import { ambiguous, findMatches, MOST_MATCHES, type Span } from "./match.ts";
import { missed } from "./nearest.ts";
import type { Pace } from "./pace.ts";
import type { Hunk } from "./parse-patch.ts";
import { stretchesOf } from "./stretch.ts";
import { lineEnd, lineNumbers, lineStart, skipLines, withFinalNewline, withoutBom, withoutEnding } from "./text.ts";

/** A hunk with more possible places than this is ambiguous, whatever its neighbours say. */
const MOST_PLACES = 1000;
const ADVICE = 'Add lines of context, or an "@@ " line with the first line of the function or class that holds it.';

export async function applyHunks(original: string, hunks: Hunk[], path: string, pace: Pace): Promise<string> {
  const text = withFinalNewline(original);
  const nameOf = (index: number) => `Hunk ${index + 1} of ${path}`;
  const places: Change[][] = [];
  const stretches = await stretchesOf(
    text,
    hunks.map(({ lines }) => oldTextOf(lines)),
    pace,
  );
  for (const [index, hunk] of hunks.entries()) {
    if (isBare(hunk) && hunks[index - 1]?.lines.every(({ sign }) => sign === " ")) {
      throw new UserError(`${nameOf(index)} has no context. Nothing was changed. Put its context in the same hunk.`);
    }
    places.push(await placesOf(text, hunk, nameOf(index), pace, stretches[index]));
  }
  const result = await applyChanges(text, choose(text, places, nameOf), pace);
  const stated = hunks.findLast((hunk) => hunk.finalNewline !== undefined)?.finalNewline;
  return (stated ?? text.length === original.length) ? result : withoutEnding(result);
}

/** Hunks come in the file's order, which settles a hunk's place when only one arrangement keeps to it. */
function choose(text: string, places: Change[][], nameOf: (index: number) => string): Change[] {
  let [floor, ceiling] = [0, Infinity];
  const ordered = places
    .map((options) => {
      const after = options.filter(({ start }) => start >= floor);
      floor = after[0]?.end ?? Infinity;
      return after;
    })
    .reverse()
    .map((options) => {
      const before = options.filter(({ end }) => end <= ceiling);
      ceiling = before.at(-1)?.start ?? -1;
      return before;
    })
    .reverse();
  const left = floor === Infinity ? places : ordered;
  for (const [index, options] of left.entries()) {
    if (options.length > 1) throw ambiguous(nameOf(index), text, options, ADVICE);
  }
  const changes = left.flat().sort((a, b) => a.start - b.start || a.end - b.end);
  const clash = changes.find(({ start }, index) => start < (changes[index - 1]?.end ?? 0));
  if (!clash) return changes;
  throw new UserError(`${nameOf(left.flat().indexOf(clash))} overlaps another. Nothing was changed. Join the two.`);
}

/** Every place where the hunk could go, without its trailing context, which the next hunk may share. */
async function placesOf(text: string, hunk: Hunk, name: string, pace: Pace, within?: Span): Promise<Change[]> {
  const blocks = await findBlocks(text, hunk.headers, pace);
  let { lines } = hunk;
  let spans = oldTextOf(lines) === "" ? insertions(text, hunk, blocks) : await findLines(text, lines, pace, within);
  if (spans.length === 0) {
    // Blank context at the end is often only a gap before the next hunk, or the file's last line end.
    lines = lines.slice(0, lines.findLastIndex(({ sign, text }) => sign !== " " || /[^ \t\r\n]/.test(text)) + 1);
    if (lines.length < hunk.lines.length) return placesOf(text, { ...hunk, lines }, name, pace, within);
    throw await missed(name, text, oldTextOf(lines) || hunk.headers.join("\n"), pace);
  }
  if (spans.length > MOST_MATCHES) throw ambiguous(name, text, spans, ADVICE);

  if (hunk.line !== undefined && spans.length > 1) {
    const stated = skipLines(text, 0, hunk.line - 1);
    spans = prefer(spans, ({ start }) => start === stated);
  }
  if (hunk.atEnd) spans = prefer(spans, ({ end }) => end === text.length);
  const blockStart = blocks[0]?.start ?? -1;
  const below = spans.filter(({ end }) => end > blockStart);
  if (below.length === 0) {
    const [line] = lineNumbers(text, [spans[0]?.start ?? 0]);
    throw new UserError(
      `${name} matches at line ${line}, above its "@@" line. Nothing was changed. Correct that line.`,
    );
  }
  spans = prefer(below, overlaps(blocks));
  if (spans.length > MOST_PLACES) throw ambiguous(name, text, spans, ADVICE);

  const lastChange = lines.findLastIndex(({ sign }) => sign !== " ");
  const core = lastChange < 0 ? lines : lines.slice(0, lastChange + 1);
  const changes: Change[] = [];
  for (let { start, end } of spans) {
    for (let count = core.length; count < lines.length; count++) end = lineStart(text, end - 1);
    changes.push({ start, end, lines: core });
    await pace();
  }
  return changes;
}

async function findLines(text: string, lines: DiffLine[], pace: Pace, within: Span | undefined): Promise<Span[]> {
  const from = within?.start ?? 0;
  const part = text.slice(from, within?.end);
  const spans = await findMatches(
    part,
    oldTextOf(lines),
    "trailingSpace",
    pace,
    (at) => at === 0 || part[at - 1] === "\n",
  );
  return spans.map(({ start, end }) => ({ start: from + start, end: from + end }));
}

/** Added lines with no context go where their numbers say, or under their header, or at the end. */
function insertions(text: string, hunk: Hunk, blocks: Span[]): Span[] {
  let offsets = blocks.map(({ start }) => lineEnd(text, start));
  if (hunk.line !== undefined) offsets = [skipLines(text, 0, hunk.line - 1)];
  if (hunk.atEnd || isBare(hunk)) offsets = [text.length];
  return offsets.map((start) => ({ start, end: start }));
}

function isBare({ headers, line, atEnd, lines }: Hunk): boolean {
  return headers.length === 0 && line === undefined && !atEnd && lines.every(({ sign }) => sign === "+");
}

function oldTextOf(lines: DiffLine[]): string {
  return withoutBom(lines.reduce((all, { sign, text }) => (sign === "+" ? all : all + text), ""));
}
