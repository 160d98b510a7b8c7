import type { Readable, Writable } from "node:stream";

/** The way back to the client. */
export interface Output {
  /** Writes JSON text as one line. */
  write(json: string): void;
  warn(text: string): void;
  /** Pauses `source` for as long as the client is not reading. */
  throttle(source: Readable): void;
}

export function createOutput(stdout: Writable, stderr: Writable): Output {
  const paused = new Set<Readable>();
  stdout.on("drain", () => {
    for (const source of paused) source.resume();
    paused.clear();
  });
  // A client may close our stderr and still want its answers.
  stderr.on("error", () => {});
  return {
    // In valid JSON a raw line break can only be white space.
    write: (json) => void stdout.write(`${json.replace(/[\r\n]/g, "")}\n`),
    warn: (text) => void stderr.write(`railway-sandbox-mcp: ${text}\n`),
    throttle(source) {
      if (stdout.writableNeedDrain) paused.add(source.pause());
    },
  };
}

/**
 * Returns a function to feed text to. A line over `limit` characters is dropped and reported as undefined.
 * `node:readline` would also break at U+2028, which JSON strings may hold.
 */
export function splitLines(limit: number, onLine: (line: string | undefined) => void): (chunk: string) => void {
  let line: string | undefined = "";
  const append = (text: string) => {
    line = line === undefined || line.length + text.length > limit ? undefined : line + text;
  };
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n", start)) {
      append(chunk.slice(start, end));
      const whole = line?.trim();
      line = "";
      start = end + 1;
      if (whole !== "") onLine(whole);
    }
    append(chunk.slice(start));
  };
}
