import { showDuration } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import { listPaths, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import { compareTrees, NO_FILE } from "../git/status.ts";
import { describeUndone } from "../git/undone.ts";
import { withIds } from "./copies.ts";
import { type Plan, routeBack } from "./plan.ts";
import type { Restored } from "./restore.ts";
import type { Snapshot, Step } from "./store.ts";

const LISTED = 20;

function sentence(parts: [verb: string, paths: RawPath[]][]): string {
  const said = parts.filter(([, paths]) => paths.length > 0).map(([verb, paths]) => `${verb} ${listPaths(paths)}`);
  return said.join("; ") || "no file changed";
}

/** What the first of `steps` did. `git` is on the store. */
async function effectOf(git: Git, store: string, [step, ...later]: Step[], now: Snapshot): Promise<string> {
  const { snapshot, copies } = step ?? {};
  if (!snapshot && !copies) return "cannot be undone, since its files were not saved";
  if (!snapshot) {
    const paths = (wasThere: boolean) =>
      (copies ?? []).filter((one) => Boolean(one.mode || one.tooLarge) === wasThere).map(({ path }) => path);
    return sentence([
      ["changed", paths(true)],
      ["added", paths(false)],
    ]);
  }

  const after = routeBack(later);
  if (!after) return "what it changed is not known";
  const changes = await compareTrees(git, snapshot.tree, (after.snapshot ?? now).tree);
  // Where a later edit kept a copy, that copy is how this step left the file.
  const edited = await withIds(git, store, [...after.copies.values()]);
  const leftAs = new Map(edited.map(({ path, id }) => [path, id]));
  const effects = changes.map(({ path, oldMode, newMode, oldId, newId }) => {
    const was = oldMode === NO_FILE ? undefined : oldId;
    const became = newMode === NO_FILE ? undefined : newId;
    return { path, was, is: leftAs.has(path) ? leftAs.get(path) : became };
  });
  const own = effects.filter(({ path, was, is }) => !leftAs.has(path) || was !== is);
  const pathsOf = (were: boolean, are: boolean) =>
    own.filter(({ was, is }) => Boolean(was) === were && Boolean(is) === are).map(({ path }) => path);
  return sentence([
    ["changed", pathsOf(true, true)],
    ["added", pathsOf(false, true)],
    ["deleted", pathsOf(true, false)],
  ]);
}

export async function showSteps(git: Git, store: string, steps: Step[], now: Snapshot): Promise<string> {
  const lines: string[] = [];
  for (let index = steps.length - 1; index >= Math.max(0, steps.length - LISTED); index--) {
    const { number, at = 0, what } = steps[index] ?? {};
    const effect = await effectOf(git, store, steps.slice(index), now);
    lines.push(`${number}. ${what} (${showDuration(Date.now() - at)} ago): ${effect.slice(0, 600)}`);
  }
  if (steps.length > LISTED) lines.push(`Earlier steps, back to ${steps[0]?.number}, can be undone too.`);
  return lines.join("\n");
}

function describeHead(before: Snapshot, now: Snapshot): string | undefined {
  const start = "Undo changes only files, and HEAD has moved since then";
  if (now.operation && !before.operation) return undefined;
  if (before.branch && before.branch !== now.branch) {
    return `${start}, off ${before.branch}. \`git symbolic-ref HEAD ${shellWord(`refs/heads/${before.branch}`)} && git reset\` moves it back and keeps these files.`;
  }
  if (before.head === now.head) return undefined;
  const command = before.head ? `git reset ${before.head.slice(0, 12)}` : "git update-ref -d HEAD";
  return `${start}, to ${now.head?.slice(0, 12) ?? "no commit"}. \`${command}\` moves it back and keeps these files.`;
}

export function showRestored(plan: Plan, restored: Restored, before: Snapshot, now: Snapshot): string[] {
  const { written, deleted, inTheWay, goneIgnored, missingSecrets, changedSecrets } = restored;
  const staying = plan.staying.filter((path) => !inTheWay.includes(path));
  const lines: [string, RawPath[], string?][] = [
    ["Put back", written],
    ["Deleted, since they were not there then", deleted],
    ["Not put back, since undo left them out for their size", plan.leftOut],
    ["Not put back, since git ignores them", goneIgnored],
    ["Their own .git was not put back, so they are plain folders now", plan.goneRepositories],
    [
      "In the way, and left as they are, since undo could not bring them back",
      inTheWay,
      " Move them, then undo again.",
    ],
    ["Left in place, as repositories or large files that have come since", staying],
  ];
  return [
    written.length + deleted.length === 0 && "No file that undo holds differs from how it was then.",
    ...lines.map(([label, paths, advice = ""]) => paths.length > 0 && `${label}: ${listPaths(paths)}.${advice}`),
    missingSecrets.length > 0 &&
      `Undo stores no secrets, and these are no longer set, so the files have a mask in their place: ${missingSecrets.join(", ")}.`,
    changedSecrets.length > 0 &&
      `Undo stores no secrets, and these have changed since, so the files have the new value: ${changedSecrets.join(", ")}.`,
    describeHead(before, now),
    now.operation && !before.operation && describeUndone(now.operation),
  ].flatMap((line) => line || []);
}
