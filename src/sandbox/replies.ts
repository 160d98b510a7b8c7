import * as v from "valibot";
import type { Operation, Replies } from "../runner/messages.ts";

const Nothing = v.null();
const Short = v.pipe(v.string(), v.maxLength(8192));

const ReportReply = v.object({
  fields: v.record(v.pipe(v.string(), v.regex(/^\w{1,40}$/)), v.union([v.string(), v.number(), v.boolean()])),
  body: v.optional(v.string()),
  image: v.optional(
    v.object({
      mimeType: v.picklist(["image/png", "image/jpeg", "image/gif", "image/webp"]),
      data: v.pipe(v.string(), v.regex(/^[A-Za-z0-9+/=]*$/)),
    }),
  ),
});

const GitReply = v.object({ exitCode: v.number(), stdout: v.string(), stderr: v.string() });

/** What each operation may answer. Code in the sandbox can take the runner's place, so it is not trusted. */
export const REPLIES: { [Name in Operation]: v.GenericSchema<unknown, Replies[Name]> } = {
  ping: Nothing,
  identify: v.object({ marker: v.nullable(Short), claim: v.nullable(Short) }),
  writeMarker: Nothing,
  attach: Nothing,
  activity: v.object({ busy: v.boolean(), unsaved: v.nullable(Short) }),
  sync: Nothing,
  markSaved: Nothing,
  lostJobs: v.array(Short),
  seal: v.array(Short),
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
  git: GitReply,
  inspect: GitReply,
};
