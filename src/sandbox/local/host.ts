import { type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { hasCode } from "../../errors.ts";

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** All that the programs which the backend starts on the host see of an environment. */
export const HOST_ENV = { PATH: SYSTEM_PATH, LC_ALL: "C" };

export function findProgram(name: string, path: string): string | undefined {
  return path
    .split(":")
    .filter(isAbsolute)
    .map((folder) => join(folder, name))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}

interface RunOptions {
  /** Becomes the program's descriptor 3. */
  descriptor?: number;
  input?: Buffer;
}

/** Rejects unless the program exits by itself. */
export async function run(program: string, args: string[], { descriptor, input }: RunOptions = {}) {
  const stdio: StdioOptions = [input ? "pipe" : "ignore", "pipe", "pipe", descriptor ?? "ignore"];
  const child = spawn(program, args, { env: HOST_ENV, stdio });
  // A program that stops reading says why in its exit code.
  child.stdin?.on("error", () => {}).end(input);
  const [output, errors] = await Promise.all([
    child.stdout ? buffer(child.stdout) : Buffer.alloc(0),
    child.stderr ? text(child.stderr) : "",
    once(child, "close"),
  ]);
  const { exitCode, signalCode } = child;
  if (exitCode === null) throw new Error(`${program} was killed by ${signalCode}`);
  return { exitCode, output, errors: errors.trim() };
}

export async function runOrThrow(program: string, args: string[]): Promise<void> {
  const { exitCode, errors } = await run(program, args);
  if (exitCode !== 0) throw new Error(errors.slice(0, 500));
}

/** Resolves to a descriptor that holds the lock until it is closed, or to undefined if the wait ran out. */
export async function tryLock(path: string, mode: "shared" | "exclusive", waitSeconds: number) {
  const file = await open(path);
  let held = false;
  try {
    const { exitCode, errors } = await run("flock", [`--${mode}`, "-w", String(waitSeconds), "3"], {
      descriptor: file.fd,
    });
    held = exitCode === 0;
    if (!held && errors) throw new Error(errors);
    return held ? file : undefined;
  } finally {
    if (!held) await file.close();
  }
}

export async function lock(path: string, mode: "shared" | "exclusive") {
  const file = await tryLock(path, mode, 600);
  if (!file) throw new Error(`another process has held the lock on ${path} for ten minutes`);
  return file;
}

export async function withLock<T>(path: string, mode: "shared" | "exclusive", work: () => Promise<T>): Promise<T> {
  const file = await lock(path, mode);
  return work().finally(() => file.close());
}

/** For `catch`: a missing file becomes undefined. */
export function ifMissing(error: unknown): undefined {
  if (!hasCode(error, "ENOENT")) throw error;
}
