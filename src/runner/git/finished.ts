// When a branch is done with its worktree, and whether another can move in.
import { copyFileSync, mkdirSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { hasProcesses } from "../jobs/whereabouts.ts";
import { isMerged } from "./history.ts";
import { whichIgnored } from "./ignored.ts";
import type { GitWorktree } from "./layout.ts";
import { inTheWayOf } from "./obstacles.ts";
import { nulEnded, onDisk, parentsOf, type RawPath } from "./paths.ts";
import { lastUse } from "./records.ts";
import type { BranchRefs } from "./refs.ts";
import { EMPTY_TREE, type Git } from "./run.ts";
import { compareTrees, NO_FILE, SUBMODULE } from "./status.ts";
import { describeChanges, type FileWork, readFileWork } from "./unsaved.ts";

const DAY_MS = 24 * 60 * 60_000;

/** Judges by the refs alone, so it needs no lock. The costly question, whether it is merged, is asked last. */
export async function isBranchOver(git: Git, refs: BranchRefs, unpushed: number): Promise<boolean> {
  const unusedMs = Date.now() - (lastUse(refs.branch) ?? Date.now());
  const isDeleted = refs.pushed !== undefined && refs.remote === undefined;
  return unpushed === 0 && (isDeleted || unusedMs >= DAY_MS || isMerged(git, refs));
}

/** What the worktree holds, provided that it is just the branch's commit and ignored files, and nothing runs there. */
export async function readIfIdle(git: Git, worktree: GitWorktree, refs: BranchRefs): Promise<FileWork | undefined> {
  if (hasProcesses(worktree.path)) return undefined;
  const work = await readFileWork(git, worktree).catch(() => undefined);
  const isAtTip = work?.branch === refs.branch && work.status.head === refs.tip;
  return work && isAtTip && describeChanges(work).length === 0 ? work : undefined;
}

/** Whether the ignored files can stay as they are under another commit: none overwritten, and all still ignored. */
export async function canHost(git: Git, { status, hasMarks }: FileWork, commit: string | undefined): Promise<boolean> {
  const changes = await compareTrees(git, status.head ?? EMPTY_TREE, commit ?? EMPTY_TREE);
  const leavesSubmodule = changes.some(({ oldMode, newMode }) => oldMode === SUBMODULE && newMode !== SUBMODULE);
  const fillsFolder = changes.some(
    ({ oldMode, newMode, path }) => oldMode === NO_FILE && newMode === SUBMODULE && status.ignored.includes(`${path}/`),
  );
  if (hasMarks || leavesSubmodule || fillsFolder || status.nested.length > 0 || inTheWayOf(git.cwd, changes).length > 0)
    return false;
  if (status.ignored.length === 0 || !changes.some(({ path }) => isRules(path))) return true;
  return (await ignoredUnder(git, commit ?? EMPTY_TREE, status.ignored)).size === status.ignored.length;
}

const isRules = (path: RawPath) => /(^|\/)\.gitignore$/.test(path);

/** Asks in a folder that has only the commit's rules, and those of folders that ignore themselves. */
async function ignoredUnder(git: Git, commit: string, ignored: RawPath[]): Promise<Set<RawPath>> {
  const folder = await mkdtemp(`${tmpdir()}/rules-`);
  try {
    const files = `${folder}/files`;
    mkdirSync(files);
    const gitDir = await git.text(["rev-parse", "--absolute-git-dir"]);
    const trial = git.at(files, { GIT_DIR: gitDir, GIT_WORK_TREE: files, GIT_INDEX_FILE: `${folder}/index` });
    await trial.text(["read-tree", commit]);
    const rules = (await trial.records(["ls-files", "-z"])).filter(isRules);
    await trial.text(["checkout-index", "-z", "--stdin"], { input: nulEnded(rules) });
    for (const path of ignored.filter(isRules)) {
      mkdirSync(onDisk(files, parentsOf(path).at(-1) ?? ""), { recursive: true });
      copyFileSync(onDisk(git.cwd, path), onDisk(files, path));
    }
    return await whichIgnored(trial, ignored);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
