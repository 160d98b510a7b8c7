// Decides what an undo writes and deletes. The files before a step are those of the next snapshot, with the copies
// that the steps up to it kept laid over them.
import { isUnderAny, type RawPath } from "../git/paths.ts";
import { NO_FILE, type TreeChange } from "../git/status.ts";
import { isLink } from "./copies.ts";
import type { Facts } from "./objects.ts";
import type { Copy, Snapshot, Step } from "./store.ts";

export interface KeptCopy extends Copy {
  step: number;
  index: number;
}

export interface Route {
  /** Undefined when no snapshot has been needed since: the files of now serve. */
  snapshot: Snapshot | undefined;
  /** The earliest of each path. */
  copies: Map<RawPath, KeptCopy>;
}

/** `steps` starts with the one to go back before. Undefined if one of those that it needs is lost. */
export function routeBack(steps: Step[]): Route | undefined {
  const copies = new Map<RawPath, KeptCopy>();
  for (const { number, snapshot, copies: kept } of steps) {
    if (!snapshot && !kept) return undefined;
    for (const [index, copy] of (kept ?? []).entries()) {
      if (!copies.has(copy.path)) copies.set(copy.path, { ...copy, step: number, index });
    }
    if (snapshot) return { snapshot, copies };
  }
  return { snapshot: undefined, copies };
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
  /** Repositories that have come since, and stay. */
  newRepositories: RawPath[];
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
  const plan: Plan = { writes: [], deletions: [], permissions: [], leftOut: [], newRepositories };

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
