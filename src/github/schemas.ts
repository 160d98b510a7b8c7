import * as v from "valibot";

const Text = v.nullish(v.string(), "");
/** Epoch milliseconds; NaN, which is neither before nor after anything, when there is none. */
const Time = v.pipe(Text, v.transform(Date.parse));
const User = v.nullish(v.object({ login: v.string(), type: Text }), { login: "ghost" });

const Post = v.object({ user: User, author_association: Text, body: Text, html_url: v.string() });
export const Comment = v.object({ ...Post.entries, id: v.number(), created_at: Text });
export const Review = v.object({ ...Post.entries, state: v.string(), submitted_at: Text });
export const ReviewComment = v.object({
  ...Comment.entries,
  path: v.string(),
  line: v.nullish(v.number()),
  original_line: v.nullish(v.number()),
  in_reply_to_id: v.nullish(v.number()),
});

export const Issue = v.object({
  ...Post.entries,
  number: v.number(),
  title: v.string(),
  state: v.string(),
  created_at: Text,
  labels: v.array(v.union([v.string(), v.object({ name: Text })])),
  pull_request: v.optional(v.unknown()),
});

const Branch = v.object({
  label: Text,
  ref: v.string(),
  sha: v.string(),
  repo: v.nullish(v.object({ full_name: v.string(), clone_url: v.string() })),
});

/** Listings leave out `merged` and whether it can be. */
export const Pull = v.object({
  number: v.number(),
  node_id: v.string(),
  html_url: v.string(),
  state: v.string(),
  draft: v.optional(v.boolean(), false),
  merged: v.optional(v.boolean(), false),
  merge_commit_sha: v.nullish(v.string()),
  mergeable: v.nullish(v.boolean()),
  mergeable_state: Text,
  updated_at: Time,
  head: Branch,
  base: Branch,
  stack: v.nullish(v.object({ base: v.object({ ref: v.string() }) })),
});

export const Settings = v.object({
  default_branch: v.string(),
  allow_squash_merge: v.optional(v.boolean(), true),
  allow_merge_commit: v.optional(v.boolean(), true),
});

const Outcome = v.object({ id: v.number(), name: Text, status: Text, conclusion: Text, html_url: Text });
export const Run = v.object({
  ...Outcome.entries,
  workflow_id: v.number(),
  check_suite_id: v.optional(v.number()),
  event: v.string(),
  head_branch: Text,
  run_attempt: v.optional(v.number(), 1),
  created_at: Time,
  run_started_at: Time,
});
export const Job = v.object({
  ...Outcome.entries,
  workflow_name: Text,
  steps: v.optional(v.array(v.object({ name: v.string(), conclusion: Text, completed_at: Time })), []),
});
export const CheckRun = v.object({
  ...Outcome.entries,
  check_suite: v.nullish(v.object({ id: v.number() })),
  started_at: Time,
  completed_at: Time,
  output: v.object({ title: Text, summary: Text }),
});
export const Status = v.object({
  context: v.string(),
  state: v.string(),
  description: Text,
  target_url: Text,
  created_at: Time,
});

/** A page that wraps its items in an object. */
export const under = <Item>(key: string, item: v.GenericSchema<unknown, Item>) =>
  v.pipe(
    v.record(v.string(), v.unknown()),
    v.transform((page) => page[key]),
    v.array(item),
  );

export type Comment = v.InferOutput<typeof Comment>;
export type ReviewComment = v.InferOutput<typeof ReviewComment>;
export type Issue = v.InferOutput<typeof Issue>;
export type Pull = v.InferOutput<typeof Pull>;
export type Run = v.InferOutput<typeof Run>;
export type Job = v.InferOutput<typeof Job>;
export type CheckRun = v.InferOutput<typeof CheckRun>;
export type Status = v.InferOutput<typeof Status>;
