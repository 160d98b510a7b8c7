// Keeps a call with one branch's handle from reaching into another's worktree by mistake.
import { UserError } from "../../errors.ts";
import { shellWord } from "../../shell.ts";
import { isWithin } from "./paths.ts";
import { allRecords, readRecord } from "./records.ts";
import stash from "./stash.sh";
import type { Worktree } from "./worktree.ts";

export function ownerOf(path: string): string | undefined {
  return allRecords().find((record) => record.path && isWithin(path, record.path))?.branch;
}

/** A chat may still hold the path that its branch had earlier, and where another branch works now. */
export function checkOwnPaths(worktree: Worktree, paths: string[]): void {
  const shared = `${worktree.repository.root}/.git`;
  for (const path of paths.filter((one) => !isWithin(one, worktree.path) && !isWithin(one, shared))) {
    const owner = ownerOf(path);
    if (owner === undefined) continue;
    throw new UserError(
      `Nothing was done: ${path} is in the worktree of ${owner}. The worktree of ${worktree.branch} is ${worktree.path}. ` +
        "Use a relative path, or that branch's handle.",
    );
  }
}

/** Looking into other worktrees is allowed, but not by the path that was the branch's own. */
export function checkFormerPath(worktree: Worktree, paths: string[]): void {
  const outside = paths.filter((path) => !isWithin(path, worktree.path));
  const former = outside.length > 0 && readRecord(worktree.branch)?.formerPath;
  if (former)
    checkOwnPaths(
      worktree,
      outside.filter((path) => isWithin(path, former)),
    );
}

/** The absolute paths under /root/workspaces that a command names, and whether it moves into each. */
export function workspacePathsIn(command: string): { path: string; enters: boolean }[] {
  const matches = command.matchAll(/(\b(?:cd|pushd|git -C) +["']?)?(?:\/root|~|\$HOME)(\/workspaces[^\s"'`;&|()<>]*)/g);
  return [...matches].map(([, entering, path]) => ({ path: `/root${path}`, enters: entering !== undefined }));
}

/** Returns whether the command names a place where other worktrees are, whose snapshots it could then outdate. */
export function checkCommand(worktree: Worktree, command: string, cwd: string): boolean {
  const named = workspacePathsIn(command);
  checkOwnPaths(worktree, [cwd, ...named.flatMap(({ path, enters }) => (enters ? path : []))]);
  checkFormerPath(
    worktree,
    named.map(({ path }) => path),
  );
  const leaves = [cwd, ...named.map(({ path }) => path)].some((path) => !isWithin(path, worktree.path));
  return leaves || /(^|[\s"'=])\.\.([\s"'/;&]|$)/.test(command);
}

/** Shell that goes before a command which uses the stash, so that it takes no other branch's entry. */
export function stashGuard({ branch }: Worktree, command: string): string {
  const others = command.includes("stash") ? allRecords().filter((record) => record.branch !== branch) : [];
  const names = ` ${others.map((record) => record.branch).join(" ")} `;
  return others.length > 0 ? `other_branches=${shellWord(names)}; eval ${shellWord(stash)}; ` : "";
}
