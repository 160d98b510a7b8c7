// The files that a worktree has, as its repository and those inside it see them.
import { existsSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { findEnvFiles, listIncluded } from "../git/ignored.ts";
import { gitDirOf } from "../git/layout.ts";
import { fromRaw, type RawPath } from "../git/paths.ts";
import { keyOf } from "../git/records.ts";
import type { Git } from "../git/run.ts";
import { readIndex, refreshStatus, SUBMODULE } from "../git/status.ts";
import { stampOf } from "./store.ts";

const REMEMBERED = 32;

export interface Listing {
  head: string | undefined;
  /** Tracked files whose bytes the repository has. */
  tracked: RawPath[];
  /** The other files to hold: untracked ones, local settings, and those that Git LFS keeps. */
  extras: RawPath[];
  ignored: RawPath[];
  /** Submodules and nested repositories, each with a slash. */
  repositories: RawPath[];
  /** Those of them that git cannot read. */
  unreadable: RawPath[];
  gitDirs: string[];
}

interface Index {
  stamp: string;
  tracked: RawPath[];
  large: RawPath[];
  submodules: RawPath[];
}

export function createLister() {
  const indexes = new Map<string, Index>();

  /** Git works on a copy of the index, which it may refresh without taking a lock that a command could want. */
  async function readTracked(git: Git, real: string, copy: string): Promise<Index> {
    const stamp = stampOf(real);
    const known = indexes.get(copy);
    if (known?.stamp === stamp && existsSync(copy)) return known;
    await (stamp ? cp(real, copy, { preserveTimestamps: true }) : rm(copy, { force: true }));
    const [entries, large] = await Promise.all([readIndex(git), git.records(["ls-files", "-z", ":(attr:filter=lfs)"])]);
    const isLarge = new Set(large);
    const tracked = entries
      .filter(({ mode, path }) => mode !== SUBMODULE && !isLarge.has(path))
      .map(({ path }) => path);
    const submodules = entries.filter(({ mode }) => mode === SUBMODULE).map(({ path }) => `${path}/`);
    const index = { stamp, tracked, large, submodules };
    if (indexes.size >= REMEMBERED) indexes.clear();
    indexes.set(copy, index);
    return index;
  }

  /** `folder` is where the copies of indexes go. */
  async function list(outer: Git, gitDir: string, folder: string): Promise<Listing> {
    const copy = `${folder}/index-${keyOf(gitDir)}`;
    const git = outer.at(outer.cwd, { GIT_INDEX_FILE: copy });
    const { tracked, large, submodules } = await readTracked(git, `${gitDir}/index`, copy);
    const [{ head, untracked, ignored, nested }, included] = await Promise.all([refreshStatus(git), listIncluded(git)]);
    const extras = [...new Set([...untracked, ...findEnvFiles(outer.cwd, ignored), ...included, ...large])];
    let listing: Listing = { head, tracked, extras, ignored, repositories: [], unreadable: [], gitDirs: [gitDir] };

    for (const prefix of new Set([...submodules, ...nested])) {
      const path = `${outer.cwd}/${fromRaw(prefix).slice(0, -1)}`;
      const innerDir = existsSync(`${path}/.git`) && gitDirOf(path);
      if (!innerDir) continue;
      const inner = await list(outer.at(path), innerDir, folder).catch(() => undefined);
      if (!inner) {
        listing.unreadable.push(prefix);
        continue;
      }
      const join = (own: RawPath[], more: RawPath[]) => own.concat(more.map((name) => prefix + name));
      // A submodule's objects are linked into the store as the repository's are. A nested clone's may be anything.
      const isSubmodule = submodules.includes(prefix);
      listing = {
        head,
        tracked: join(listing.tracked, isSubmodule ? inner.tracked : []),
        extras: join(listing.extras, isSubmodule ? inner.extras : inner.extras.concat(inner.tracked)),
        ignored: join(listing.ignored, inner.ignored),
        repositories: join([...listing.repositories, prefix], inner.repositories),
        unreadable: join(listing.unreadable, inner.unreadable),
        gitDirs: isSubmodule ? [...listing.gitDirs, ...inner.gitDirs] : listing.gitDirs,
      };
    }
    return listing;
  }

  return list;
}
