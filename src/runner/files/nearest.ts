import { UserError } from "../../errors.ts";
import type { Pace } from "./pace.ts";
import { lineEnd, showLine, skipLines, splitLines, trimmed } from "./text.ts";

const SHOWN_LINES = 16;
const COMPARED_LINES = 2000;
const COMPARED_BYTES = 200;

/** The error for a miss: the lines most like the wanted ones, and where the two first part. */
export async function missed(what: string, text: string, wanted: string, pace: Pace): Promise<UserError> {
  const lines = splitLines(wanted.slice(0, skipLines(wanted, 0, COMPARED_LINES)));
  const head = `${what} was not found. Nothing was changed.`;
  const first = await nearestLine(text, lines, pace);
  if (first === undefined) return new UserError(`${head} No lines are like it: read the file again.`);

  const start = skipLines(text, 0, first);
  const found = splitLines(text.slice(start, skipLines(text, start, lines.length + 1)));
  const unlike = lines.findIndex((line, index) => line.trimEnd() !== found[index]?.trimEnd());
  const differs = Math.max(0, unlike);
  const from = Math.max(0, differs - SHOWN_LINES / 2);
  const shown = found.slice(from, from + SHOWN_LINES).map((line, at) => `${first + from + at + 1}|${showLine(line)}`);
  const yours = lines[differs] ?? "";
  const how = trimmed(yours) === trimmed(found[differs] ?? "") ? " in its indentation" : "";
  return new UserError(
    `${head} The nearest lines are:\n${shown.join("\n")}\n` +
      `Line ${first + differs + 1} differs${how} from yours, which is:\n${showLine(yours)}\n` +
      (/^\s*\d+[:|\t]/.test(wanted)
        ? "Leave out the line numbers."
        : "Copy the text as it is now, unless the change is already made."),
  );
}

/** Each line that equals a wanted one, or resembles the longest, votes for where the text would then start. */
async function nearestLine(text: string, lines: string[], pace: Pace): Promise<number | undefined> {
  const keys = lines.map(keyOf);
  const places = new Map([...keys.entries()].reverse().map(([index, key]) => [key, index]));
  const longest = keys.reduce((best, key) => (key.length > best.length ? key : best), "");
  const triples = new Set(triplesOf(longest));
  /** A ring: a start gets no more votes once the wanted text's length has gone by. */
  const votes = new Float64Array(lines.length);
  let best: number | undefined;
  let most = 0;
  for (let at = 0, line = 0; at < text.length; line++) {
    const end = lineEnd(text, at);
    const key = keyOf(text.slice(at, end));
    at = end;
    votes[line % votes.length] = 0;
    if (line % 256 === 0) await pace();
    const place = places.get(key);
    const weight = place === undefined ? resemblance(key, triples) : key.length;
    if (weight === 0) continue;
    const start = Math.max(0, line - (place ?? places.get(longest) ?? 0));
    const total = (votes[start % votes.length] ?? 0) + weight;
    votes[start % votes.length] = total;
    if (total > most) [best, most] = [start, total];
  }
  return best;
}

function keyOf(line: string): string {
  return trimmed(line.slice(0, COMPARED_BYTES)).toLowerCase();
}

function triplesOf(key: string): number[] {
  const triples: number[] = [];
  for (let at = 2; at < key.length; at++) {
    triples.push((key.charCodeAt(at - 2) << 16) | (key.charCodeAt(at - 1) << 8) | key.charCodeAt(at));
  }
  return triples;
}

/** How many of the triples the line has, or 0 for so few that it may be chance. */
function resemblance(key: string, triples: Set<number>): number {
  const shared = new Set(triplesOf(key).filter((triple) => triples.has(triple))).size;
  return shared * 3 >= triples.size ? shared : 0;
}
