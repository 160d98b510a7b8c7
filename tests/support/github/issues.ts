import { invalid, notFound, paged } from "./rest.ts";

/** The account that the token belongs to. */
export const SELF = "token-owner";

function post(hub, { user = SELF, body = null, ...rest }, url) {
  const id = hub.nextId();
  const author = { user: user && { login: user, type: user.endsWith("[bot]") ? "Bot" : "User" } };
  const author_association = user === SELF ? "OWNER" : "NONE";
  return { id, ...author, author_association, body, html_url: url(id), created_at: hub.time(), ...rest };
}

export function addIssue(hub, repository, { title = "An issue", labels = [], ...rest } = {}) {
  const number = repository.issues.length + 1;
  const url = () => `${hub.serverUrl}/${repository.fullName}/${rest.pull ? "pull" : "issues"}/${number}`;
  const fields = { number, title, state: "open", labels: labels.map((name) => ({ name })), updated_at: hub.time() };
  const issue = { ...fields, comments: [], reviews: [], notes: [], ...post(hub, rest, url) };
  repository.issues.push(issue);
  return issue;
}

export function issueOf(repository, number) {
  const issue = repository.issues[number - 1];
  if (!issue) throw notFound();
  return issue;
}

export function pullOf(repository, number) {
  if (!issueOf(repository, number).pull) throw notFound();
  return issueOf(repository, number);
}

function append(hub, issue, list, anchor, fields) {
  const added = post(hub, fields, (id) => `${issue.html_url}#${anchor}${id}`);
  issue[list].push(added);
  return added;
}

export const addComment = (hub, issue, fields) => append(hub, issue, "comments", "issuecomment-", fields);
export const addReviewComment = (hub, issue, fields) => append(hub, issue, "notes", "discussion_r", fields);
export const addReview = (hub, issue, fields) =>
  append(hub, issue, "reviews", "pullrequestreview-", { body: "", submitted_at: hub.time(), ...fields });

export function showIssue({ comments, reviews: _reviews, notes: _notes, pull, ...issue }) {
  return { ...issue, comments: comments.length, pull_request: pull && { html_url: issue.html_url } };
}

function checked(body) {
  if (!body?.trim()) throw invalid({ field: "body", message: "Body cannot be blank" });
  return body;
}

export const issueRoutes = {
  "GET /user": () => ({ body: { login: SELF, type: "User" } }),
  "GET issues": (call) => {
    const issues = call.repository.issues.filter(({ state }) => state === (call.query.state ?? "open"));
    return paged(issues.toReversed().map(showIssue), call);
  },
  "GET issues/(\\d+)": ({ repository }, number) => ({ body: showIssue(issueOf(repository, number)) }),
  "GET issues/(\\d+)/comments": (call, number) => {
    const recent = ({ created_at }) => created_at >= (call.query.since ?? "");
    return paged(issueOf(call.repository, number).comments.filter(recent), call);
  },
  "POST issues/(\\d+)/comments": ({ hub, repository, body }, number) => ({
    status: 201,
    body: addComment(hub, issueOf(repository, number), { body: checked(body.body) }),
  }),
  "GET pulls/(\\d+)/reviews": (call, number) => paged(pullOf(call.repository, number).reviews, call),
  "GET pulls/(\\d+)/comments": (call, number) => paged(pullOf(call.repository, number).notes, call),
  "POST pulls/(\\d+)/comments/(\\d+)/replies": ({ hub, repository, body }, number, id) => {
    const issue = pullOf(repository, number);
    const first = issue.notes.find((note) => `${note.id}` === id && !note.in_reply_to_id);
    if (!first) throw notFound();
    const reply = { body: checked(body.body), path: first.path, line: first.line, in_reply_to_id: first.id };
    return { status: 201, body: addReviewComment(hub, issue, reply) };
  },
};
