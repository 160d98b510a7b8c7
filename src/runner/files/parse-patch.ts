import { UserError } from "../../errors.ts";
import type { DiffLine } from "./change.ts";
import type { Pace } from "./pace.ts";
import { decode, encode, lineEnd, showLine, trimmed, withoutEnding } from "./text.ts";

export interface Hunk {
  /** The text of its `@@` lines, outermost first. */
  headers: string[];
  lines: DiffLine[];
  /** Where a unified diff's numbers put its first line. */
  line?: number;
  atEnd?: boolean;
  /** Set where `\ No newline at end of file` says how the file is to end. */
  finalNewline?: boolean;
}

export interface FilePatch {
  action: "add" | "update" | "delete";
  path: string;
  moveTo?: string;
  hunks: Hunk[];
}

const FORM =
  'A patch is "*** Begin Patch", then sections that start with "*** Add File: PATH", "*** Update File: PATH" or ' +
  '"*** Delete File: PATH", then "*** End Patch". For a unified diff, run git apply with it as stdin.';
const MARKER = /^\*\*\* *(begin patch|end patch|end of file|(?:add|update|delete) file *:|move to *:)(.*)$/is;
const NUMBERS = /^@@+ *-(\d+)(?:,(\d+))? +\+\d+(?:,\d+)? *@*/;

/** What surrounds the envelope (a heredoc, a code fence, prose) is ignored. The hunks' text is bytes, as in text.ts. */
export async function parsePatch(patch: string, pace: Pace): Promise<FilePatch[]> {
  const indent = /^[ \t]*(?=\*\*\*)/m.exec(patch)?.[0] ?? "";
  const text = encode(patch.trimStart());
  const files: FilePatch[] = [];
  let file: FilePatch | undefined;
  let open = false;
  /** Empty lines are content only if more of the hunk follows them. */
  let blanks = 0;
  for (let at = 0, number = 1; at < text.length; number++) {
    if (number % 2048 === 0) await pace();
    const whole = text.slice(at, lineEnd(text, at));
    at += whole.length;
    const line = withoutEnding(whole.startsWith(indent) ? whole.slice(indent.length) : whole);
    const refuse = (why: string) =>
      new UserError(`Line ${number} of the patch ${why}\n${showLine(line)}\nNothing was changed.`);
    if (line === "") {
      blanks++;
      continue;
    }
    // Inside a section, a leading space makes even a marker a line of context.
    const [, marker = "", rest = ""] = MARKER.exec(file && at < text.length ? line : trimmed(line)) ?? [];
    const word = marker.toLowerCase().split(" ", 1)[0];
    const path = marker && decode(rest).trim();
    if (marker.endsWith(":") && (path === "" || path.endsWith("/"))) throw refuse("names no file:");
    if (word === "add" || word === "update" || word === "delete") {
      file = { action: word, path, hunks: [] };
      files.push(file);
      open = true;
    } else if (/patch$/i.test(marker)) {
      file = undefined;
      open = word === "begin";
    } else if (!file) {
      const stray = open ? trimmed(line) !== "" : /^(@@|\+|\*\*\* )/.test(line);
      if (stray) throw refuse(`is in no file's section. ${FORM}`);
    } else if (word === "move") {
      if (file.action !== "update" || file.moveTo) throw refuse('must follow "*** Update File: PATH", once:');
      file.moveTo = path;
    } else if (word === "end") {
      const hunk = file.hunks.at(-1);
      if (hunk) hunk.atEnd = true;
    } else if (!addLine(file, line, blanks)) {
      throw refuse(EXPECTED[file.action]);
    }
    blanks = 0;
  }
  if (files.length === 0) throw new UserError(`The patch names no file. ${FORM}`);
  if (open) {
    throw new UserError('The patch has no "*** End Patch" line, so it may be cut short. Nothing was changed.');
  }
  for (const each of files) each.hunks = each.hunks.filter(({ lines }) => lines.length > 0);
  return files;
}

const EXPECTED = {
  add: 'must start with "+", as every line of an added file does:',
  update: 'must start with a space (context), "-", "+" or "@@":',
  delete: 'follows "*** Delete File", which takes no lines:',
};

/** False if the line has no place in this section. */
function addLine({ action, hunks }: FilePatch, line: string, blanks: number): boolean {
  const sign = line[0];
  if (action === "delete") return sign === "-" || line.startsWith("@@") || trimmed(line) === "";
  let hunk = hunks.at(-1);
  if (line.startsWith("\\ No newline") && hunk) {
    hunk.finalNewline = hunk.lines.at(-1)?.sign === "-";
    hunk.atEnd = true;
    return true;
  }
  if (line.startsWith("@@")) {
    if (action === "add") return !hunk;
    if (hunks.length === 1 && hunk && isFileHeader(hunk)) hunk.lines = [];
    if (!hunk || hunk.lines.length > 0) hunk = startHunk(hunks);
    const [numbers = "", first, count] = NUMBERS.exec(line) ?? [];
    if (first) hunk.line = Number(first) + Number(count === "0");
    const header = trimmed(trimmed(line.slice(numbers.length)).replace(/^@+|(?<!@)@@+$/g, ""));
    if (header !== "" && header !== "...") hunk.headers.push(header);
    return true;
  }
  if (sign !== "+" && (action === "add" || (sign !== "-" && sign !== " "))) return false;
  if (!hunk && action === "update") blanks = 0;
  hunk ??= startHunk(hunks);
  for (; blanks > 0; blanks--) hunk.lines.push({ sign: action === "add" ? "+" : " ", text: "\n" });
  hunk.lines.push({ sign, text: `${line.slice(1)}\n` });
  return true;
}

function startHunk(hunks: Hunk[]): Hunk {
  const hunk = { headers: [], lines: [] };
  hunks.push(hunk);
  return hunk;
}

/** The `--- a/path` and `+++ b/path` of a unified diff. */
function isFileHeader({ lines: [from, to, ...rest] }: Hunk): boolean {
  const isPair = from?.sign === "-" && from.text.startsWith("-- ") && to?.sign === "+" && to.text.startsWith("++ ");
  return isPair && rest.length === 0;
}
