import type { Report } from "../report.ts";

export const STATE_DIR = "/root/.railway-sandbox-mcp";

export interface ScriptStep {
  /** Run by bash. */
  script: string;
  /**
   * Holds off file changes and new jobs. The runner creates an empty `$STATE_DIR/journal` first, unless one is there,
   * and refuses every handle for as long as that file exists. `$RUNNING_JOBS` lists the jobs at work in the worktree,
   * and `$RUNNING_SERVICES` the services.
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
  /** The first 128 KiB of the steps' output. */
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

export interface JobRequests {
  /** Sent again with the same `jobId`, it joins the job instead of starting another. */
  exec: {
    jobId: string;
    command: string;
    cwd?: string | undefined;
    env?: Record<string, string> | undefined;
    stdin?: string | undefined;
    interactive?: boolean | undefined;
    service?: boolean | undefined;
    timeoutSeconds?: number | undefined;
    waitSeconds: number;
  };
  jobOutput: { jobId: string; cursor?: number | undefined; waitSeconds: number };
  jobControl: {
    jobId: string;
    input?: string | undefined;
    closeInput?: boolean | undefined;
    stop?: boolean | undefined;
    cursor?: number | undefined;
  };
  listJobs: null;
}

export interface Attachment {
  author: { name: string; email: string };
  /** Written again if a command deletes it. */
  marker?: string | undefined;
  /** For a repository on the GitHub server. `patterns` are what the server lets this sandbox read. */
  relay?: { serverUrl: string; originUrl: string; patterns: string[] } | undefined;
}

export interface Requests extends FileRequests, JobRequests {
  ping: null;
  /** Changes nothing, so it is safe in a stranger's sandbox. */
  identify: null;
  writeMarker: string;
  attach: Attachment;
  git: GitRequest;
  /** For scripts that change nothing. */
  inspect: GitRequest;
  /** In the `last` look before the server lets go, what services and background processes may have written is unsaved. */
  activity: { last: boolean };
  /** Refuses changes for a minute, or no longer. It answers with the running jobs that are not services. */
  seal: boolean;
  /** Flushes the disk, ahead of a checkpoint. */
  sync: null;
  /** Records the `unsaved` version that a checkpoint holds. */
  markSaved: string;
  /** Names the jobs that were cut off by the restore which made the sandbox with this id. */
  lostJobs: string;
}

export interface Replies extends Record<keyof FileRequests | keyof JobRequests, Report> {
  ping: null;
  identify: { marker: string | null; claim: string | null };
  writeMarker: null;
  attach: null;
  git: GitReply;
  inspect: GitReply;
  /** `busy` means a running job that is not a service. `unsaved` is the disk's version, if no checkpoint holds it. */
  activity: { busy: boolean; unsaved: string | null };
  sync: null;
  markSaved: null;
  lostJobs: string[];
  seal: string[];
}

export type Operation = keyof Requests;

export interface Place {
  worktree: string;
  /** When set, the call is refused unless the worktree is prepared for this branch. */
  branch?: string | undefined;
}

export interface Envelope<Name extends Operation = Operation> {
  request: Requests[Name];
  place?: Place | undefined;
  /** How long the runner may wait, for a lock or for a job. */
  withinMs: number;
}

/** The variable in which a sandbox is told, at creation, which repository it is for. */
export const CLAIM_VARIABLE = "RAILWAY_SANDBOX_MCP_CLAIM";

/** The one call that the runner makes: an HTTP request of git's, whose reply is a `RelayResponse`. */
export interface RelayRequest {
  method: string;
  path: string;
  headers: Record<string, string | string[] | undefined>;
}

export interface RelayResponse {
  status: number;
  headers: Record<string, string>;
}
