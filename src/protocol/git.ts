import * as v from "valibot";
import { Short } from "./lifecycle.ts";

export interface GitRequests {
  prepare: {
    /** Undefined is the default branch. */
    branch?: string | undefined;
    base?: string | undefined;
    /** As the remote has just named it to the server. */
    defaultBranch?: string | undefined;
    discardChanges?: boolean | undefined;
    mergeBase?: boolean | undefined;
    stopJobs?: boolean | undefined;
    /** False skips set-up, and true tries a failed one again. */
    setup?: boolean | undefined;
  };
  diff: { against?: "HEAD" | "base" | undefined; path?: string | undefined };
  commit: { message: string; paths?: string[] | undefined };
  /** Names the branch's newest commit, or its first. */
  commitToPush: "tip" | "first";
  push: { commit: string; force: boolean; defaultBranch?: string | undefined };
  /** Makes the default branch of an empty remote, at a commit that the handle's branch starts from. */
  pushDefault: { commit: string; defaultBranch: string };
  undo: { step?: number | undefined; paths?: string[] | undefined };
  /** This and the next take the first worktree's path. This one answers for each branch that has work under way. */
  unfinishedWork: string;
  /** Names all that exists only in this sandbox, a line each. */
  unsavedWork: string;
}

export const CommitId = v.pipe(v.string(), v.regex(/^[0-9a-f]{40}$/));

export const Unfinished = v.array(v.object({ branch: Short, work: Short }));
export type Unfinished = v.InferOutput<typeof Unfinished>;

export const SetupStatus = v.picklist(["none", "running", "ready", "failed", "skipped"]);
export type SetupStatus = v.InferOutput<typeof SetupStatus>;

export const Prepared = v.object({
  branch: Short,
  worktree: Short,
  step: v.optional(v.number()),
  setup: SetupStatus,
  /** What has happened to the branch, and how it stands. */
  notes: v.string(),
  /** The briefing: the project's layout, scripts and guide for agents. */
  project: v.string(),
  others: Unfinished,
});
export type Prepared = v.InferOutput<typeof Prepared>;
