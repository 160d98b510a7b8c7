import { encodeFrame, type Frame } from "./frames.ts";

/** Railway charges a credit for each 16 KiB of stdin or part of it, so full batches are a whole number of those. */
const BATCH_CHARS = 64 * 1024;

export interface Outbox {
  send(frame: Frame): void;
  /** Characters that the pipe has not taken yet. */
  backlog(): number;
}

/** Joins frames into few writes. Small frames overtake the contents of streams, which keep their own order. */
export function createOutbox(write: (text: string) => Promise<void>, onError: (error: unknown) => void): Outbox {
  const bulk: string[] = [];
  let bulkChars = 0;
  let urgent = "";
  let unfinished = "";
  let flushing = false;

  function nextBatch(): string {
    let batch = unfinished + urgent;
    unfinished = urgent = "";
    while (bulk.length > 0 && batch.length < BATCH_CHARS) {
      const line = bulk.shift() ?? "";
      bulkChars -= line.length;
      unfinished = line.slice(BATCH_CHARS - batch.length);
      batch += line.slice(0, BATCH_CHARS - batch.length);
    }
    return batch;
  }

  async function flush(): Promise<void> {
    for (let batch = nextBatch(); batch !== ""; batch = nextBatch()) await write(batch);
    flushing = false;
  }

  return {
    send(frame) {
      const line = encodeFrame(frame);
      if (frame.kind === "data" || frame.kind === "end" || frame.kind === "abort") {
        bulk.push(line);
        bulkChars += line.length;
      } else {
        urgent += line;
      }
      if (flushing) return;
      flushing = true;
      queueMicrotask(() => flush().catch(onError));
    },
    backlog: () => urgent.length + bulkChars,
  };
}
