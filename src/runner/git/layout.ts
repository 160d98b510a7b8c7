// Where git keeps worktrees (gitrepository-layout). It is read and written directly, because `git worktree add` cannot
// start an unborn branch or take a folder that has files, and `git worktree list -z` needs git 2.36.
import { existsSync, mkdirSync, renameSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { namesIn, readIfThere, replaceFile } from "../state.ts";

export interface GitWorktree {
  path: string;
  gitDir: string;
}

/** The git folder of a worktree or a submodule, unless that or the link to it is gone. */
export function gitDirOf(path: string): string | undefined {
  const entry = `${path}/.git`;
  const isLink = statSync(entry, { throwIfNoEntry: false })?.isFile();
  const gitDir = isLink ? resolve(path, /^gitdir: (.*)/.exec(readIfThere(entry) ?? "")?.[1] ?? "") : entry;
  return existsSync(`${gitDir}/HEAD`) ? gitDir : undefined;
}

/** Every linked worktree that the repository knows, whether or not its folder still exists. */
export function linkedWorktrees(commonDir: string): GitWorktree[] {
  return namesIn(`${commonDir}/worktrees`).flatMap((name) => {
    const gitDir = `${commonDir}/worktrees/${name}`;
    const link = existsSync(`${gitDir}/HEAD`) && readIfThere(`${gitDir}/gitdir`)?.replace(/\n$/, "");
    return link ? { path: dirname(resolve(gitDir, link)), gitDir } : [];
  });
}

/** The worktrees that exist, starting with the first, which is at `root`. */
export function listWorktrees(root: string): GitWorktree[] {
  const all = [{ path: root, gitDir: `${root}/.git` }, ...linkedWorktrees(`${root}/.git`)];
  return all.filter(({ path }) => gitDirOf(path));
}

/** Whether this is a place that the server gives to worktrees: `root`, or `root-2` and so on. */
export function isOwnPath(root: string, path: string): boolean {
  return path.startsWith(root) && /^(-\d+)?$/.test(path.slice(root.length));
}

/** A place beside `root` where nothing is. */
export function freePath(root: string, taken: string[] = []): string {
  const known = new Set([...taken, ...linkedWorktrees(`${root}/.git`).map(({ path }) => path)]);
  for (let number = 2; ; number++) {
    const path = `${root}-${number}`;
    if (!known.has(path) && !existsSync(path)) return path;
  }
}

/**
 * Links the folder to the repository, with HEAD on the branch, and returns its git folder. It writes no index and none
 * of the branch's files. It can be repeated, and a folder that the repository knows keeps its HEAD and index.
 */
export function addWorktree(root: string, path: string, branch: string): string {
  const worktrees = `${root}/.git/worktrees`;
  const known = linkedWorktrees(`${root}/.git`).find((worktree) => worktree.path === path);
  let gitDir = known?.gitDir ?? `${worktrees}/${basename(path)}`;
  while (!known && existsSync(gitDir)) gitDir += "_";
  // The link comes first, since git prunes a worktree that has none.
  replaceFile(`${path}/.git`, `gitdir: ${gitDir}\n`);
  if (known) return gitDir;
  const draft = `${root}/.git/new-worktree`;
  replaceFile(`${draft}/HEAD`, `ref: refs/heads/${branch}\n`);
  replaceFile(`${draft}/commondir`, "../..\n");
  replaceFile(`${draft}/gitdir`, `${path}/.git\n`);
  mkdirSync(worktrees, { recursive: true });
  renameSync(draft, gitDir);
  return gitDir;
}
