import { existsSync } from "node:fs";
import { readIfThere } from "../state.ts";

/** `conflict` is an unmerged index with no other sign, as after `git merge --squash` or `git stash pop`. */
export type Operation = "merge" | "rebase" | "am" | "cherry-pick" | "revert" | "bisect" | "conflict";

export interface Head {
  /** Undefined when detached. A rebase or a bisection detaches HEAD, but still belongs to its branch. */
  branch: string | undefined;
  /** What git is in the middle of. */
  operation: Operation | undefined;
}

/** The file that shows each operation, and the one that names its branch. The first that exists counts. */
const SIGNS: [file: string, operation: Operation, branchFile?: string][] = [
  ["rebase-apply/applying", "am"],
  ["rebase-merge", "rebase", "rebase-merge/head-name"],
  ["rebase-apply", "rebase", "rebase-apply/head-name"],
  ["MERGE_HEAD", "merge"],
  ["REVERT_HEAD", "revert"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["sequencer", "cherry-pick"],
  ["BISECT_START", "bisect", "BISECT_START"],
];

export const signOf = (gitDir: string) => SIGNS.find(([file]) => existsSync(`${gitDir}/${file}`));

/** Reads a worktree's own git folder, without the cost of a process. */
export function readHead(gitDir: string): Head {
  const read = (file: string) => readIfThere(`${gitDir}/${file}`)?.replace(/\n$/, "") ?? "";
  const [, operation, branchFile] = signOf(gitDir) ?? [];
  const checkedOut = /^ref: refs\/heads\/(.+)/.exec(read("HEAD"))?.[1];
  const left = branchFile && read(branchFile).replace(/^refs\/heads\//, "");
  const wasDetached = !left || /^detached HEAD$|^[0-9a-f]{40}$/.test(left);
  return { branch: checkedOut ?? (wasDetached ? undefined : left), operation };
}

export function describeOperation(operation: Operation): string {
  return `A git ${operation} is unfinished. ${wayOut(operation)}`;
}

function wayOut(operation: Operation): string {
  if (operation === "merge") return "Edit any conflicted files and call repository_commit, or run `git merge --abort`.";
  if (operation === "bisect") return "End it with `git bisect reset`.";
  if (operation === "conflict")
    return "Edit the conflicted files and call repository_commit, or run `git reset --merge`.";
  return `Edit any conflicted files and run \`git add -u && git ${operation} --continue\`, or run \`git ${operation} --abort\`.`;
}
