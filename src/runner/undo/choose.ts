// Which files a snapshot holds, when not all of them fit.
import { parentsOf, type RawPath } from "../git/paths.ts";

export const FILE_BYTES = 20_000_000;
/** For all the files that the repository has no copy of. */
const EXTRA_BYTES = 100_000_000;
/** What a small file takes on disk, which also bounds their number. */
const LEAST_BYTES = 4096;

export interface SizedFile {
  path: RawPath;
  size: number;
}

/**
 * Keeps the smallest groups that fit. A group is a folder with no tracked file in it, or else one file, so that a
 * dependency folder which nothing ignores is left out whole and does not crowd out the sources.
 */
export function chooseExtras(files: SizedFile[], trackedFolders: () => Set<RawPath>, budget = EXTRA_BYTES) {
  const costOf = ({ size }: SizedFile) => Math.max(size, LEAST_BYTES);
  const total = (group: SizedFile[]) => group.reduce((sum, file) => sum + costOf(file), 0);
  const small = files.filter(({ size }) => size <= FILE_BYTES);
  const leftOut = files.filter(({ size }) => size > FILE_BYTES).map(({ path }) => path);
  if (total(small) <= budget) return { kept: small.map(({ path }) => path), leftOut };

  const known = trackedFolders();
  let room = budget;
  const kept: RawPath[] = [];

  /** A folder that does not fit still gives up its smaller parts, one level down. */
  function admit(group: SizedFile[], nameOf: (path: RawPath) => RawPath, split: boolean): void {
    const groups = new Map<RawPath, SizedFile[]>();
    for (const file of group) {
      const name = nameOf(file.path);
      if (groups.has(name)) groups.get(name)?.push(file);
      else groups.set(name, [file]);
    }
    const sized = [...groups].map(([name, members]) => ({ name, members, cost: total(members) }));
    for (const { name, members, cost } of sized.sort((a, b) => a.cost - b.cost)) {
      if (cost <= room) {
        room -= cost;
        for (const { path } of members) kept.push(path);
      } else if (split && name.endsWith("/")) {
        admit(members, (path) => parentsOf(path).find((folder) => folder.length > name.length) ?? path, false);
      } else leftOut.push(name);
    }
  }

  admit(small, (path) => parentsOf(path).find((folder) => !known.has(folder)) ?? path, true);
  return { kept, leftOut };
}
