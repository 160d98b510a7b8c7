import { spawn } from "node:child_process";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { RUNNER_VARIABLE } from "./processes.ts";

interface Ran {
  output: Buffer;
  /** In English, since the program gets no locale. */
  errors: string;
  /** Null if it was killed. */
  code: number | null;
}

/** Runs one of the system's own programs, such as `cp`. The caller judges how it ended. */
export async function runProgram(command: string, args: string[], cwd?: string, input?: Buffer): Promise<Ran> {
  const child = spawn(command, args, { cwd, env: { PATH: process.env.PATH, [RUNNER_VARIABLE]: "1" } });
  child.stdin.on("error", () => {}).end(input);
  const [output, errors] = await Promise.all([buffer(child.stdout), text(child.stderr), once(child, "close")]);
  return { output, errors, code: child.exitCode };
}
