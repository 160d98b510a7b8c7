import type { FileRequests } from "./files.ts";
import type { GitRequests } from "./git.ts";
import type { JobRequests } from "./jobs.ts";
import type { LifecycleRequests } from "./lifecycle.ts";

export const STATE_DIR = "/root/.railway-sandbox-mcp";

export interface Attachment {
  author: { name: string; email: string };
  /** Written again if a command deletes it. */
  marker?: string | undefined;
  /** For a repository on the GitHub server. `patterns` are what the server lets this sandbox read. */
  relay?: { serverUrl: string; originUrl: string; patterns: string[] } | undefined;
  /** The operator's variables for every sandbox. Null keeps the value that the sandbox was created with. */
  variables?: Record<string, string | null> | undefined;
  /** The variables for the jobs of this sandbox's repository, which must reach no disk and no result. */
  secrets?: Record<string, string> | undefined;
}

export interface Requests extends FileRequests, JobRequests, GitRequests, LifecycleRequests {
  attach: Attachment;
}

export type Operation = keyof Requests;

/** The repository that a call is for. */
export interface Place {
  /** Where its first worktree goes. */
  root: string;
  url: string;
  /** The handle's branch, whose worktree the call works in. */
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
/** Lists the operator's variables that a sandbox was created with, so that one which is no longer set can be dropped. */
export const GIVEN_VARIABLE = "RAILWAY_SANDBOX_MCP_GIVEN";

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
