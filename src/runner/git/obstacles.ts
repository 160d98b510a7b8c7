import { createLookup, filesUnder, parentsOf, type RawPath } from "./paths.ts";
import { NO_FILE, SUBMODULE, type TreeChange } from "./status.ts";

/** What is on disk where files are about to be created, apart from the files that are `leaving`. */
export function findObstacles(folder: string, arriving: RawPath[], leaving = new Set<RawPath>()): RawPath[] {
  const lookup = createLookup(folder);
  function obstacleTo(path: RawPath): RawPath | undefined {
    const names = [...parentsOf(path), path].map((name) => name.replace(/\/$/, ""));
    const file = names.find((name) => lookup(name)?.isDirectory() === false);
    if (file) return leaving.has(file) ? undefined : file;
    if (!lookup(path)) return undefined;
    const inner = path.replace(/\/?$/, "/");
    for (const name of filesUnder(folder, inner)) if (!leaving.has(name)) return inner;
    return undefined;
  }
  return [...new Set(arriving.flatMap((path) => obstacleTo(path) ?? []))];
}

/** What git would destroy to make these changes, `safe` files apart. It guards untracked files, but not ignored ones. */
export function inTheWayOf(folder: string, changes: TreeChange[], safe: Iterable<RawPath> = []): RawPath[] {
  const isNewFile = ({ oldMode, newMode }: TreeChange) =>
    [NO_FILE, SUBMODULE].includes(oldMode) && ![NO_FILE, SUBMODULE].includes(newMode);
  const arriving = changes.filter(isNewFile).map(({ path }) => path);
  const leaving = changes.filter(({ newMode }) => newMode === NO_FILE).map(({ path }) => path);
  return findObstacles(folder, arriving, new Set([...leaving, ...safe]));
}
