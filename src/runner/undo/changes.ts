// Decides what a snapshot's index gains and loses.
import type { Stats } from "node:fs";
import { isUnderAny, type RawPath } from "../git/paths.ts";
import { chooseLeftOut } from "./choose.ts";

/** A tracked file of this size counts toward the budget, since the repository's packs may not have it. */
const LARGE_BYTES = 1_000_000;
/** Git compares times in whole seconds, so it can miss a `chmod` that follows this soon. */
const FRESH_MS = 1500;
const MOST_FRESH = 200;

export interface Observed {
  /** Each path that may be new, changed or gone, with its stats if a file or a link is there. */
  files: Map<RawPath, Stats | undefined>;
  /** Those of them that the repository does not track. */
  extras: Set<RawPath>;
  /** Those whose content may differ from what is held. */
  touched: Set<RawPath>;
  held: Set<RawPath>;
  modes: [RawPath, number][];
  /** How many bytes the store may gain. */
  room: number;
  now: number;
}

export interface IndexChanges {
  added: RawPath[];
  removed: RawPath[];
  leftOut: RawPath[];
  modes: [RawPath, number][];
  /** Files to look at next time, though git may see no change in them. */
  watch: RawPath[];
  bytes: number;
}

export function decideChanges({ files, extras, touched, held, room, now, ...former }: Observed): IndexChanges {
  const present = [...files].flatMap(([path, stats]) => (stats ? { path, size: stats.size, stats } : []));
  const isNew = ({ path }: { path: RawPath }) => touched.has(path) || !held.has(path);
  const budgeted = present.filter(({ path, size }) => extras.has(path) || size > LARGE_BYTES);
  // A sandbox's root may lack the capability to read a file whose mode forbids it.
  const unreadable = present.filter(({ stats }) => !(stats.mode & 0o400)).map(({ path }) => path);
  const leftOut = new Set([...chooseLeftOut(budgeted), ...unreadable]);
  const fits = ({ path }: { path: RawPath }) => leftOut.size === 0 || !isUnderAny(leftOut, path);
  for (const name of chooseLeftOut(present.filter(fits).filter(isNew), room)) leftOut.add(name);

  const kept = present.filter(fits);
  const keptPaths = new Set(kept.map(({ path }) => path));
  const modes = new Map(former.modes.filter(([path]) => !files.has(path)));
  for (const { path, stats } of kept) {
    const permissions = stats.mode & 0o7777;
    if (stats.isFile() && permissions !== 0o644 && permissions !== 0o755) modes.set(path, permissions);
  }
  const added = kept.filter(isNew);
  const fresh = kept.filter(({ stats }) => now - stats.ctimeMs < FRESH_MS).slice(0, MOST_FRESH);
  return {
    added: added.map(({ path }) => path),
    removed: [...files.keys()].filter((path) => held.has(path) && !keptPaths.has(path)),
    leftOut: [...leftOut],
    modes: [...modes].sort(([a], [b]) => (a < b ? -1 : 1)),
    watch: [...kept.filter(({ size }) => size > LARGE_BYTES), ...fresh].map(({ path }) => path),
    bytes: added.reduce((sum, { size }) => sum + size, 0),
  };
}
