// Finishes a branch switch that release 0.1.0 began in the first worktree.
import { existsSync } from "node:fs";
import { clearOwnLocks } from "../git/locks.ts";
import { createLookup, listPaths, nulEnded, type RawPath } from "../git/paths.ts";
import { rescue } from "../git/refs.ts";
import { commitOf, EMPTY_TREE, type Git } from "../git/run.ts";
import { compareTrees, readIndex, readStatus, type Status } from "../git/status.ts";
import { replaceFile } from "../state.ts";
import type { Context } from "./context.ts";
import { type Journal, shelfRef } from "./formats.ts";
import { checkOut, takeSnapshot } from "./snapshot.ts";
import { flushDisk, remove } from "./system.ts";

/** The first worktree's status, in which a carried file is ignored even if a "!" rule shows it to git. */
export async function readOldStatus({ git, excludes }: Context): Promise<Status> {
  const status = await readStatus(git);
  const untracked = status.untracked.filter((path) => !excludes.carrierOf(path));
  const ignored = [...status.ignored, ...status.untracked.filter(excludes.carrierOf)];
  return { ...status, untracked, ignored };
}

/** Files may have been edited since the switch stopped, so this starts with a snapshot. */
export async function finishSwitch(context: Context, journal: Journal): Promise<void> {
  const { root, git, stateDir } = context;
  const { branch, tip, shelf, from, keep } = journal;
  await clearOwnLocks({ path: root, gitDir: `${root}/.git` });
  if (keep && from) await git.text(["update-ref", keep, from]);

  const sides = [from ?? EMPTY_TREE, tip ?? EMPTY_TREE, ...(shelf ? [shelf, `${shelf}^`] : [])];
  const touched = await differences(git, tip ?? EMPTY_TREE, sides);
  const hidden = (await readIndex(git)).filter((entry) => entry.hidden).map(({ path }) => path);
  const snapshot = await takeSnapshot(context, await readOldStatus(context), [...touched.flat(), ...hidden]);
  await rescueEdits(context, snapshot, sides);
  await rescueCommits(context, journal);
  await flushDisk(root);

  await unhide(context, hidden);
  await git.text(["read-tree", "--reset", snapshot]);
  await checkOut(context, root, tip, shelf);
  const ref = `refs/heads/${branch}`;
  await git.text(tip ? ["update-ref", "-m", `prepare: moving to ${tip}`, ref, tip] : ["update-ref", "-d", ref]);
  await git.text(["symbolic-ref", "HEAD", ref]);
  if (existsSync(`${root}/.gitmodules`)) replaceFile(`${stateDir}/submodules-due`, `${shelf ?? tip}\n`);

  await flushDisk(root);
  if (shelf) await git.text(["update-ref", "-d", shelfRef(branch)]);
  remove(`${stateDir}/journal`);
}

/** For each side, the paths in which it differs from `commit`. */
function differences(git: Git, commit: string, sides: string[]): Promise<RawPath[][]> {
  return Promise.all(sides.map(async (side) => (await compareTrees(git, side, commit)).map(({ path }) => path)));
}

/** A file that matches no side of the switch is someone's edit, unless it is empty, as a killed git leaves one. */
async function rescueEdits({ root, git, note }: Context, snapshot: string, sides: string[]): Promise<void> {
  const [first = [], ...others] = await differences(git, snapshot, sides);
  const differing = others.map((paths) => new Set(paths));
  const lookup = createLookup(root);
  const edits = first.filter((path) => differing.every((paths) => paths.has(path)) && lookup(path)?.size);
  if (edits.length === 0) return;
  const ref = await rescue(git, "interrupted", snapshot);
  note(`Edits that were in the way of an unfinished switch are kept at ${ref}: ${listPaths(edits)}.`);
}

/** The switch sets the branch to its own commit, though someone may have committed to it since. */
async function rescueCommits({ git, note }: Context, { branch, tip }: Journal): Promise<void> {
  const now = await commitOf(git, `refs/heads/${branch}`);
  const holders = ["--remotes", "--tags", "--glob=refs/rescue", ...(tip ? [tip] : [])];
  if (!now || !(await git.text(["rev-list", "-1", now, "--not", ...holders]))) return;
  note(`Commits made on ${branch} during an unfinished switch are kept at ${await rescue(git, "interrupted", now)}.`);
}

/** Git refuses to replace an edited file that has one of these marks, and the snapshot holds its bytes. */
async function unhide({ root, git, note }: Context, hidden: RawPath[]): Promise<void> {
  const paths = hidden.filter(createLookup(root));
  if (paths.length === 0) return;
  for (const mark of ["--no-assume-unchanged", "--no-skip-worktree"]) {
    await git.text(["update-index", "-z", mark, "--stdin"], { input: nulEnded(paths) });
  }
  note(`No longer marked assume-unchanged or skip-worktree, so edits to them will be committed: ${listPaths(paths)}.`);
}
