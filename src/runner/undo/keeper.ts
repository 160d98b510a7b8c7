// Keeps each branch's newest snapshot up to date while the model thinks, so that a call finds it ready.
import { rmSync } from "node:fs";
import type { RawPath } from "../git/paths.ts";
import { allRecords, isReady } from "../git/records.ts";
import { renewSpare } from "../git/spare.ts";
import type { Worktree } from "../git/worktree.ts";
import { writesIn } from "../jobs/whereabouts.ts";
import type { Locks } from "../lock.ts";
import { readJson, replaceFile } from "../state.ts";
import { KEPT_STEPS, keepNewest, limitFor, removeOldStores, sizeOf, trim } from "./quota.ts";
import { createSnapshots, type Taken } from "./snapshot.ts";
import { type Snapshot, type StepLog, staleSince, storeOf } from "./store.ts";

/** A store is measured when this much may have been added. Each step counts for something, for its trees. */
const MEASURE_BYTES = 8 * 1024 * 1024;
const STEP_BYTES = 200 * 1024;
const STEPS_WHEN_FULL = 3;
/** Lets the reply leave first, and the clock pass the moment at which the last snapshot became stale. */
const AFTER_STEP_MS = 2;

interface Latest extends Taken {
  /** The last step that had begun, and the time, when the scan began. */
  step: number;
  startedAt: number;
  /** What the processes that could write there had written by then. Empty if there were none. */
  writes: string;
}

const latestFile = (store: string) => `${store}/latest.json`;
const readLatest = (store: string) => readJson<Latest>(latestFile(store));

export function createKeeper(locks: Locks, log: StepLog) {
  const take = createSnapshots();
  const timers = new Map<string, NodeJS.Timeout>();
  const unmeasured = new Map<string, number>();

  function grew(branch: string, bytes: number): void {
    unmeasured.set(branch, (unmeasured.get(branch) ?? MEASURE_BYTES) + bytes + STEP_BYTES);
  }

  /** The files that have changed since the snapshot, if the steps tell all. */
  function changedSince({ branch, path }: Worktree, latest: Latest | undefined): RawPath[] | undefined {
    const store = storeOf(branch);
    if (!latest || staleSince(store) >= latest.startedAt) return undefined;
    const later = log.read(store).filter(({ number }) => number > latest.step);
    const areAllEdits =
      later.length === log.last(store) - latest.step && later.every(({ snapshot, copies }) => copies && !snapshot);
    if (!areAllEdits || (latest.writes !== "" && latest.writes !== writesIn(path, branch))) return undefined;
    return later.flatMap(({ copies = [] }) => copies.map((copy) => copy.path));
  }

  async function renew(worktree: Worktree, mustScan: boolean): Promise<Snapshot> {
    const { branch, path, repository } = worktree;
    const store = storeOf(branch);
    const latest = readLatest(store);
    const changed = mustScan ? undefined : changedSince(worktree, latest);
    if (latest && changed?.length === 0) return latest.snapshot;

    const start = { step: log.last(store), startedAt: Date.now(), writes: writesIn(path, branch) };
    // A process can change a file while git reads it.
    const taken = await take(worktree, latest, changed).catch(() => take(worktree, latest));
    grew(branch, taken.bytes);
    if (!latest || taken.snapshot.head !== latest.snapshot.head) {
      await locks.hold("spare", () => renewSpare(repository.root)).catch(() => {});
    }
    replaceFile(latestFile(store), `${JSON.stringify({ ...taken, ...start })}\n`);
    return taken.snapshot;
  }

  /** Gives up old steps for room. The caller holds the branch's own `files` lock, and other branches are not waited for. */
  async function shed({ git, branch: own }: Worktree, ownSteps = STEPS_WHEN_FULL): Promise<void> {
    await removeOldStores(0);
    for (const { branch } of allRecords()) {
      const [store, count] = [storeOf(branch), branch === own ? ownSteps : STEPS_WHEN_FULL];
      if (log.read(store).length <= count) continue;
      const cut = () => keepNewest(git, store, log, count, readLatest(store)?.snapshot);
      if (branch === own) await locks.hold(`snapshot ${branch}`, cut);
      else await locks.tryHold(`files ${branch}`, () => locks.tryHold(`snapshot ${branch}`, cut));
    }
  }

  async function enforceQuota({ branch, git }: Worktree): Promise<void> {
    const store = storeOf(branch);
    if ((unmeasured.get(branch) ?? 0) < MEASURE_BYTES) return;
    unmeasured.set(branch, 0);
    await removeOldStores();
    const size = await sizeOf(store);
    if (size <= limitFor(size) && log.read(store).length <= 1.2 * KEPT_STEPS) return;
    const cut = () => trim(git, store, log, readLatest(store)?.snapshot);
    await locks.hold(`files ${branch}`, () => locks.hold(`snapshot ${branch}`, cut));
  }

  function cancel(branch: string): void {
    clearTimeout(timers.get(branch));
    timers.delete(branch);
  }

  return {
    grew,
    shed,

    /** A snapshot of the files as they are. Call it under the `files` lock. Mostly it is there already. */
    async current(worktree: Worktree, mustScan: boolean): Promise<Snapshot> {
      const latest = readLatest(storeOf(worktree.branch));
      cancel(worktree.branch);
      if (latest && !mustScan && changedSince(worktree, latest)?.length === 0) return latest.snapshot;
      return locks.hold(`snapshot ${worktree.branch}`, () => renew(worktree, mustScan));
    },

    /** A failure here is met again, and told, by the next call that needs the snapshot. */
    renewSoon(worktree: Worktree, afterMs = AFTER_STEP_MS): void {
      const { branch } = worktree;
      const run = async () => {
        timers.delete(branch);
        await locks.hold(`snapshot ${branch}`, async () => isReady(worktree) && renew(worktree, false)).catch(() => {});
        await enforceQuota(worktree).catch(() => {});
      };
      if (afterMs === AFTER_STEP_MS) cancel(branch);
      if (!timers.has(branch)) timers.set(branch, setTimeout(run, afterMs));
    },

    /** For a change that could not be recorded. It needs no room on the disk. */
    forgetLatest: (branch: string) => rmSync(latestFile(storeOf(branch)), { force: true }),
  };
}
