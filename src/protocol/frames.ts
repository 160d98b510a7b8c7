/** The runner's first line. Whatever a login profile prints before it is skipped. */
export const GREETING = "railway-sandbox-mcp runner ready";

/** Longer messages travel as streams, so no honest line comes near the limit. */
export const INLINE_CHARS = 96 * 1024;
const LINE_CHARS = 2 * INLINE_CHARS;

/** The pipe carries text and may turn LF into CRLF, so a frame is one line and bytes are base64. */
export type Frame =
  | { kind: "message"; json: string }
  | { kind: "data"; stream: number; bytes: Buffer }
  | { kind: "ack"; stream: number; count: number }
  | { kind: "end" | "abort" | "cancel"; stream: number };

export function encodeFrame(frame: Frame): string {
  if (frame.kind === "message") return `${frame.json}\n`;
  if (frame.kind === "data") return `data ${frame.stream} ${frame.bytes.toString("base64")}\n`;
  if (frame.kind === "ack") return `ack ${frame.stream} ${frame.count}\n`;
  return `${frame.kind} ${frame.stream}\n`;
}

function decodeFrame(line: string): Frame {
  if (line.startsWith("{")) return { kind: "message", json: line };
  const [head = "", kind, id] = /^(\w+) (\d{1,15})(?: |$)/.exec(line) ?? [];
  const stream = Number(id);
  const rest = line.slice(head.length);
  if (kind === "data") return { kind, stream, bytes: Buffer.from(rest, "base64") };
  if (kind === "ack" && /^\d{1,15}$/.test(rest)) return { kind, stream, count: Number(rest) };
  if (kind === "end" || kind === "abort" || kind === "cancel") return { kind, stream };
  throw new Error("a line that is not a frame");
}

/** Returns a function that takes text, cut anywhere, and throws on garbage. With `onGreeting`, it waits for that line. */
export function createFrameReader(onFrame: (frame: Frame) => void, onGreeting?: () => void): (text: string) => void {
  let greeted = !onGreeting;
  let partial = "";
  return (text) => {
    let start = 0;
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", start)) {
      const line = (partial + text.slice(start, end)).trimEnd();
      partial = "";
      start = end + 1;
      if (line.length > LINE_CHARS) throw new Error("an overlong line");
      if (greeted) {
        onFrame(decodeFrame(line));
      } else if (line.endsWith(GREETING)) {
        greeted = true;
        onGreeting?.();
      }
    }
    partial += text.slice(start);
    if (partial.length > LINE_CHARS) throw new Error("an overlong line");
  };
}
