import { closeSync, constants, openSync, readSync } from "node:fs";
import { UserError } from "../../errors.ts";
import type { FileOperation } from "../../protocol/files.ts";
import { BODY_CHARS, headOf, type Report } from "../../report.ts";
import { createPace, type Pace } from "./pace.ts";
import { notFound, resolvePath, statFile } from "./paths.ts";

const IMAGE_BYTES = 3_500_000;
/** Lines are counted to the end only in files up to this size. */
const COUNTED_BYTES = 4_000_000;
const CHUNK_BYTES = 65_536;
/** Decodes to more than a body holds, since a UTF-16 unit takes at most three bytes. */
const WINDOW_BYTES = BODY_CHARS * 3 + 6;
const IMAGES = Object.entries({
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
});

export const readFile: FileOperation<"readFile"> = async ({ path, startLine = 1, lineCount = Infinity }, cwd) => {
  const file = resolvePath(path, cwd);
  const size = statFile(file)?.size;
  if (size === undefined) throw notFound(file);
  const fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    // Git's test for a binary file. The size is no guide to emptiness: files in /proc report 0.
    const head = readAt(fd, 0, 8000);
    if (head.includes(0)) return showBinary(fd, head, size);
    if (head.length === 0) return { fields: { lines: 0, note: "The file is empty." } };

    const pace = createPace(`Line ${startLine} is too deep in the file. Use tail or grep through sandbox_exec.`);
    const before = await skipLines(fd, 0, startLine - 1, pace);
    const window = readAt(fd, before.offset, WINDOW_BYTES).toString();
    if (window === "") {
      throw new UserError(`startLine ${startLine} is past the end: the last line of ${file} is ${before.lines}.`);
    }
    const after = size <= COUNTED_BYTES ? await skipLines(fd, before.offset, Infinity, pace) : undefined;
    return showLines(window, startLine, lineCount, after && before.lines + after.lines, size);
  } finally {
    closeSync(fd);
  }
};

function showLines(window: string, first: number, wanted: number, total: number | undefined, size: number): Report {
  let end = 0;
  let count = 0;
  for (; count < wanted && end < window.length; count++) {
    const next = window.indexOf("\n", end) + 1 || window.length;
    if (next > BODY_CHARS) break;
    end = next;
  }
  const last = first + Math.max(count, 1) - 1;
  const known = end === window.length ? last : total;
  const body = count > 0 ? window.slice(0, end) : headOf(window, BODY_CHARS);
  const notes = [
    count === 0 &&
      `Line ${first} is cut after ${body.length} characters. For more of it, use sandbox_exec: ` +
        `sed -n '${first}{p;q}' FILE | tail -c +${Buffer.byteLength(body) + 1} | head -c 20000`,
    known !== last && `${count > 0 && count < wanted ? "Cut to fit. " : ""}Continue with startLine: ${last + 1}.`,
    body.includes("\ufffd") && "\ufffd may stand for bytes that are not UTF-8, which an edit cannot match.",
  ];
  return {
    fields: {
      lines: `${first}-${last}${known === undefined ? "" : ` of ${known}`}`,
      bytes: known === undefined ? size : undefined,
      note: notes.filter(Boolean).join(" ") || undefined,
    },
    body,
  };
}

function showBinary(fd: number, head: Buffer, bytes: number): Report {
  const start = head.toString("latin1", 0, 12);
  const mimeType = IMAGES.find(([, signature]) => signature.test(start))?.[0];
  if (mimeType && bytes <= IMAGE_BYTES) {
    return { fields: { type: mimeType, bytes }, image: { mimeType, data: readAt(fd, 0, bytes).toString("base64") } };
  }
  const body = mimeType
    ? `An image over the limit of ${IMAGE_BYTES / 1e6} MB. Make a smaller copy with sandbox_exec, and read that.`
    : `A binary file that starts with the bytes ${head.toString("hex", 0, 16)}. ` +
      "Inspect it with sandbox_exec (od -c, base64; iconv if it is UTF-16 text).";
  return { fields: { type: mimeType ?? "binary", bytes }, body };
}

/** Passes up to `wanted` lines from `offset`, and says how many there were. A last line needs no line end. */
async function skipLines(fd: number, offset: number, wanted: number, pace: Pace) {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  let lines = 0;
  let midLine = false;
  while (lines < wanted) {
    // Searching a string is several times cheaper per call than searching a Buffer.
    const chunk = buffer.toString("latin1", 0, readSync(fd, buffer, 0, CHUNK_BYTES, offset));
    if (chunk === "") return { offset, lines: lines + Number(midLine) };
    for (let at = chunk.indexOf("\n"); at >= 0; at = chunk.indexOf("\n", at + 1)) {
      if (++lines === wanted) return { offset: offset + at + 1, lines };
    }
    offset += chunk.length;
    midLine = !chunk.endsWith("\n");
    await pace();
  }
  return { offset, lines };
}

function readAt(fd: number, offset: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  let filled = 0;
  for (let read = 1; read > 0 && filled < length; filled += read) {
    read = readSync(fd, buffer, filled, length - filled, offset + filled);
  }
  return buffer.subarray(0, filled);
}
