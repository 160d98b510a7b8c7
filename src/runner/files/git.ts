import { spawn } from "node:child_process";
import { UserError } from "../../errors.ts";

/** Of a longer record, such as a minified line, only about this much is kept. */
const RECORD_BYTES = 16_000_000;

export interface GitRun {
  args: string[];
  folder: string;
  /** What ends a record of the output. */
  separator: "\0" | "\n";
  /** Gets each record, as bytes (see text.ts). */
  take: (record: string) => void;
  /** Stops git. That is no error. */
  signal: AbortSignal;
  locale?: string;
}

/** Resolves to whether git exited with 0. Its 1 means "nothing found"; anything above is thrown. */
export function streamGit({ args, folder, separator, take, signal, locale = "C" }: GitRun): Promise<boolean> {
  if (signal.aborted) return Promise.resolve(false);
  return new Promise((resolve, reject) => {
    const child = spawn("git", ["-c", "safe.directory=*", ...args], {
      cwd: folder,
      env: { ...process.env, LC_ALL: locale },
      stdio: ["ignore", "pipe", "pipe"],
      signal,
      killSignal: "SIGKILL",
    });
    let partial = "";
    let stderr = "";
    child.stdout.setEncoding("latin1").on("data", (chunk: string) => {
      for (let at = 0; !signal.aborted; ) {
        const end = chunk.indexOf(separator, at);
        if (partial.length < RECORD_BYTES) partial += chunk.slice(at, end < 0 ? undefined : end);
        if (end < 0) return;
        take(partial);
        partial = "";
        at = end + 1;
      }
    });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      stderr = (stderr + chunk).slice(-2000);
    });
    child.on("error", (error) => (signal.aborted ? resolve(false) : reject(error)));
    child.on("close", (code, killedBy) => {
      if (code === 0 || code === 1 || signal.aborted) resolve(code === 0);
      else
        reject(new UserError(`Git failed. Fix the cause, or use sandbox_exec instead: ${stderr.trim() || killedBy}`));
    });
  });
}
