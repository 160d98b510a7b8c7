// Which files a snapshot holds, when not all of them fit.
import { isDependency } from "../git/ignored.ts";
import { parentsOf, type RawPath } from "../git/paths.ts";

export const FILE_BYTES = 20_000_000;
/** For untracked files and large tracked ones together. */
const BUDGET_BYTES = 100_000_000;
/** What a small file takes on disk, which also bounds their number. */
const LEAST_BYTES = 4096;
/** A folder with more files than this was not written by hand. */
const CROWD = 200;

export interface SizedFile {
  path: RawPath;
  size: number;
}

const costOf = (files: SizedFile[]) => files.reduce((sum, { size }) => sum + Math.max(size, LEAST_BYTES), 0);

/** A dependency folder stays whole or goes whole, and so do the files of a crowded folder. Any other file is alone. */
function unitsOf(files: SizedFile[]): { names: RawPath[]; files: SizedFile[] }[] {
  const folders = new Map<RawPath, SizedFile[]>();
  for (const file of files) {
    const parents = parentsOf(file.path);
    const folder = parents.find(isDependency) ?? parents.at(-1) ?? "";
    if (folders.has(folder)) folders.get(folder)?.push(file);
    else folders.set(folder, [file]);
  }
  return [...folders].flatMap(([folder, members]) => {
    if (isDependency(folder)) return { names: [folder], files: members };
    if (members.length > CROWD) return { names: members.map(({ path }) => path), files: members };
    return members.map((file) => ({ names: [file.path], files: [file] }));
  });
}

/** Keeps the smallest that fit, so that bulk which nothing ignores does not crowd out the sources. Returns the rest. */
export function chooseLeftOut(files: SizedFile[], budget = BUDGET_BYTES): RawPath[] {
  const small = files.filter(({ size }) => size <= FILE_BYTES);
  const tooLarge = files.filter(({ size }) => size > FILE_BYTES).map(({ path }) => path);
  if (costOf(small) <= budget) return tooLarge;
  const units = unitsOf(small).map((unit) => ({ names: unit.names, cost: costOf(unit.files) }));
  let room = budget;
  const unfit = units
    .sort((a, b) => a.cost - b.cost)
    .filter(({ cost }) => {
      room -= cost;
      return room < 0;
    });
  return [...tooLarge, ...unfit.flatMap(({ names }) => names)];
}
