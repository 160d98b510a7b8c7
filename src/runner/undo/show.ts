import { showDuration } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import { listPaths, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import { compareTrees, NO_FILE } from "../git/status.ts";
import { type Plan, routeBack } from "./plan.ts";
import type { Restored } from "./restore.ts";
import { copyFile, type Snapshot, type Step } from "./store.ts";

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
  const stored = [...after.copies.values()].filter(({ mode }) => mode !== undefined);
  const input = stored.map((copy) => `${copyFile(store, copy.step, copy.index)}\n`).join("");
  const ids = input ? await git.lines(["hash-object", "--no-filters", "--stdin-paths"], { input }) : [];
  const leftAs = new Map(stored.map(({ path }, index) => [path, ids[index]]));
  const own = changes.flatMap(({ path, oldMode, newMode, oldId }) => {
    const isEdited = after.copies.has(path);
    const [was, is] = [oldMode !== NO_FILE, isEdited ? leftAs.has(path) : newMode !== NO_FILE];
    return (!was && !is) || leftAs.get(path) === oldId
      ? []
      : { path, kind: was && is ? "changed" : is ? "added" : "deleted" };
  });
  const ofKind = (verb: string): [string, RawPath[]] => [
    verb,
    own.filter(({ kind }) => kind === verb).map(({ path }) => path),
  ];
  return sentence(["changed", "added", "deleted"].map(ofKind));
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
  if (before.branch && before.branch !== now.branch) {
    return `${start}, off ${before.branch}. \`git symbolic-ref HEAD ${shellWord(`refs/heads/${before.branch}`)} && git reset\` moves it back and keeps these files.`;
  }
  if (before.head === now.head) return undefined;
  const command = before.head ? `git reset ${before.head.slice(0, 12)}` : "git update-ref -d HEAD";
  return `${start}, to ${now.head?.slice(0, 12) ?? "no commit"}. \`${command}\` moves it back and keeps these files.`;
}

export function showRestored(
  plan: Plan,
  { written, deleted, inTheWay, missingSecrets }: Restored,
  before: Snapshot,
  now: Snapshot,
): string[] {
  return [
    written.length > 0 && `Put back: ${listPaths(written)}.`,
    deleted.length > 0 && `Deleted, since they were not there then: ${listPaths(deleted)}.`,
    written.length + deleted.length === 0 && "No file differs from how it was then.",
    plan.leftOut.length > 0 && `Not put back, since undo left them out for their size: ${listPaths(plan.leftOut)}.`,
    inTheWay.length > 0 &&
      `In the way, and left as they are, since undo could not bring them back: ${listPaths(inTheWay)}. Move them, then undo again.`,
    plan.newRepositories.length > 0 &&
      `Left in place, as repositories that have come since: ${listPaths(plan.newRepositories)}.`,
    missingSecrets.length > 0 &&
      `Undo stores no secrets, and these are no longer set, so the files have a mask in their place: ${missingSecrets.join(", ")}.`,
    describeHead(before, now),
  ].flatMap((line) => line || []);
}
