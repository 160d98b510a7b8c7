// Takes a snapshot of a worktree. The store's own index remembers each file's times, so only changed files are read.
import { rmSync, type Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { readHead } from "../git/head.ts";
import { clearOwnLocks } from "../git/locks.ts";
import { createLookup, nulEnded, parentsOf, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import type { Worktree } from "../git/worktree.ts";
import { freeBytes } from "../state.ts";
import { chooseExtras, FILE_BYTES } from "./choose.ts";
import { createLister, type Listing } from "./listing.ts";
import { ensureStore, type Facts, linkPacks, readFacts, saveFacts, storeGit } from "./objects.ts";
import { addWithoutSecrets } from "./secrets.ts";
import { type Snapshot, stampOf, storeOf } from "./store.ts";

const REMEMBERED = 8;
const BETWEEN_PAUSES = 1000;

export interface Taken {
  snapshot: Snapshot;
  /** The stamp of the store's index, which a later snapshot can build on only if it is still this one. */
  index: string;
  /** At most this much was added to the store. */
  bytes: number;
}

export class NoRoom extends Error {}

/** What the next snapshot builds on. */
interface Basis {
  snapshot: Snapshot;
  facts: Facts;
  held: Set<RawPath>;
}

const isFileOrLink = (stats: Stats | undefined): stats is Stats => Boolean(stats?.isFile() || stats?.isSymbolicLink());
/** A sandbox's root may lack the capability to read a file whose mode forbids it. */
const canHold = (stats: Stats) => stats.size <= FILE_BYTES && (stats.mode & 0o400) !== 0;
const changesRules = (path: RawPath) => /(^|\/)\.(gitignore|worktreeinclude)$/.test(path);

export function createSnapshots() {
  const list = createLister();
  const heldIn = new Map<string, { index: string; held: Set<RawPath> }>();

  async function readBasis(git: Git, store: string, previous: Taken | undefined): Promise<Basis | undefined> {
    const facts = previous && readFacts(store, previous.snapshot.facts);
    const known = heldIn.get(store);
    heldIn.delete(store);
    if (!previous || !facts || previous.index !== stampOf(`${store}/git/index`)) {
      rmSync(`${store}/git/index`, { force: true });
      return undefined;
    }
    const held = known?.index === previous.index ? known.held : new Set(await git.records(["ls-files", "-z"]));
    return { snapshot: previous.snapshot, facts, held };
  }

  /** `only` names every file that can have changed, if that is known. It then needs no scan. */
  return async function take(worktree: Worktree, previous: Taken | undefined, only?: RawPath[]): Promise<Taken> {
    const store = storeOf(worktree.branch);
    const git = storeGit(worktree.git, store);
    ensureStore(store);
    await clearOwnLocks({ path: worktree.path, gitDir: `${store}/git` });
    const basis = await readBasis(git, store, previous);
    const held = basis?.held ?? new Set<RawPath>();
    const isKnown = basis && only?.every((path) => held.has(path) && !changesRules(path));

    let plan: Plan;
    if (basis && only && isKnown) plan = { ...basis.facts, head: basis.snapshot.head, check: only, drop: [] };
    else {
      const [listing, touched] = await Promise.all([
        list(worktree.git, worktree.gitDir, `${store}/git`),
        basis ? git.records(["diff-files", "-z", "--name-only"]) : [],
      ]);
      if (!basis) linkPacks(store, [`${worktree.repository.root}/.git`, ...listing.gitDirs]);
      plan = planScan(worktree.path, listing, held, touched);
    }

    const { added, removed, modes, leftOut, bytes } = await examine(
      worktree.path,
      plan,
      held,
      basis?.facts.modes ?? [],
    );
    // The first snapshot finds its tracked files in the linked packs.
    if (basis && bytes > freeBytes() / 2) throw new NoRoom("the disk is nearly full");
    if (removed.length > 0)
      await git.text(["update-index", "-z", "--force-remove", "--stdin"], { input: nulEnded(removed) });
    const update = ["update-index", "-z", "--add", "--remove", "--replace", "--verbose", "--stdin"];
    const add = async (paths: RawPath[]) => (paths.length > 0 ? git.text(update, { input: nulEnded(paths) }) : "");
    const report = await addWithoutSecrets(git, store, added, add);
    const isSame = basis && added.length + removed.length === 0;
    const tree = isSame ? basis.snapshot.tree : await git.text(["write-tree"]);

    for (const path of removed) held.delete(path);
    for (const path of added) held.add(path);
    const index = stampOf(`${store}/git/index`);
    if (heldIn.size >= REMEMBERED) heldIn.clear();
    // If a process deleted a file before its turn, the next snapshot asks git what is held.
    if (!/^remove '/m.test(report)) heldIn.set(store, { index, held });
    const facts = saveFacts(store, { modes, ignored: plan.ignored, leftOut, repositories: plan.repositories });
    return { snapshot: { tree, facts, head: plan.head, branch: readHead(worktree.gitDir).branch }, index, bytes };
  };
}

interface Plan extends Omit<Facts, "modes"> {
  head: string | undefined;
  /** Files that may be new, changed or gone. */
  check: RawPath[];
  /** Files that are held and no longer should be. */
  drop: RawPath[];
}

function planScan(folder: string, listing: Listing, held: Set<RawPath>, touched: RawPath[]): Plan {
  const lookup = createLookup(folder);
  const sized = listing.extras.flatMap((path) => {
    const stats = lookup(path);
    return isFileOrLink(stats) ? { path, size: stats.size } : [];
  });
  const { kept, leftOut } = chooseExtras(sized, () => new Set(listing.tracked.flatMap(parentsOf)));
  const wanted = new Set(listing.tracked.concat(kept));
  const isTouched = new Set(touched);
  const check = [...wanted].filter((path) => isTouched.has(path) || !held.has(path));
  const drop = [...held].filter((path) => !wanted.has(path));
  return { head: listing.head, ignored: listing.ignored, repositories: listing.repositories, leftOut, check, drop };
}

async function examine(folder: string, plan: Plan, held: Set<RawPath>, formerModes: Facts["modes"]) {
  const lookup = createLookup(folder);
  const modes = new Map(formerModes);
  const added: RawPath[] = [];
  const removed = [...plan.drop];
  const leftOut = [...plan.leftOut];
  let bytes = 0;
  for (const path of plan.drop) modes.delete(path);
  for (const [count, path] of plan.check.entries()) {
    if (count % BETWEEN_PAUSES === BETWEEN_PAUSES - 1) await setImmediate();
    const stats = lookup(path);
    modes.delete(path);
    if (isFileOrLink(stats) && canHold(stats)) {
      added.push(path);
      bytes += stats.size;
      const permissions = stats.mode & 0o7777;
      if (stats.isFile() && permissions !== 0o644 && permissions !== 0o755) modes.set(path, permissions);
      continue;
    }
    if (isFileOrLink(stats)) leftOut.push(path);
    if (held.has(path)) removed.push(path);
  }
  return { added, removed, leftOut, bytes, modes: [...modes] };
}
