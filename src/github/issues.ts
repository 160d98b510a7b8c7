import * as v from "valibot";
import { UserError } from "../errors.ts";
import { BODY_CHARS, headOf, type Report } from "../report.ts";
import type { Api } from "./api.ts";
import { inline, QUOTED, quote } from "./quoted.ts";
import { onMissing } from "./refusal.ts";
import { Comment, Issue, Pull, Review, ReviewComment } from "./schemas.ts";

const ISSUES_A_PAGE = 50;
const PAGE_CHARS = BODY_CHARS - 500;

export async function listIssues(api: Api, page: number): Promise<Report> {
  const { data, more } = await api.page(`issues?state=open&per_page=${ISSUES_A_PAGE}&page=${page}`, v.array(Issue));
  const lines = data.map((issue) => {
    const line = `#${issue.number} ${kindOf(issue)} ${inline(issue.title)} by ${issue.user.login} ${labelsOf(issue)}`;
    return headOf(line.trimEnd(), PAGE_CHARS / ISSUES_A_PAGE - 1);
  });
  if (lines.length === 0) return { fields: { page }, body: `Nothing is open${page > 1 ? " on this page" : ""}.` };
  return { fields: { page }, body: pageBody(lines.join("\n"), page, more) };
}

/** Pages are cut from the whole conversation by length, so that no comment is ever shortened. */
export async function readIssue(api: Api, number: number, page: number): Promise<Report> {
  const issue = await api.get(`issues/${number}`, Issue).catch(onMissing(api, `#${number}`));
  const isPull = Boolean(issue.pull_request);
  const [comments, pull, reviews, notes] = await Promise.all([
    api.list(`issues/${number}/comments`, v.array(Comment)),
    isPull ? api.get(`pulls/${number}`, Pull) : undefined,
    isPull ? api.list(`pulls/${number}/reviews`, v.array(Review)) : [],
    isPull ? api.list(`pulls/${number}/comments`, v.array(ReviewComment)) : [],
  ]);
  const threads = Map.groupBy(notes, (note) => note.in_reply_to_id ?? note.id);
  const entries = [
    ...comments.map((comment) => entry("Comment", comment, comment.created_at)),
    // Each reply in a thread also makes a review with nothing in it.
    ...reviews
      .filter(({ state, body }) => state !== "PENDING" && (state !== "COMMENTED" || body))
      .map((review) => entry(`Review (${review.state.toLowerCase()})`, review, review.submitted_at)),
    ...[...threads.values()].map(showThread),
  ].sort((a, b) => a.at.localeCompare(b.at));
  const opening = entry("Opened", { ...issue, body: `${issue.title}\n\n${issue.body}` }, issue.created_at);
  const pages = paginate([opening, ...entries].map(({ text }) => text).join("\n\n"));
  const text = pages[page - 1];
  if (text === undefined) throw new UserError(`#${number} has no page ${page}. Its last is page ${pages.length}.`);
  const fields = {
    number,
    kind: kindOf(issue),
    state: pull?.merged ? "merged" : issue.state,
    url: issue.html_url,
    labels: headOf(labelsOf(issue), 1000) || undefined,
    ...(pull && pullFields(pull)),
    page: pages.length > 1 ? `${page} of ${pages.length}` : undefined,
  };
  return { fields, body: pageBody(text, page, page < pages.length) };
}

function pullFields({ head, base, draft, mergeable }: Pull): Report["fields"] {
  const fork = head.repo?.full_name === base.repo?.full_name ? undefined : (head.repo?.full_name ?? "deleted");
  const conflicts = mergeable === false || undefined;
  return { branch: head.ref, fork, base: base.ref, commit: head.sha, draft: draft || undefined, conflicts };
}

const kindOf = (issue: Issue) => (issue.pull_request ? "pull request" : "issue");
const labelsOf = ({ labels }: Issue) =>
  labels.map((label) => inline(typeof label === "string" ? label : label.name)).join(", ");
const pageBody = (text: string, page: number, more: boolean) =>
  `${QUOTED}\n\n${text}${more ? `\n\nThere is more: call again with page ${page + 1}.` : ""}`;

function entry(what: string, post: Pick<Comment, "user" | "author_association" | "body">, at: string) {
  const role = post.author_association.toLowerCase().replace(/^(none)?$/, "outsider");
  return { at, text: `${what} by ${post.user.login} (${role}), ${at}${post.body && `\n${quote(post.body)}`}` };
}

function showThread(thread: ReviewComment[]) {
  const entries = thread.map((note, index) => {
    const line = note.line ? ` line ${note.line}` : note.original_line ? ` line ${note.original_line} (outdated)` : "";
    return entry(index > 0 ? "Reply" : `On ${inline(note.path)}${line}, replyTo ${note.id},`, note, note.created_at);
  });
  return { at: entries[0]?.at ?? "", text: entries.map(({ text }) => text).join("\n") };
}

/** Cuts at line ends only, so that quoted lines keep their mark. */
function paginate(text: string): string[] {
  const pages: string[] = [];
  let start = 0;
  while (text.length - start > PAGE_CHARS) {
    const end = text.lastIndexOf("\n", start + PAGE_CHARS);
    pages.push(text.slice(start, end));
    start = end + 1;
  }
  return [...pages, text.slice(start)];
}
