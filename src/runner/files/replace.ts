import { UserError } from "../../errors.ts";
import type { FileRequests } from "../../protocol/files.ts";
import { applyChanges, type Change, diffLines } from "./change.ts";
import { ambiguous, findMatches, MOST_MATCHES, normalise, type Span, type Tolerance } from "./match.ts";
import { missed } from "./nearest.ts";
import type { Pace } from "./pace.ts";
import { encode, splitLines, withFinalNewline, withoutBom, withoutEnding } from "./text.ts";

type Edit = FileRequests["editFile"]["edits"][number];

/** Makes one edit. `name` is what errors call its `oldText`. */
export async function replaceText(text: string, edit: Edit, name: string, pace: Pace) {
  const oldText = withoutBom(encode(edit.oldText));
  const newText = edit.oldText.startsWith("\ufeff") ? withoutBom(encode(edit.newText)) : encode(edit.newText);
  if (oldText === "") {
    throw new UserError(`${name} is empty. Give the text to replace, or use sandbox_write_file for a whole file.`);
  }
  // The strictest reading that matches at all decides. Blanks at the end of oldText may be a line's trailing ones.
  const readings: [Tolerance, ending: string][] = [["lineEndings", ""]];
  if (/[^ \t\r\n]/.test(oldText)) {
    readings.push(["trailingSpace", ""]);
    if (/[ \t\r]$/.test(oldText)) readings.push(["trailingSpace", "\n"]);
  }
  for (const [tolerance, ending] of readings) {
    const subject = tolerance === "lineEndings" ? text : withFinalNewline(text);
    const matches = await findMatches(subject, oldText + ending, tolerance, pace);
    if (matches.length === 0) continue;
    if (matches.length > 1 && !edit.replaceAll) {
      throw ambiguous(name, subject, matches, "Add nearby lines until it is unique, or set replaceAll.");
    }
    if (matches.length > MOST_MATCHES) {
      throw new UserError(`${name} matches over ${MOST_MATCHES} places, which is the limit. Use sed in sandbox_exec.`);
    }
    const linesOf = (typed: string) => splitLines(normalise(typed + ending, "lineEndings"));
    const lines = await diffLines(linesOf(oldText), linesOf(newText), pace);
    const changes: Change[] = apart(matches).map(({ start, end }) => ({ start, end, lines }));
    const result = await applyChanges(subject, changes, pace);
    return { text: subject.length === text.length ? result : withoutEnding(result), changes };
  }
  throw await missed(name, text, oldText, pace);
}

function apart(matches: Span[]): Span[] {
  let done = 0;
  return matches.filter(({ start, end }) => {
    if (start < done) return false;
    done = end;
    return true;
  });
}
