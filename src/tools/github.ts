import * as v from "valibot";
import { UserError } from "../errors.ts";
import type { Api, GitHub } from "../github/api.ts";
import { watchChecks } from "../github/checks.ts";
import { postComment } from "../github/comments.ts";
import { listIssues, readIssue } from "../github/issues.ts";
import { MERGE_METHODS, mergePull } from "../github/merge.ts";
import { savePull } from "../github/pulls.ts";
import { allowedRepository, parseBranch, type RepositoryRules, withoutRemote } from "../repository.ts";
import {
  DEFAULT_WAIT_SECONDS,
  described,
  Flag,
  NonEmpty,
  RepositoryRef,
  WaitSeconds,
  wholeNumber,
} from "./arguments.ts";
import { type Tool, type ToolCall, toolsUsing } from "./tool.ts";

export interface GitHubServices {
  github: GitHub;
  rules: RepositoryRules;
}

const defineTool = toolsUsing<GitHubServices>();

const Id = wholeNumber(1);
const upTo = (most: number) =>
  v.pipe(
    v.string(),
    v.check(
      (text) => text.length <= most,
      () => `is over ${most.toLocaleString("en")} characters. Shorten it`,
    ),
  );
const filled = (most: number) =>
  v.pipe(
    upTo(most),
    v.check((text) => text.trim() !== "", "cannot be empty"),
  );
const Sha = v.pipe(
  v.string(),
  v.check((text) => /^[\da-f]{7,64}$/i.test(text.trim()), "must be the commit's sha, as github_checks shows it"),
);

function open(text: string, { github, rules }: GitHubServices, call: ToolCall) {
  const { key, onGitHub } = allowedRepository(text, rules);
  if (onGitHub) return github.open(key, call);
  throw new UserError(`${key} is not on ${rules.serverUrl}, the only server that the github tools reach.`);
}

/** Models also pass the handle. */
function branchIn({ repository }: Api, text: string): string {
  const typed = text.trim();
  if (typed === "HEAD") throw new UserError("GitHub does not know the sandbox's HEAD. Pass the branch's name.");
  return parseBranch(typed.startsWith(`${repository}#`) ? typed.slice(repository.length + 1) : withoutRemote(typed));
}

const issue = defineTool({
  name: "github_issue",
  description: "Read an issue or pull request with its comments and reviews. With no number, list the open ones.",
  effect: "read",
  openWorld: true,
  input: { repository: RepositoryRef, number: v.optional(Id), page: v.optional(Id) },
  async run({ repository, number, page = 1 }, services, call) {
    const api = open(repository, services, call);
    return number ? readIssue(api, number, page) : listIssues(api, page);
  },
});

const comment = defineTool({
  name: "github_comment",
  description: "Comment on an issue or pull request (at most 65,536 characters). A retry does not post twice.",
  effect: "add",
  openWorld: true,
  input: {
    repository: RepositoryRef,
    number: Id,
    body: filled(65_536),
    replyTo: v.optional(described(Id, "Review comment id")),
  },
  async run({ repository, number, body, replyTo }, services, call) {
    const api = open(repository, services, call);
    return services.github.inTurn(() => postComment(api, number, body, replyTo));
  },
});

const pullRequest = defineTool({
  name: "github_pull_request",
  description:
    "Open a pull request for a pushed branch, or update its open one. Title up to 256 characters, body 65,536.",
  effect: "overwrite",
  openWorld: true,
  input: {
    repository: RepositoryRef,
    branch: described(NonEmpty, "owner:branch if from a fork"),
    title: filled(256),
    body: v.optional(upTo(65_536)),
    base: v.optional(NonEmpty),
    draft: Flag,
  },
  async run({ repository, branch, base, ...rest }, services, call) {
    const api = open(repository, services, call);
    const [, fork, name = branch] = /^\s*([\w-]+):(.*)$/s.exec(branch) ?? [];
    const owner = fork?.toLowerCase() ?? api.repository.replace(/\/.*/, "");
    const request = { ...rest, owner, branch: branchIn(api, name), base: base && parseBranch(base) };
    return services.github.inTurn(() => savePull(api, request));
  },
});

const checks = defineTool({
  name: "github_checks",
  description: "Wait for CI on a pushed commit: passed, failed (with log excerpts), pending or none (not a pass).",
  effect: "read",
  openWorld: true,
  input: { repository: RepositoryRef, ref: described(NonEmpty, "Commit sha or branch"), waitSeconds: WaitSeconds },
  async run({ repository, ref, waitSeconds = DEFAULT_WAIT_SECONDS }, services, call) {
    const until = Date.now() + waitSeconds * 1000;
    const api = open(repository, services, call);
    return watchChecks(api, branchIn(api, ref), until, (text) => call.progress(text));
  },
});

const merge = defineTool({
  name: "github_merge",
  description: "Merge a pull request, only if its head is still commit and its checks passed. Squashes by default.",
  effect: "overwrite",
  openWorld: true,
  input: {
    repository: RepositoryRef,
    number: Id,
    commit: described(Sha, "Head sha from github_checks"),
    method: v.optional(v.picklist(MERGE_METHODS)),
    allowNoChecks: v.optional(described(v.boolean(), "For a repository with no CI")),
  },
  async run({ repository, commit, ...rest }, services, call) {
    return mergePull(open(repository, services, call), { ...rest, commit: commit.trim().toLowerCase() });
  },
});

export const githubTools: Tool<GitHubServices>[] = [issue, comment, pullRequest, checks, merge];
