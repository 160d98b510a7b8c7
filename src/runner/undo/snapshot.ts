// Takes a snapshot of a worktree. The store's own index remembers each file's times, so only changed files are read.
import { rmSync, type Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { readHead } from "../git/head.ts";
import { clearOwnLocks } from "../git/locks.ts";
import { createLookup, nulEnded, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import type { Worktree } from "../git/worktree.ts";
import { freeBytes } from "../state.ts";
import { decideChanges } from "./changes.ts";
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
  watch: RawPath[];
  /** At most this much was added to the store. */
  bytes: number;
}

/** What the next snapshot builds on. */
interface Basis {
  snapshot: Snapshot;
  facts: Facts;
  held: Set<RawPath>;
  watch: RawPath[];
}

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
    return { snapshot: previous.snapshot, facts, held, watch: previous.watch };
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

    let scope: Scope;
    if (basis && only && isKnown) scope = scopeOfEdits(basis, only);
    else {
      const [listing, changed] = await Promise.all([
        list(worktree.git, worktree.gitDir, `${store}/git`),
        basis ? git.records(["diff-files", "-z", "--name-only"]) : [],
      ]);
      if (!basis) linkPacks(store, [`${worktree.repository.root}/.git`, ...listing.gitDirs]);
      scope = scopeOfScan(listing, basis, changed);
    }

    const now = Date.now();
    const files = await statFiles(worktree.path, scope);
    // The first snapshot finds its tracked files in the linked packs.
    const room = basis ? freeBytes() / 2 : Number.POSITIVE_INFINITY;
    const changes = decideChanges({ ...scope, files, held, modes: basis?.facts.modes ?? [], room, now });
    const { added, removed, modes, watch, bytes } = changes;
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
    const leftOut = [...new Set([...scope.leftOut, ...changes.leftOut])];
    const facts = saveFacts(store, { modes, ignored: scope.ignored, leftOut, repositories: scope.repositories });
    return { snapshot: { tree, facts, head: scope.head, ...readHead(worktree.gitDir) }, index, watch, bytes };
  };
}

/** What a snapshot has to look at, and what it already knows. */
interface Scope extends Omit<Facts, "modes"> {
  head: string | undefined;
  /** Files that may be new, changed or gone. */
  suspects: RawPath[];
  extras: Set<RawPath>;
  touched: Set<RawPath>;
  /** Files that are held and no longer belong. */
  dropped: RawPath[];
}

function scopeOfEdits({ facts, snapshot, watch }: Basis, edited: RawPath[]): Scope {
  return {
    ...facts,
    head: snapshot.head,
    suspects: [...watch, ...edited],
    extras: new Set(),
    touched: new Set(edited),
    dropped: [],
  };
}

function scopeOfScan(listing: Listing, basis: Basis | undefined, changed: RawPath[]): Scope {
  const { head, ignored, repositories, unreadable, tracked } = listing;
  const [held, watch, touched, extras] = [
    basis?.held ?? new Set<RawPath>(),
    new Set(basis?.watch),
    new Set(changed),
    new Set(listing.extras),
  ];
  const suspects = tracked
    .filter((path) => !held.has(path) || touched.has(path) || watch.has(path))
    .concat(listing.extras);
  const isTracked = new Set(tracked);
  const dropped = [...held].filter((path) => !isTracked.has(path) && !extras.has(path));
  return { head, ignored, repositories, leftOut: unreadable, suspects, extras, touched, dropped };
}

async function statFiles(folder: string, { suspects, dropped }: Scope): Promise<Map<RawPath, Stats | undefined>> {
  const lookup = createLookup(folder);
  const files = new Map<RawPath, Stats | undefined>(dropped.map((path) => [path, undefined]));
  for (const path of suspects) {
    if (files.size % BETWEEN_PAUSES === BETWEEN_PAUSES - 1) await setImmediate();
    const stats = lookup(path);
    files.set(path, stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined);
  }
  return files;
}
