import { existsSync, renameSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { DISK_FULL } from "../failure.ts";
import { addWorktree, freePath, isOwnPath, linkedWorktrees } from "../git/layout.ts";
import { commitOf, EMPTY_TREE } from "../git/run.ts";
import { readIfThere, replaceFile } from "../state.ts";
import { type Carried, copyCarried } from "./carried.ts";
import type { Context } from "./context.ts";
import { shelfRef } from "./formats.ts";
import { checkOut } from "./snapshot.ts";
import { checkMovedSubmodules, copySubmodules } from "./submodules.ts";
import { flushDisk, isShortOfRoom, remove } from "./system.ts";

/** Names the worktree that is being made, and on a second line the ref of the shelf that it is made from. */
const progressFile = (stateDir: string) => `${stateDir}/migrating`;

export const isMakingWorktree = (stateDir: string) => existsSync(progressFile(stateDir));

interface Wanted {
  branch: string;
  tip: string | undefined;
  shelf?: string;
}

/** Gives the branch a whole worktree and deletes its shelf, or fails and leaves nothing. Resolves to the path. */
export async function makeWorktree(
  context: Context,
  { branch, tip, shelf }: Wanted,
  carried: Carried,
): Promise<string> {
  const { root, git, stateDir } = context;
  const path = freePath(root);
  const tree = shelf ?? tip ?? EMPTY_TREE;
  replaceFile(progressFile(stateDir), `${path}\n${shelf ? shelfRef(branch) : ""}\n`);
  try {
    addWorktree(root, path, branch);
    await checkOut(context, path, tip, shelf);
    await copySubmodules(git.at(path), tree, { path: root, gitDir: `${root}/.git` });
    if (shelf) await checkMovedSubmodules(git.at(path), shelf);
    await copyCarried(context, path, carried);
    if (isShortOfRoom(root)) throw new UserError(DISK_FULL);
    await flushDisk(root);
    if (shelf) await git.text(["update-ref", "-d", shelfRef(branch)]);
  } catch (error) {
    await dropUnfinished(context);
    throw error;
  }
  remove(progressFile(stateDir));
  return path;
}

/** Removes a worktree that was being made. It holds nothing of its own, unless its shelf is gone: then it is whole. */
export async function dropUnfinished({ root, git, stateDir }: Context): Promise<void> {
  const [path, ref] = readIfThere(progressFile(stateDir))?.split("\n") ?? [];
  const isWhole = ref && !(await commitOf(git, ref));
  if (path && path !== root && isOwnPath(root, path) && !isWhole) {
    const dropped = `${root}/.git/dropped-worktree`;
    const known = linkedWorktrees(`${root}/.git`).find((worktree) => worktree.path === path);
    // By rename, so that git never meets half of a worktree's folder.
    if (known) renameSync(known.gitDir, dropped);
    remove(dropped);
    remove(path);
  }
  remove(progressFile(stateDir));
}
