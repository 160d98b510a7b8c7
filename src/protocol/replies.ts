import * as v from "valibot";
import type { Report } from "../report.ts";
import { CommitId, Prepared, Unfinished } from "./git.ts";
import { LIFECYCLE_REPLIES, Nothing, Short } from "./lifecycle.ts";
import type { Operation } from "./messages.ts";

const ReportReply: v.GenericSchema<unknown, Report> = v.object({
  fields: v.record(v.pipe(v.string(), v.regex(/^\w{1,40}$/)), v.union([v.string(), v.number(), v.boolean()])),
  body: v.optional(v.string()),
  image: v.optional(
    v.object({
      mimeType: v.picklist(["image/png", "image/jpeg", "image/gif", "image/webp"]),
      data: v.pipe(v.string(), v.regex(/^[A-Za-z0-9+/=]*$/)),
    }),
  ),
});

const SCHEMAS = {
  ...LIFECYCLE_REPLIES,
  attach: Nothing,
  readFile: ReportReply,
  writeFile: ReportReply,
  editFile: ReportReply,
  applyPatch: ReportReply,
  listFiles: ReportReply,
  search: ReportReply,
  exec: ReportReply,
  jobOutput: ReportReply,
  jobControl: ReportReply,
  listJobs: ReportReply,
  prepare: Prepared,
  diff: ReportReply,
  commit: ReportReply,
  commitToPush: CommitId,
  push: ReportReply,
  pushDefault: Nothing,
  undo: ReportReply,
  unfinishedWork: Unfinished,
  unsavedWork: v.array(Short),
};

export type Replies = { [Name in Operation]: v.InferOutput<(typeof SCHEMAS)[Name]> };

/** What each operation may answer. Code in the sandbox can take the runner's place, so it is not trusted. */
export const REPLIES: { [Name in Operation]: v.GenericSchema<unknown, Replies[Name]> } = SCHEMAS;
