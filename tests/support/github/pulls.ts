import { randomUUID } from "node:crypto";
import { git, mergeCommits, mergedTree, resolve, tryGit } from "./git.ts";
import { addIssue, pullOf, showIssue } from "./issues.ts";
import { invalid, notFound, paged, problem } from "./rest.ts";

const ownerOf = ({ fullName }) => fullName.split("/")[0];
const tipOf = ({ gitDir }, branch) => resolve(gitDir, `refs/heads/${branch}`);
const contains = ({ gitDir }, commit, ancestor) =>
  tryGit(gitDir, ["merge-base", "--is-ancestor", ancestor, commit]) !== undefined;
export const openPulls = (repository) => repository.issues.filter(({ pull, state }) => pull && state === "open");

/** `head` is `branch` or `owner:branch`. */
export function addPull(hub, repository, { head, base = repository.defaultBranch, draft = false, ...rest }) {
  const [branch, owner = ownerOf(repository)] = head.split(":").reverse();
  const network = [repository, ...hub.all().filter(({ parent }) => parent === repository)];
  const source = network.find((one) => ownerOf(one).toLowerCase() === owner.toLowerCase());
  const sha = source && tipOf(source, branch);
  if (!sha) throw invalid({ field: "head", code: "invalid" });
  if (!tipOf(repository, base)) throw invalid({ field: "base", code: "invalid" });
  if (
    openPulls(repository).some(({ pull }) => pull.source === source && pull.branch === branch && pull.base === base)
  ) {
    throw invalid({ message: `A pull request already exists for ${owner}:${branch}.` });
  }
  if (contains(repository, `refs/heads/${base}`, sha)) {
    throw invalid({ message: `No commits between ${base} and ${branch}` });
  }
  return follow(hub, repository, addIssue(hub, repository, { ...rest, pull: { source, branch, base, draft } }));
}

/** An open pull request follows its branch, and keeps its commits under refs/pull. */
export function follow(hub, repository, issue) {
  const { pull } = issue;
  const sha = issue.state === "open" && tipOf(pull.source, pull.branch);
  if (sha && sha !== pull.sha) {
    git(repository.gitDir, ["fetch", "--quiet", pull.source.gitDir, `+${sha}:refs/pull/${issue.number}/head`]);
    pull.sha = sha;
    issue.updated_at = hub.time();
  }
  return issue;
}

function mergeState(repository, { pull, reviews }) {
  const base = tipOf(repository, pull.base);
  if (!mergedTree(repository.gitDir, base, pull.sha)) return "dirty";
  if (repository.requireUpToDate && !contains(repository, pull.sha, base)) return "behind";
  if (repository.requireReview && !reviews.some(({ state }) => state === "APPROVED")) return "blocked";
  const unmet = ({ head_sha, conclusion }) => head_sha === pull.sha && conclusion !== "success";
  return repository.checkRuns.some(unmet) ? "unstable" : "clean";
}

function showPull(hub, repository, issue) {
  const { pull } = follow(hub, repository, issue);
  const side = (one, ref, sha) => {
    const repo = { full_name: one.fullName, clone_url: `${hub.serverUrl}/${one.fullName}.git` };
    return { label: `${ownerOf(one)}:${ref}`, ref, sha, repo };
  };
  return {
    ...showIssue(issue),
    pull_request: undefined,
    node_id: `PR_${issue.id}`,
    draft: pull.draft,
    stack: pull.stack ?? null,
    merge_commit_sha: pull.mergeCommit ?? null,
    head: side(pull.source, pull.branch, pull.sha),
    base: side(repository, pull.base, tipOf(repository, pull.base)),
  };
}

/** As on GitHub, the first look at a new head only starts the search for conflicts. */
function showWholePull(hub, repository, issue) {
  const shown = showPull(hub, repository, issue);
  const known = issue.state === "open" && issue.pull.examined === issue.pull.sha;
  issue.pull.examined = issue.pull.sha;
  const mergeable_state = known ? mergeState(repository, issue) : "unknown";
  const mergeable = known ? mergeable_state !== "dirty" : null;
  return { ...shown, merged: Boolean(issue.pull.mergeCommit), mergeable, mergeable_state };
}

/** Returns the merge commit, or the status and message of a refusal. */
function merge({ hub, repository }, issue, { sha, merge_method = "merge" }, { bypass }) {
  const { pull } = follow(hub, repository, issue);
  const refuse = (message) => ({ status: 405, message });
  if (sha && sha !== pull.sha)
    return { status: 409, message: "Head branch was modified. Review and try the merge again." };
  if (pull.draft) return refuse("Pull Request is still a draft");
  const state = mergeState(repository, issue);
  if (issue.state !== "open" || state === "dirty") return refuse("Pull Request is not mergeable");
  if (!bypass && state === "behind") return refuse("Head branch is out of date");
  if (!bypass && state === "blocked") return refuse("At least 1 approving review is required");
  if (repository.mergeQueue) return { ...refuse("Changes must be made through the merge queue"), queue: true };
  if (!repository.mergeMethods.includes(merge_method))
    return refuse(`${merge_method} is not allowed on this repository`);
  const base = tipOf(repository, pull.base);
  const message = `${issue.title} (#${issue.number})`;
  pull.mergeCommit = mergeCommits(repository.gitDir, { base, head: pull.sha, method: merge_method, message });
  git(repository.gitDir, ["update-ref", `refs/heads/${pull.base}`, pull.mergeCommit, base]);
  issue.state = "closed";
  for (const [, number] of (issue.body ?? "").matchAll(/\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)/gi)) {
    Object.assign(repository.issues[number - 1] ?? {}, { state: "closed" });
  }
  return { sha: pull.mergeCommit, message: "Pull Request successfully merged" };
}

