import type { FileRequests } from "./files.ts";
import type { LifecycleRequests } from "./lifecycle.ts";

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

export interface Requests extends FileRequests, JobRequests, LifecycleRequests {
  attach: Attachment;
  git: GitRequest;
  /** For scripts that change nothing. */
  inspect: GitRequest;
  /** Takes the first worktree's path, and names the work that exists only in this sandbox, a line each. */
  unsavedWork: string;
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
  /** How long ago the tool call was made. */
  ageMs: number;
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
