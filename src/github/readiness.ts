import { shellWord } from "../shell.ts";
import { inline } from "./quoted.ts";
import type { Pull } from "./schemas.ts";
import { judge, type Signals } from "./verdict.ts";

/** Why a pull request is not merged now. `transient` is a reason that goes away by itself within seconds. */
export interface Obstacle {
  message: string;
  transient?: boolean;
}

/** What stands in the way of merging `commit`, checks aside. A pull request that was merged at `commit` has nothing. */
export function pullObstacle(pull: Pull, commit: string): Obstacle | undefined {
  const { number, head, base } = pull;
  const refuse = (text: string) => ({ message: `#${number} ${text}` });
  const isHead = head.sha === commit;
  if (pull.merged && isHead) return undefined;
  if (pull.merged) {
    return refuse(`was already merged at ${head.sha}, not ${commit}. Later commits need a new github_pull_request.`);
  }
  if (pull.state !== "open") return refuse("is closed. Ask the user, or open a new one with github_pull_request.");
  if (!isHead) {
    return refuse(
      `has the head ${head.sha}, not ${commit}, so it was not merged. If yours is newer, repository_push it and ` +
        "call again. Otherwise see what was added (repository_prepare fetches it), then github_checks and " +
        "github_merge with the new head.",
    );
  }
  if (pull.draft) return refuse("is a draft. If it is ready, call github_pull_request with draft false, then merge.");
  // Merging it would also merge those below it, whose heads and checks nobody named.
  if (pull.stack && pull.stack.base.ref !== base.ref) {
    return refuse(`is stacked on the pull request of ${inline(base.ref)}. Merge that one first.`);
  }
  if (pull.mergeable === false) return refuse(`conflicts with ${inline(base.ref)}. ${updateSteps(pull)}`);
  if (pull.mergeable_state === "behind")
    return refuse(`must be up to date with ${inline(base.ref)}. ${updateSteps(pull)}`);
  if (!pull.mergeable) return { message: "GitHub is still looking for conflicts.", transient: true };
  return undefined;
}

export function checksObstacle(pull: Pull, signals: Signals, now: number, allowNoChecks = false): Obstacle | undefined {
  const { status, early } = judge(signals, now, pull.updated_at);
  const refuse = (text: string) => ({ message: `#${pull.number} was not merged: ${text}` });
  const watch = `Call github_checks with ref ${pull.head.sha}`;
  if (status === "failed") return refuse(`its checks failed. ${watch} to see why.`);
  if (status === "pending" && !early) return refuse(`its checks are still running. ${watch} to wait for them.`);
  if (status === "none" && !allowNoChecks) {
    return refuse(
      `no checks are reported. ${watch} to wait for them. If the repository has no CI, pass allowNoChecks.`,
    );
  }
  if (early) {
    return { message: "The pull request changed so recently that checks may still appear.", transient: true };
  }
  if (!signals.checkRuns && pull.mergeable_state === "unstable") {
    return refuse(`a check that GITHUB_TOKEN cannot see has not passed. Call again later, or see ${pull.html_url}`);
  }
  return undefined;
}

function updateSteps({ head, base }: Pull): string {
  if (!head.repo || !base.repo) return "Its fork is gone, so the changes need a new branch and pull request.";
  const prepare = `repository_prepare ${head.repo.full_name} with branch ${inline(head.ref)}`;
  const pull = `git pull --no-rebase ${shellWord(base.repo.clone_url)} ${shellWord(`refs/heads/${base.ref}`)}`;
  const merge =
    head.repo.full_name === base.repo.full_name
      ? `${prepare}, base ${inline(base.ref)} and mergeBase: true.`
      : `${prepare}, then sandbox_exec: ${pull}`;
  return [
    "Next:",
    `1. ${merge}`,
    "2. If it reports conflicts, resolve them with sandbox_edit_file; repository_commit then concludes the merge.",
    "3. repository_push, then github_checks and github_merge with the new commit.",
  ].join("\n");
}
