import * as v from "valibot";
import { UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import type { Api } from "./api.ts";
import { onRefusal } from "./refusal.ts";
import { Comment, Issue, ReviewComment } from "./schemas.ts";

/** The same text from the same account within this time is taken for a retry. */
const RETRY_MS = 10 * 60_000;

export async function postComment(api: Api, number: number, body: string, replyTo?: number): Promise<Report> {
  const issue = await api.get(`issues/${number}`, Issue);
  const since = api.now() - RETRY_MS;
  const { path, earlier } = await (replyTo ? findThread(api, issue, replyTo) : findConversation(api, number, since));
  const tidy = (text: string) => text.replaceAll("\r\n", "\n").trim();
  const twins = earlier.filter(
    (comment) => Date.parse(comment.created_at) >= since && tidy(comment.body) === tidy(body),
  );
  const posted = twins.length > 0 ? await ownOf(api, twins) : undefined;
  if (posted) {
    const note = "This comment was posted in the last 10 minutes, so it was not posted again.";
    return { fields: { url: posted.html_url }, body: note };
  }
  return { fields: { url: (await api.write("POST", path, { body }, Comment)).html_url } };
}

async function findConversation(api: Api, number: number, since: number) {
  const path = `issues/${number}/comments`;
  const time = new Date(since).toISOString().replace(/\.\d+/, "");
  return { path, earlier: await api.list(`${path}?since=${time}`, v.array(Comment)) };
}

/** GitHub takes replies only to the first comment of a thread. */
async function findThread(api: Api, { number, pull_request }: Issue, replyTo: number) {
  const notes = pull_request ? await api.list(`pulls/${number}/comments`, v.array(ReviewComment)) : [];
  const target = notes.find(({ id }) => id === replyTo);
  if (!target) {
    throw new UserError(`#${number} has no review comment ${replyTo}. Use a replyTo that github_issue shows, or none.`);
  }
  const first = target.in_reply_to_id ?? target.id;
  const earlier = notes.filter((note) => note.in_reply_to_id === first);
  return { path: `pulls/${number}/comments/${first}/replies`, earlier };
}

/** An app's token is no user and may not ask who it is; its comments are a bot's. */
async function ownOf(api: Api, comments: Comment[]): Promise<Comment | undefined> {
  const self = await api.get("/user", v.object({ login: v.string() })).catch(onRefusal([403], () => undefined));
  return comments.find(({ user }) => (self ? user.login === self.login : user.type === "Bot"));
}
