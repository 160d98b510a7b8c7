// Edits work on bytes held as latin1 strings, one character a byte, so that what is not UTF-8 survives them.
import { readFileSync, type Stats } from "node:fs";
import { UserError } from "../../errors.ts";
import { notFound, statFile } from "./paths.ts";

const EDIT_BYTES = 10_000_000;
const BOM = "\xef\xbb\xbf";
const SHOWN_BYTES = 300;

export interface TextFile {
  bom: string;
  text: string;
  like: Stats | undefined;
}

export function loadText(path: string): TextFile {
  const like = statFile(path);
  if (!like) throw notFound(path);
  checkSize(like.size, path);
  const bytes = readFileSync(path, "latin1");
  const bom = bytes.startsWith(BOM) ? BOM : "";
  return { bom, text: bytes.slice(bom.length), like };
}

export function contentOf({ bom, text, like }: TextFile) {
  return { data: Buffer.from(bom + text, "latin1"), like };
}

export function checkSize(bytes: number, what: string): void {
  if (bytes <= EDIT_BYTES) return;
  throw new UserError(`${what} is over the ${EDIT_BYTES / 1e6} MB limit for edits and patches. Use sandbox_exec.`);
}

export function encode(text: string): string {
  return Buffer.from(text).toString("latin1");
}

export function decode(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

/** Text copied from a file's first line carries the mark that `loadText` sets apart. */
export function withoutBom(bytes: string): string {
  return bytes.startsWith(BOM) ? bytes.slice(BOM.length) : bytes;
}

/** Each line keeps its line end. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

export function endingOf(line: string): string {
  return line.endsWith("\r\n") ? "\r\n" : line.endsWith("\n") ? "\n" : "";
}

export function withoutEnding(line: string): string {
  return line.slice(0, line.length - endingOf(line).length);
}

/** The text with its last line ended like the one before it. */
export function withFinalNewline(text: string): string {
  if (text === "" || text.endsWith("\n")) return text;
  return text + (text.endsWith("\r") || text[text.lastIndexOf("\n") - 1] === "\r" ? "\r\n" : "\n");
}

/** Not `trim`, which would take the byte 0xa0 out of a UTF-8 character. */
export function trimmed(line: string): string {
  return line.replace(/^[ \t\r\n]+|(?<![ \t\r\n])[ \t\r\n]+$/g, "");
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
}

/** Where the next line starts. */
export function lineEnd(text: string, offset: number): number {
  return text.indexOf("\n", offset) + 1 || text.length;
}

export function skipLines(text: string, offset: number, count: number): number {
  for (; count > 0 && offset < text.length; count--) offset = lineEnd(text, offset);
  return offset;
}

/** The line number of each offset, in one pass. The offsets ascend. */
export function lineNumbers(text: string, offsets: number[]): number[] {
  let line = 1;
  let newline = text.indexOf("\n");
  return offsets.map((offset) => {
    for (; newline >= 0 && newline < offset; newline = text.indexOf("\n", newline + 1)) line++;
    return line;
  });
}

/** A line for display. Of a long one, only the part around the byte `focus`. */
export function showLine(line: string, focus = 0): string {
  const body = withoutEnding(line);
  if (body.length <= SHOWN_BYTES) return decode(body);
  const start = Math.max(0, Math.min(focus - SHOWN_BYTES / 3, body.length - SHOWN_BYTES));
  const part = decode(body.slice(start, start + SHOWN_BYTES)).replace(/^\ufffd+|\ufffd$/g, "");
  return `${start > 0 ? "…" : ""}${part}${start + SHOWN_BYTES < body.length ? "…" : ""}`;
}
