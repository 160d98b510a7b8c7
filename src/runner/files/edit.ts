import type { FileOperation } from "../../protocol/files.ts";
import { clip } from "../../report.ts";
import { type Change, diffLines } from "./change.ts";
import { createPace, type Pace } from "./pace.ts";
import { realPath, resolvePath } from "./paths.ts";
import { replaceText } from "./replace.ts";
import { store } from "./store.ts";
import { contentOf, lineEnd, lineNumbers, lineStart, loadText, showLine, skipLines, splitLines } from "./text.ts";

const DIFF_CHARS = 4000;
const DIFF_LINES = 200;
const REST = "Read the file for the rest";

/** Each edit sees the result of the one before it. */
export const editFile: FileOperation<"editFile"> = async ({ path, edits }, cwd, beforeChange) => {
  const pace = createPace("Nothing was changed. Send fewer edits at a time.");
  const target = realPath(resolvePath(path, cwd));
  const file = loadText(target);
  let { text } = file;
  let replacements = 0;
  let diff = "";
  for (const [index, edit] of edits.entries()) {
    const name = edits.length > 1 ? `The oldText of edit ${index + 1} of ${edits.length}` : "oldText";
    const result = await replaceText(text, edit, name, pace);
    if (diff.length <= DIFF_CHARS) diff += await showChanges(text, result.text, result.changes, pace);
    else if (index === edits.length - 1) diff += `[… later edits are left out. ${REST}]\n`;
    replacements += result.changes.length;
    text = result.text;
  }
  if (text === file.text) {
    return { fields: { replacements: 0 }, body: "The edits change nothing. They never change line endings." };
  }
  await store(new Map([[target, contentOf({ ...file, text })]]), pace, beforeChange);
  return { fields: { replacements }, body: clip(diff, DIFF_CHARS, REST) };
};

/** The first change, between a line above and a line below, and where the others are. */
async function showChanges(before: string, after: string, changes: Change[], pace: Pace): Promise<string> {
  const [first] = changes;
  if (!first) return "";
  const start = lineStart(before, Math.max(0, lineStart(before, first.start) - 1));
  const linesOf = (text: string, without: string) => {
    const count = first.lines.filter(({ sign, text }) => sign !== without && text.endsWith("\n")).length;
    const end = skipLines(text, lineEnd(text, lineStart(before, first.start)), Math.min(count, DIFF_LINES) + 1);
    return splitLines(text.slice(start, end));
  };
  const lines = await diffLines(linesOf(before, "+"), linesOf(after, "-"), pace);
  const column = first.start - lineStart(before, first.start);
  const shown = lines.map(({ sign, text }) => `${sign}${showLine(text, column)}\n`).join("");
  const starts = changes.slice(0, 20).map((change) => change.start);
  const [line, ...others] = new Set(lineNumbers(before, starts));
  const more = changes.length > starts.length ? ", …" : "";
  const also = others.length > 0 ? `, and likewise at ${others.join(", ")}${more}` : "";
  const cut = first.lines.length > DIFF_LINES ? `[… a long change. ${REST}]\n` : "";
  return `@@ line ${line}${also}\n${shown}${cut}`;
}
