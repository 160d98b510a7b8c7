// Tells what a set-up job did to a worktree from what others did meanwhile, and keeps it out of the branch's work.
import { writeFileSync } from "node:fs";
import { markUntouched, untouchedCopies } from "../git/copies.ts";
import { readExposed } from "../git/exposed.ts";
import { isRegenerated } from "../git/ignored.ts";
import { createLookup, filesUnder, listPaths, nulEnded, onDisk, type RawPath, toRaw } from "../git/paths.ts";
import { readStatus, type Status } from "../git/status.ts";
import type { Worktree } from "../git/worktree.ts";
import { findJob, jobIds } from "../jobs/store.ts";
import { mayBeWritten } from "../jobs/whereabouts.ts";
import { createStepLog, storeOf } from "../undo/store.ts";
import type { Undo } from "../undo/undo.ts";
import { keptBy, rescueWork } from "./overwritten.ts";
import type { Before, Run } from "./record.ts";

const INSTALLED = /^(|.*?\/)(node_modules|vendor|\.venv)\//;

export async function readBefore(worktree: Worktree, undo: Pick<Undo, "begin">): Promise<Before> {
  const at = Date.now();
  const { changed, unmerged, untracked, ignored } = await readStatus(worktree.git);
  const isUntouched = untouchedCopies(worktree);
  const ignoredWork = ignored.filter((path) => !isRegenerated(path) && !isUntouched(path));
  const work = [...changed, ...unmerged, ...untracked, ...ignoredWork];
  const step = work.length > 0 ? await undo.begin(worktree, "set-up") : undefined;
  return {
    at,
    branch: worktree.branch,
    work,
    kept: keptBy(step, worktree.path, work),
    step,
    ignored,
    shared: mayBeWritten(worktree.path, worktree.branch),
  };
}

/** The paths that file tools changed during the run, and whether something else may have changed any. */
function readOthers({ branch }: Worktree, { jobId, before }: Run): { edited: RawPath[]; isShared: boolean } {
  const allSteps = createStepLog().read(storeOf(branch));
  const steps = allSteps.filter(({ at, number }) => at >= before.at && number !== before.step);
  const later = jobIds().flatMap((id) => (id > jobId && findJob(id)) || []);
  const isShared =
    before.shared ||
    before.branch !== branch ||
    steps.some(({ snapshot, copies }) => snapshot || !copies) ||
    later.some((job) => job.reachesOut || job.branch === branch);
  return { edited: steps.flatMap(({ copies = [] }) => copies.map(({ path }) => path)), isShared };
}

/** Where the repository does not ignore a folder of dependencies, the folder is made to ignore itself. */
function hideDependencies(folder: string, { untracked, nested }: Status, work: RawPath[], outputs: RawPath[]) {
  const folderOf = (path: RawPath) => INSTALLED.exec(path)?.[0] ?? [];
  const withWork = new Set(work.flatMap(folderOf));
  const shown = [...new Set([...untracked, ...nested].flatMap(folderOf))];
  const hidden = shown.filter((path) => !withWork.has(path) && (!path.endsWith("vendor/") || outputs.includes(path)));
  for (const path of hidden) writeFileSync(onDisk(folder, `${path}.gitignore`), "*\n");
  return hidden.length > 0;
}

async function putBack(worktree: Worktree, paths: RawPath[], undo: Pick<Undo, "beginScan">): Promise<string> {
  const changed = `Set-up changed tracked files: ${listPaths(paths)}.`;
  const saved = await undo.beginScan(worktree, "putting back what set-up changed");
  const lookup = createLookup(worktree.path);
  if (!saved || paths.some((path) => !saved.held.has(path) && lookup(path))) return changed;
  await worktree.git.text(["checkout-index", "--force", "-z", "--stdin"], { input: nulEnded(paths) });
  return `${changed} They were put back. To have those changes, call repository_undo with step ${saved.step}.`;
}

/** `outputs` are what the tasks are known to make. Resolves to notices, and to the ignored paths that are new. */
export async function tidyUp(worktree: Worktree, run: Run, outputs: string[], undo: Pick<Undo, "beginScan" | "run">) {
  const { git, path: folder } = worktree;
  const { edited, isShared } = readOthers(worktree, run);
  const others = new Set([...run.before.work, ...edited]);
  const isOwn = (path: RawPath) => !others.has(path);
  const known = outputs.map(toRaw);
  const first = await readStatus(git);
  // What was ignored until a merge took the rule away is nobody's work.
  const exposed = readExposed(worktree.gitDir);
  const work = [...others].filter((path) => !exposed.has(path));
  const status = hideDependencies(folder, first, work, known) ? await readStatus(git) : first;

  const left = status.ignored.filter((path) => isOwn(path) && !isRegenerated(path));
  const sure = isShared ? left.filter((path) => known.includes(path)) : left;
  const files = sure.flatMap((path) => (path.endsWith("/") ? [...filesUnder(folder, path)] : path));
  markUntouched(worktree, files.filter(isOwn));

  const changed = status.changed.filter(isOwn);
  const untracked = status.untracked.filter(isOwn);
  const notices = await rescueWork(worktree, run, isShared, undo);
  if (isShared && changed.length + untracked.length > 0) {
    notices.push(`Set-up or another job changed ${listPaths([...changed, ...untracked])}. Look before you commit.`);
  }
  if (!isShared && changed.length > 0) notices.push(await putBack(worktree, changed, undo));
  if (!isShared && untracked.length > 0) {
    notices.push(`Set-up made files that git does not ignore: ${listPaths(untracked)}. Ignore or delete them.`);
  }
  const earlier = new Set(run.before.ignored);
  return { notices, made: status.ignored.filter((path) => !earlier.has(path) && isOwn(path)) };
}
