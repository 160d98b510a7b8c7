import type { Report } from "../report.ts";

export const STATE_DIR = "/root/.railway-sandbox-mcp";

export interface ScriptStep {
  /** Run by bash. */
  script: string;
  /**
   * Holds off file changes and new jobs. The runner creates an empty `$STATE_DIR/journal` first, unless one is there,
   * and refuses every handle for as long as that file exists. `$RUNNING_JOBS` lists the jobs at work in the worktree.
   */
  exclusive?: boolean;
}

/** Steps run in order, in `$WORKTREE`, under the git lock, until one fails. */
export interface GitRequest {
  steps: ScriptStep[];
  variables: Record<string, string>;
  /** Stops the worktree's jobs before an exclusive step. */
  stopJobs?: boolean | undefined;
}

export interface GitReply {
  exitCode: number;
  /** The first 1 MiB of the steps' output. */
  stdout: string;
  /** The head and tail of their error output, as plain text. */
  stderr: string;
}

export interface FileRequests {
  readFile: { path: string; startLine?: number | undefined; lineCount?: number | undefined };
  writeFile: {
    path: string;
    content: string;
    encoding?: "utf8" | "base64" | undefined;
    executable?: boolean | undefined;
  };
  editFile: { path: string; edits: { oldText: string; newText: string; replaceAll?: boolean | undefined }[] };
  applyPatch: { patch: string };
  listFiles: { path?: string | undefined; glob?: string | undefined };
  search: {
    pattern: string;
    path?: string | undefined;
    glob?: string | undefined;
    literal?: boolean | undefined;
    ignoreCase?: boolean | undefined;
    context?: number | undefined;
  };
}

/** Relative paths start at `cwd`. */
export type FileOperation<Name extends keyof FileRequests> = (
  request: FileRequests[Name],
  cwd: string,
) => Report | Promise<Report>;
