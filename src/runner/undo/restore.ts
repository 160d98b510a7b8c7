// Carries out an undo. It writes and deletes files, and touches nothing of the repository's.
import { chmodSync, rmSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { findObstacles } from "../git/obstacles.ts";
import { createLookup, nulEnded, onDisk, type RawPath, removeFiles } from "../git/paths.ts";
import { compareTrees, NO_FILE } from "../git/status.ts";
import type { Worktree } from "../git/worktree.ts";
import { withIds } from "./copies.ts";
import { readFacts, storeGit } from "./objects.ts";
import { copiesOn, type Plan, planUndo, type Route, type Write } from "./plan.ts";
import { type Filled, findConcealed, writeRevealed } from "./secrets.ts";
import { type Snapshot, storeOf } from "./store.ts";

export interface Prepared {
  plan: Plan;
  /** Files that the plan touches and the snapshot of now may lack. The undo's own step keeps copies of them. */
  unheld: RawPath[];
}

export interface Restored {
  written: RawPath[];
  deleted: RawPath[];
  /** What is where a file should go, and could not be brought back if it were removed. */
  inTheWay: RawPath[];
  /** Ignored paths that were there then and are not now. */
  goneIgnored: RawPath[];
  /** The secrets that the files held, and that are no longer set. */
  missingSecrets: string[];
  /** Those that now have another value. */
  changedSecrets: string[];
}

export async function prepareUndo(worktree: Worktree, route: Route, now: Snapshot, only: RawPath[]): Promise<Prepared> {
  const store = storeOf(worktree.branch);
  const git = storeGit(worktree.git, store);
  const target = route.snapshot ?? now;
  const [factsNow, before] = [readFacts(store, now.facts), readFacts(store, target.facts)];
  if (!factsNow || !before)
    throw new UserError("That step's snapshot is damaged, so nothing was changed. Try a later step.");
  const changes = await compareTrees(git, now.tree, target.tree);
  const copies = await withIds(git, store, copiesOn(route, before, changes));
  const plan = planUndo({ changes, now: factsNow, before, copies, only });
  const absentNow = changes.filter(({ oldMode }) => oldMode === NO_FILE).map(({ path }) => path);
  const touched = new Set([...plan.writes.map(({ path }) => path), ...plan.deletions]);
  const lookup = createLookup(worktree.path);
  const isAtRisk = (path: RawPath) => touched.has(path) && lookup(path)?.isDirectory() === false;
  return { plan, unheld: [...new Set([...absentNow, ...copies.map(({ path }) => path)])].filter(isAtRisk) };
}

async function writeFiles({ git: own, path: folder, branch }: Worktree, writes: Write[]): Promise<Filled> {
  if (writes.length === 0) return { missing: [], changed: [], untouched: [] };
  const store = storeOf(branch);
  const index = `${store}/git/index-undo`;
  rmSync(index, { force: true });
  const git = storeGit(own, store).at(folder, { GIT_INDEX_FILE: index });
  const input = nulEnded(writes.map(({ mode, id, path }) => `${mode} ${id}\t${path}`));
  await git.text(["update-index", "-z", "--index-info"], { input });
  const concealed = await findConcealed(git);
  const plain = writes.map(({ path }) => path).filter((path) => !concealed.has(path));
  await git.text(["checkout-index", "--force", "-z", "--stdin"], { input: nulEnded(plain) });
  rmSync(index);
  return writeRevealed(
    git,
    writes.filter(({ path }) => concealed.has(path)),
  );
}

/** `tooLarge` are files too large to keep a copy of, which therefore stay as they are. */
export async function carryOut(worktree: Worktree, plan: Plan, tooLarge: RawPath[]): Promise<Restored> {
  const folder = worktree.path;
  const existed = createLookup(folder);
  const deleted = plan.deletions.filter((path) => !tooLarge.includes(path) && existed(path)?.isDirectory() === false);
  removeFiles(folder, deleted);

  const replaceable = new Set(plan.writes.map(({ path }) => path).filter((path) => !tooLarge.includes(path)));
  const obstacles = new Map(plan.writes.map(({ path }) => [path, findObstacles(folder, [path], replaceable)]));
  const writes = plan.writes.filter(({ path }) => obstacles.get(path)?.length === 0);
  const { untouched, missing, changed } = await writeFiles(worktree, writes);

  const lookup = createLookup(folder);
  const permissions = plan.permissions.filter(([path]) => !obstacles.get(path)?.length && lookup(path)?.isFile());
  const differing = permissions.filter(([path, mode]) => ((lookup(path)?.mode ?? 0) & 0o7777) !== mode);
  for (const [path, mode] of differing) chmodSync(onDisk(folder, path), mode);
  const rewritten = writes.map(({ path }) => path).filter((path) => !untouched.includes(path));
  const written = [...new Set([...rewritten, ...differing.map(([path]) => path)])];
  const goneIgnored = plan.ignored.filter((path) => !lookup(path));
  const inTheWay = [...new Set([...[...obstacles.values()].flat(), ...tooLarge])];
  const [missingSecrets, changedSecrets] = [[...new Set(missing)], [...new Set(changed)]];
  return { written, deleted, goneIgnored, inTheWay, missingSecrets, changedSecrets };
}
