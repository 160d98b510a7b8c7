import type { Span } from "./match.ts";
import type { Pace } from "./pace.ts";
import { checkSize, endingOf, lineEnd, splitLines, withoutEnding } from "./text.ts";

/** A line of a diff, with its line end if it has one. */
export interface DiffLine {
  sign: " " | "-" | "+";
  text: string;
}

/** The span's lines stand one to one for those of `lines` that are not added. */
export interface Change extends Span {
  lines: DiffLine[];
}

/**
 * Applies changes that ascend and do not overlap. A kept line comes from the file, whatever its copy in the change
 * looked like. An added one ends like the line that it replaces, or else like its neighbour.
 */
export async function applyChanges(text: string, changes: Change[], pace: Pace): Promise<string> {
  let result = "";
  let done = 0;
  let neighbourEnd = -1;
  let neighbour = "";
  let steps = 0;
  for (const { start, end, lines } of changes) {
    if (start >= neighbourEnd) {
      neighbourEnd = lineEnd(text, start);
      neighbour = text[text.lastIndexOf("\n", neighbourEnd - 1) - 1] === "\r" ? "\r\n" : "\n";
    }
    const found = splitLines(text.slice(start, end)).values();
    let ending = neighbour;
    let replaced: string[] = [];
    let added = 0;
    result += text.slice(done, start);
    for (const { sign, text: line } of lines) {
      if (++steps % 4096 === 0) await pace();
      if (sign === "+") {
        result += endingOf(line) ? withoutEnding(line) + (replaced[added++] ?? ending) : line;
        continue;
      }
      const original = found.next().value ?? "";
      ending = endingOf(original) || ending;
      if (sign === " " || added > 0) [replaced, added] = [[], 0];
      if (sign === " ") result += original;
      else replaced.push(ending);
    }
    done = end;
    checkSize(result.length + text.length - done, "The result");
  }
  return result + text.slice(done);
}

/** A linear diff, not always the shortest: where two lines differ, the one that comes back sooner waits. */
export async function diffLines(before: string[], after: string[], pace: Pace): Promise<DiffLine[]> {
  let tail = 0;
  while (tail < Math.min(before.length, after.length) && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [oldEnd, newEnd] = [before.length - tail, after.length - tail];
  const untilOld = await distances(before, oldEnd, pace);
  const untilNew = await distances(after, newEnd, pace);
  const lines: DiffLine[] = [];
  for (let old = 0, next = 0; old < before.length || next < after.length; ) {
    if (lines.length % 4096 === 0) await pace();
    const [was, now] = [before[old] ?? "", after[next] ?? ""];
    let sign: DiffLine["sign"];
    if (old >= oldEnd) sign = next >= newEnd ? " " : "+";
    else if (next >= newEnd) sign = "-";
    else if (was === now) sign = " ";
    else sign = untilNew(was, next) >= untilOld(now, old) ? "-" : "+";
    lines.push({ sign, text: sign === "+" ? now : was });
    if (sign !== "+") old++;
    if (sign !== "-") next++;
  }
  return lines;
}

/** How far from `from` a line next occurs. `from` never goes back. */
async function distances(lines: string[], end: number, pace: Pace) {
  const places = new Map<string, number[]>();
  for (let index = end - 1; index >= 0; index--) {
    if (index % 4096 === 0) await pace();
    const line = lines[index] ?? "";
    const known = places.get(line);
    if (known) known.push(index);
    else places.set(line, [index]);
  }
  return (line: string, from: number) => {
    const ahead = places.get(line) ?? [];
    while ((ahead.at(-1) ?? Infinity) < from) ahead.pop();
    return (ahead.at(-1) ?? Infinity) - from;
  };
}
