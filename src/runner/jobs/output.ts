import { closeSync, openSync, readSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { headOf, tailOf } from "../../report.ts";
import { logSize } from "./store.ts";

/** Raw bytes read at each end. Colours and progress bars can shrink them to little. */
const WINDOW_BYTES = 256 * 1024;
const HEAD_CHARS = 6000;
const TAIL_CHARS = 18_000;

const ESCAPE = "\u001b";
const TO_FIRST_COLUMN = new RegExp(`${ESCAPE}\\[[01]?G`, "g");
const UNFINISHED_ESCAPE = new RegExp(`${ESCAPE}(\\[[\\d;?]*)?$`);

/** What a terminal would be left showing: no colours, and only the last drawing of a line. */
export function plainText(raw: string): string {
  if (!/[^\P{Cc}\n\t]/u.test(raw)) return raw;
  const lines = stripVTControlCharacters(raw.replace(TO_FIRST_COLUMN, "\r")).split("\n");
  return lines.map((line) => rubOut(line.split("\r").findLast((drawing) => drawing.trim()) ?? "")).join("\n");
}

function rubOut(line: string): string {
  const shown: string[] = [];
  for (const character of line.includes("\b") ? line : [line]) {
    if (character === "\b") shown.pop();
    else shown.push(character);
  }
  return shown.join("").replace(/[^\P{Cc}\t]/gu, "");
}

/** How many bytes at the end begin a character or an escape sequence that is not complete yet. */
function unfinishedBytes(bytes: Buffer): number {
  const end = bytes.subarray(-32).toString("latin1");
  const character = /[\xc2-\xdf]$|[\xe0-\xef][\x80-\xbf]?$|[\xf0-\xf4][\x80-\xbf]{0,2}$/;
  return (character.exec(end) ?? UNFINISHED_ESCAPE.exec(end))?.[0].length ?? 0;
}

function readRange(path: string, start: number, end: number): Buffer {
  const bytes = Buffer.allocUnsafe(end - start);
  if (bytes.length === 0) return bytes;
  const fd = openSync(path, "r");
  try {
    return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start));
  } finally {
    closeSync(fd);
  }
}

/** A log from `cursor` on, as plain text: whole, or its head and tail. */
export function readOutput(
  log: string,
  { cursor = 0, growing = false, advice = "" } = {},
): { text: string; cursor: number; cut: boolean } {
  const size = logSize(log);
  const start = Math.min(cursor, size);
  const whole = size - start <= 2 * WINDOW_BYTES;
  const last = readRange(log, whole ? start : size - WINDOW_BYTES, size);
  const held = growing ? unfinishedBytes(last) : 0;
  const tail = plainText(last.toString("utf8", 0, last.length - held));
  if (whole && tail.length <= HEAD_CHARS + TAIL_CHARS) return { text: tail, cursor: size - held, cut: false };
  const head = whole ? tail : plainText(readRange(log, start, start + WINDOW_BYTES).toString());
  const gap = `[… middle of ${size - start} bytes left out. ${advice}]`;
  return { text: `${headOf(head, HEAD_CHARS)}\n${gap}\n${tailOf(tail, TAIL_CHARS)}`, cursor: size - held, cut: true };
}

export function lastLine(log: string): string {
  const size = logSize(log);
  const text = plainText(readRange(log, Math.max(0, size - 2048), size).toString()).trimEnd();
  return text.slice(text.lastIndexOf("\n") + 1);
}
