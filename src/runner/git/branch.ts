import { UserError } from "../../errors.ts";
import { shellWord } from "../../shell.ts";
import { describeOperation, type Head } from "./head.ts";

/** What to say when somebody has moved HEAD off the handle's branch by hand. */
export function describeStray(head: Head, branch: string, exists = true): string | undefined {
  if (head.branch === branch) return undefined;
  if (head.branch && !exists)
    return `HEAD is on ${head.branch}. Call repository_prepare with that branch, and use its handle.`;
  const back = `Run \`git switch ${shellWord(branch)}\``;
  if (head.branch) {
    return `HEAD is on ${head.branch}, but this handle is for ${branch}. ${back}, or call repository_prepare with branch ${head.branch} and use its handle.`;
  }
  return `HEAD is detached, but this handle is for ${branch}. ${back}, or keep the work here with \`git switch -c <name>\` and prepare that branch.`;
}

/** A commit or a push needs HEAD to be on the branch itself. */
export function requireBranch(head: Head, branch: string): void {
  const { operation } = head;
  const isDetaching = operation === "rebase" || operation === "am" || operation === "bisect";
  const problem = isDetaching ? describeOperation(operation) : describeStray(head, branch);
  if (problem) throw new UserError(problem);
}
