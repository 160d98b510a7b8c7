// Decides what an undo writes and deletes. The files before a step are those of the next snapshot, with the copies
// that the steps up to it kept laid over them.
import { isEnvFile } from "../git/ignored.ts";
import { isUnderAny, type RawPath } from "../git/paths.ts";
import { NO_FILE, type TreeChange } from "../git/status.ts";
import { isLink } from "./copies.ts";
import type { Facts } from "./objects.ts";
import type { Copy, KeptCopy, Snapshot, Step } from "./store.ts";

export interface Route {
  /** Undefined when no snapshot has been needed since: the files of now serve. */
  snapshot: Snapshot | undefined;
  /** The earliest of each path. */
  copies: Map<RawPath, KeptCopy>;
  /** The steps after the snapshot. */
  later: Step[];
}

/** The earliest copy of each path. */
function firstCopies(steps: Step[]): Map<RawPath, KeptCopy> {
  const kept = steps.flatMap(({ number, copies = [] }) =>
    copies.map((copy, index) => ({ ...copy, step: number, index })),
  );
  return new Map(kept.reverse().map((copy) => [copy.path, copy]));
}

/** `steps` starts with the one to go back before. Undefined if one of those that it needs is lost. */
export function routeBack(steps: Step[]): Route | undefined {
  const count = steps.findIndex(({ snapshot }) => snapshot) + 1 || steps.length;
  const needed = steps.slice(0, count);
  if (needed.some(({ snapshot, copies }) => !snapshot && !copies)) return undefined;
  return { snapshot: needed.at(-1)?.snapshot, copies: firstCopies(needed), later: steps.slice(count) };
}

/** The route's copies, and those that later edits kept of ignored files, which no snapshot has. */
export function copiesOn({ copies, later }: Route, before: Facts, changes: TreeChange[]): KeptCopy[] {
  const [ignored, differing] = [new Set(before.ignored), new Set(changes.map(({ path }) => path))];
  const isUnheld = ({ path }: Copy) =>
    isUnderAny(ignored, path) && !isEnvFile(path) && !differing.has(path) && !copies.has(path);
  return [...copies.values(), ...[...firstCopies(later).values()].filter(isUnheld)];
}

export interface Write {
  path: RawPath;
  /** Git's mode. */
  mode: string;
  id: string;
}

export interface Plan {
  writes: Write[];
  deletions: RawPath[];
  permissions: [RawPath, number][];
  /** What was there then, and cannot be put back. */
  leftOut: RawPath[];
  /** Ignored files and folders that were there then. The disk shows which of them are gone. */
  ignored: RawPath[];
  /** Repositories that have gone since. Their files come back, and their history does not. */
  goneRepositories: RawPath[];
  /** Repositories and files too large to hold that have come since, and stay. */
  staying: RawPath[];
}

interface Inputs {
  /** From the files of now to those of the snapshot. */
  changes: TreeChange[];
  now: Facts;
  before: Facts;
  /** Each with the id of its content, if it has any. */
  copies: (Copy & { id?: string | undefined })[];
  /** Files or folders. Empty is all. */
  only: RawPath[];
}

const gitMode = (mode: number) => (isLink(mode) ? "120000" : mode & 0o100 ? "100755" : "100644");

export function planUndo({ changes, now, before, copies, only }: Inputs): Plan {
  const chosen = new Set(only.flatMap((path) => [path, `${path}/`]));
  const isChosen = (path: RawPath) => only.length === 0 || isUnderAny(chosen, path);
  const copied = new Set(copies.map(({ path }) => path));
  const newRepositories = now.repositories.filter((path) => !before.repositories.includes(path) && isChosen(path));
  // A file that the snapshot lacks may have been there all the same, unheld.
  const unknown = new Set([...before.ignored, ...before.leftOut, ...newRepositories]);
  const plan: Plan = {
    writes: [],
    deletions: [],
    permissions: [],
    leftOut: [],
    ignored: before.ignored.filter(isChosen),
    goneRepositories: before.repositories.filter((path) => !now.repositories.includes(path) && isChosen(path)),
    staying: [...newRepositories, ...now.leftOut.filter((path) => isChosen(path) && !isUnderAny(unknown, path))],
  };

  const [modesNow, modesBefore] = [new Map(now.modes), new Map(before.modes)];
  const differing = new Set(changes.map(({ path }) => path));
  for (const { path, newMode, newId } of changes.filter(({ path }) => isChosen(path) && !copied.has(path))) {
    if (newMode !== NO_FILE) plan.writes.push({ path, mode: newMode, id: newId });
    else if (!isUnderAny(unknown, path)) plan.deletions.push(path);
  }
  for (const path of new Set([...modesNow.keys(), ...modesBefore.keys()])) {
    const [current, former] = [modesNow.get(path), modesBefore.get(path)];
    if (!isChosen(path) || copied.has(path)) continue;
    if (former !== undefined && (differing.has(path) || former !== current)) plan.permissions.push([path, former]);
    if (former === undefined && !differing.has(path))
      plan.permissions.push([path, (current ?? 0) & 0o100 ? 0o755 : 0o644]);
  }

  for (const { path, mode, id, tooLarge } of copies.filter((copy) => isChosen(copy.path))) {
    if (tooLarge) plan.leftOut.push(path);
    else if (mode === undefined || id === undefined) plan.deletions.push(path);
    else {
      plan.writes.push({ path, mode: gitMode(mode), id });
      if (!isLink(mode)) plan.permissions.push([path, mode & 0o7777]);
    }
  }
  const concerns = (name: RawPath) => isChosen(name) || only.some((path) => isUnderAny(new Set([name]), path));
  plan.leftOut.push(...before.leftOut.filter((name) => concerns(name) && !copied.has(name)));
  return plan;
}
