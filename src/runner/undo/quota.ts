// Keeps a store within its quota by forgetting the oldest steps. Call it under the `files` and `snapshot` locks.

import { rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { allRecords } from "../git/records.ts";
import type { Git } from "../git/run.ts";
import { runProgram } from "../program.ts";
import { freeBytes, namesIn } from "../state.ts";
import { storeGit } from "./objects.ts";
import { allStores, type Snapshot, type StepLog, storeOf } from "./store.ts";

const QUOTA_BYTES = 256 * 1024 * 1024;
export const KEPT_STEPS = 500;
/** Stores of branches that no longer have a worktree. */
const KEPT_STORES = 5;

/** The packs are links to the repository's own, and take no room. */
export async function sizeOf(store: string): Promise<number> {
  const { output } = await runProgram("du", ["-sk", "--exclude=pack", store]);
  return 1024 * Number.parseInt(output.toString(), 10) || 0;
}

/** Trimming starts below the quota, since steps go on meanwhile. Undo never takes more than half of what is left. */
export const limitFor = (size: number) => Math.min(0.75 * QUOTA_BYTES, (freeBytes() + size) / 2);

/** Keeps the newest `count` steps. */
export async function keepNewest(
  git: Git,
  store: string,
  log: StepLog,
  count: number,
  latest: Snapshot | undefined,
): Promise<void> {
  const kept = log.read(store).slice(-count);
  if (kept.length > 0) log.rewrite(store, kept);

  const first = kept[0]?.number ?? 0;
  const snapshots = [...kept.flatMap(({ snapshot }) => snapshot ?? []), ...(latest ? [latest] : [])];
  const facts = new Set(snapshots.map((snapshot) => snapshot.facts));
  const unused = [
    ...namesIn(`${store}/copies`).flatMap((name) => (Number.parseInt(name, 10) < first ? `copies/${name}` : [])),
    ...namesIn(`${store}/facts`).flatMap((name) => (facts.has(name) ? [] : `facts/${name}`)),
  ];
  for (const name of unused) rmSync(`${store}/${name}`, { force: true });
  await storeGit(git, store).attempt(["prune", "--expire=now", "--", ...new Set(snapshots.map(({ tree }) => tree))]);
}

export async function trim(git: Git, store: string, log: StepLog, latest: Snapshot | undefined): Promise<void> {
  let count = Math.min(log.read(store).length, KEPT_STEPS);
  for (;;) {
    await keepNewest(git, store, log, count, latest);
    const size = await sizeOf(store);
    // The newest step stays, whatever its size.
    if (count <= 1 || size <= 0.75 * limitFor(size)) return;
    count = Math.floor((count * 2) / 3);
  }
}

export async function removeOldStores(kept = KEPT_STORES): Promise<void> {
  const inUse = new Set(allRecords().flatMap(({ branch, path }) => (path ? storeOf(branch) : [])));
  const timeOf = (store: string) => statSync(store, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const old = allStores().filter((store) => !inUse.has(store));
  for (const store of old.sort((a, b) => timeOf(b) - timeOf(a)).slice(kept))
    await rm(store, { recursive: true, force: true });
}
