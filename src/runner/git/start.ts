// On an empty remote, an empty first commit gives the default branch somewhere to start, and a pull request a base.
import { EMPTY_TREE, type Git } from "./run.ts";

/** With a fixed time, every branch here starts from the same commit. */
export function makeEmptyStart(git: Git): Promise<string> {
  const time = { GIT_AUTHOR_DATE: "2000-01-01T00:00:00Z", GIT_COMMITTER_DATE: "2000-01-01T00:00:00Z" };
  return git.at(git.cwd, time).text(["commit-tree", "--no-gpg-sign", "-m", "Initial commit", EMPTY_TREE]);
}

export async function isEmptyStart(git: Git, commit: string): Promise<boolean> {
  return (await git.text(["log", "-1", "--no-show-signature", "--format=%T %P", commit, "--"])) === `${EMPTY_TREE} `;
}