export const pullRoutes = {
  "GET pulls": (call) => {
    const { hub, repository, query } = call;
    const pulls = openPulls(repository).map((issue) => showPull(hub, repository, issue));
    const [owner, branch] = query.head?.toLowerCase().split(":") ?? [];
    return paged(branch ? pulls.filter(({ head }) => head.label.toLowerCase() === `${owner}:${branch}`) : pulls, call);
  },
  "POST pulls": ({ hub, repository, body }) => {
    if (!body.base || !body.title) throw problem(422, "Invalid request");
    return { status: 201, body: showWholePull(hub, repository, addPull(hub, repository, body)) };
  },
  "GET pulls/(\\d+)": ({ hub, repository }, number) => ({
    body: showWholePull(hub, repository, pullOf(repository, number)),
  }),
  "PATCH pulls/(\\d+)": ({ hub, repository, body }, number) => {
    const issue = pullOf(repository, number);
    const { title = issue.title, body: text = issue.body, state = issue.state, base = issue.pull.base } = body;
    if (!tipOf(repository, base)) throw invalid({ field: "base", code: "invalid" });
    Object.assign(issue, { title, body: text, state, updated_at: hub.time() }).pull.base = base;
    return { body: showWholePull(hub, repository, issue) };
  },
  "POST /graphql": ({ hub, body: { query, variables } }) => {
    const [, mutation] = /\b(convertPullRequestToDraft|markPullRequestReadyForReview)\(/.exec(query) ?? [];
    const issue = hub
      .all()
      .flatMap(openPulls)
      .find(({ id }) => `PR_${id}` === variables.id);
    if (!mutation || !issue) return { body: { errors: [{ message: "Could not resolve to a node" }] } };
    Object.assign(issue, { updated_at: hub.time() }).pull.draft = mutation === "convertPullRequestToDraft";
    return { body: { data: { [mutation]: { clientMutationId: null } } } };
  },
  // The token is an administrator's, whom this endpoint lets past the branch's rules.
  "PUT pulls/(\\d+)/merge": (call, number) => {
    const { status, sha, message } = merge(call, pullOf(call.repository, number), call.body, { bypass: true });
    return status ? problem(status, message) : { body: { sha, merged: true, message } };
  },
  "PUT pulls/(\\d+)/merge-async": ({ hub, repository, body }, number) => {
    if (!hub.asyncMerge) throw notFound();
    const issue = follow(hub, repository, pullOf(repository, number));
    const { pull } = issue;
    const answer = (code, status, details) => ({ status: code, body: { status, details } });
    if (pull.mergeCommit) return answer(200, "merged", { message: "Already merged", sha: pull.mergeCommit });
    if (pull.enqueued) return answer(200, "enqueued", { message: "Already in the merge queue" });
    if (issue.state !== "open" || pull.draft) return answer(400, "failed", { message: "Not ready to be merged" });
    if (pull.merging) return answer(409, "pending", pull.merging);
    const options = { merge_method: body.merge_method ?? "default", merge_action: body.merge_action ?? "default" };
    pull.merging = { message: "Merging", uuid: randomUUID(), expected_head_sha: body.sha ?? pull.sha, ...options };
    return answer(202, "pending", pull.merging);
  },
  // The merge runs when its result is first asked for, so that a test can act in between.
  "GET pulls/(\\d+)/merge-async/(.+)": (call, number, uuid) => {
    const issue = pullOf(call.repository, number);
    const { pull } = issue;
    if (pull.merging?.uuid === uuid) {
      const method = pull.merging.merge_method.replace("default", "merge");
      const request = { sha: pull.merging.expected_head_sha, merge_method: method };
      const { sha, message, queue } = merge(call, issue, request, { bypass: false });
      const custom = queue && pull.merging.merge_method !== "default";
      const enqueued = queue && !custom;
      const status = enqueued ? "enqueued" : sha ? "merged" : "failed";
      const said = custom ? "Custom merge params are not supported when merging via a merge queue" : message;
      const results = { ...pull.results, [uuid]: { status, details: { message: said, sha } } };
      Object.assign(pull, { merging: undefined, enqueued, results });
    }
    return pull.results?.[uuid] ? { body: pull.results[uuid] } : notFound();
  },
};
