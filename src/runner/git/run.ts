import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { UserError } from "../../errors.ts";
import { clip } from "../../report.ts";
import type { Environment } from "../environment.ts";
import { DISK_FULL } from "../failure.ts";
import { plainText } from "../jobs/output.ts";
import { RUNNER_VARIABLE } from "../processes.ts";
import type { RawPath } from "./paths.ts";

export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

const LONGEST_MS = 50 * 60_000;
const ERROR_CHARS = 12_000;
/** Hooks run only in jobs, where they can be seen and stopped. Other worktrees hold shared refs for moments. */
const SETTINGS = [
  "submodule.recurse=false",
  "core.filesRefLockTimeout=3000",
  "core.packedRefsTimeout=3000",
  "core.quotePath=false",
].flatMap((setting) => ["-c", setting]);
/** A look at a worktree must not lock its index, which a command there may want. */
const USUAL = { GIT_OPTIONAL_LOCKS: "0", [RUNNER_VARIABLE]: "1" };
const NO_HOOKS = ["-c", "core.hooksPath=/dev/null"];

export interface GitOptions {
  input?: string | Buffer | undefined;
  /** Git is stopped once it has written this much, and that counts as success. */
  mostBytes?: number | undefined;
  /** Leaves `core.hooksPath` as the repository has it. */
  hooks?: boolean | undefined;
}

export interface GitResult {
  ok: boolean;
  stdout: Buffer;
  stderr: string;
}

/** Git in one folder, which must be the top of a worktree. Arguments never pass through a shell. */
export interface Git {
  cwd: string;
  variables: Environment;
  /** Git in another folder, or with more variables. */
  at(cwd: string, variables?: Environment): Git;
  attempt(args: string[], options?: GitOptions): Promise<GitResult>;
  /** The output without its last newline. A failure is thrown, in git's words. */
  text(args: string[], options?: GitOptions): Promise<string>;
  /** The same, but a failure is undefined. */
  maybe(args: string[], options?: GitOptions): Promise<string | undefined>;
  lines(args: string[], options?: GitOptions): Promise<string[]>;
  /** The NUL-ended records of a `-z` command. */
  records(args: string[], options?: GitOptions): Promise<RawPath[]>;
}

export function createGit(cwd: string, variables: Environment): Git {
  async function attempt(args: string[], { input, mostBytes = Infinity, hooks }: GitOptions = {}): Promise<GitResult> {
    // Without the ceiling, a folder that has lost its .git would be taken for part of the repository around it.
    const env = { ...USUAL, ...variables, GIT_CEILING_DIRECTORIES: dirname(cwd), LANGUAGE: "en" };
    const all = [...SETTINGS, ...(hooks ? [] : NO_HOOKS), ...args];
    const child = spawn("git", all, { cwd, env, timeout: LONGEST_MS, killSignal: "SIGKILL" });
    const chunks: Buffer[] = [];
    let size = 0;
    let stderr = "";
    child.stdout.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size >= mostBytes) child.kill();
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-ERROR_CHARS);
    });
    // Git may end without reading, and its exit code then says why.
    child.stdin.on("error", () => {}).end(input);
    const [code, signal]: unknown[] = await once(child, "close");
    if (signal && size < mostBytes) throw new UserError("Git was killed. The work is safe: repeat the call.");
    return { ok: code === 0 || size >= mostBytes, stdout: Buffer.concat(chunks), stderr: plainText(stderr).trim() };
  }

  async function output(args: string[], options?: GitOptions): Promise<Buffer> {
    const result = await attempt(args, options);
    if (result.ok) return result.stdout;
    throw gitFailure("Git failed. Fix any cause shown below, then repeat the call.", result.stderr);
  }

  const textOf = (bytes: Buffer) => bytes.toString().replace(/\n$/, "");
  return {
    cwd,
    variables,
    at: (folder, more) => createGit(folder, { ...variables, ...more }),
    attempt,
    text: async (args, options) => textOf(await output(args, options)),
    async maybe(args, options) {
      const { ok, stdout } = await attempt(args, options);
      return ok ? textOf(stdout) : undefined;
    },
    lines: async (args, options) => (await output(args, options)).toString().split("\n").slice(0, -1),
    records: async (args, options) => (await output(args, options)).toString("latin1").split("\0").slice(0, -1),
  };
}

export function gitFailure(explanation: string, gitSaid: string): UserError {
  const hint = /No space left on device|Disk quota exceeded|Out of diskspace/.test(gitSaid) ? ` ${DISK_FULL}` : "";
  return new UserError(`${explanation}${hint}\n\n${clip(gitSaid, 18_000)}`.trim());
}

/** The commit that a name stands for, if any. */
export function commitOf(git: Git, name: string): Promise<string | undefined> {
  return git.maybe(["rev-parse", "--quiet", "--verify", "--end-of-options", `${name}^{commit}`]);
}

export async function isAncestor(git: Git, commit: string, of: string): Promise<boolean> {
  return commit === of || (await git.attempt(["merge-base", "--is-ancestor", commit, of])).ok;
}
