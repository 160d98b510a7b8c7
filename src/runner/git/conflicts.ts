import { readFileSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { headOf } from "../../report.ts";
import { createLookup, fromRaw, listPaths, onDisk, type RawPath } from "./paths.ts";
import type { Git } from "./run.ts";
import { literal } from "./status.ts";

const MOST_BYTES = 50_000_000;
const SHOWN_CHARS = 10_000;
const FILE_CHARS = 3000;

/** The text of a file that could hold markers. */
function readText(folder: string, path: RawPath): string | undefined {
  const stats = createLookup(folder)(path);
  if (!stats?.isFile() || stats.size > MOST_BYTES) return undefined;
  const text = readFileSync(onDisk(folder, path), "latin1");
  return text.slice(0, 8000).includes("\0") ? undefined : text;
}

const hasMarkers = (text: string | undefined) => /^(<{7,}|>{7,}) /m.test(text ?? "");

/** Each conflict in a text, from its first marker to its last, with the number of its first line. */
export function findConflicts(text: string): { line: number; text: string }[] {
  const lines = text.split("\n");
  const found: { line: number; text: string }[] = [];
  let start: number | undefined;
  for (const [index, line] of lines.entries()) {
    if (/^<{7,} /.test(line)) start ??= index;
    if (start === undefined || !/^>{7,} /.test(line)) continue;
    found.push({ line: start + 1, text: lines.slice(start, index + 1).join("\n") });
    start = undefined;
  }
  return found;
}

export function showConflicts(folder: string, unmerged: RawPath[]): string {
  let shown = `Conflicts in ${listPaths(unmerged)}.`;
  for (const path of unmerged) {
    if (shown.length > SHOWN_CHARS) return `${shown}\n[More are left out. Read the files for the rest.]`;
    const name = listPaths([path]);
    const conflicts = findConflicts(readText(folder, path) ?? "");
    const whole = fromRaw(conflicts.map(({ line, text }) => `line ${line}:\n${text}`).join("\n"));
    const cut = whole.length > FILE_CHARS ? "\n[Read the file for the rest.]" : "";
    if (conflicts.length === 0)
      shown += `\n${name} has no markers: it is binary or a submodule, or one side deleted it.`;
    else shown += `\n${name}, ${headOf(whole, FILE_CHARS)}${cut}`;
  }
  return shown;
}

/** Git writes no markers for a binary file, or for one that a side deleted, so there only an edit shows a decision. */
async function isUndecided(git: Git, path: RawPath): Promise<boolean> {
  const stats = createLookup(git.cwd)(path);
  if (!stats) return false;
  if (!stats.isFile()) return stats.isDirectory();
  const [stages, id] = await Promise.all([
    git.text(["ls-files", "--unmerged", "--", literal(fromRaw(path))]),
    git.text(["hash-object", "--", fromRaw(path)]),
  ]);
  const hasBothSides = stages.includes(" 2\t") && stages.includes(" 3\t");
  return stages.includes(id) && (!hasBothSides || readText(git.cwd, path) === undefined);
}

/**
 * `git add` hides a conflict from status without resolving it, whether a merge, a squash or a stash brought it. Git
 * still lists such paths, and they count while they differ from HEAD.
 */
export async function refuseConflicts(git: Git, unmerged: RawPath[], changed: RawPath[]): Promise<void> {
  const differing = new Set(changed);
  const resolved = (await git.records(["ls-files", "-z", "--resolve-undo"])).map((one) =>
    one.slice(one.indexOf("\t") + 1),
  );
  const suspects = new Set([...unmerged, ...resolved.filter((path) => differing.has(path))]);
  const marked = [...suspects].filter((path) => hasMarkers(readText(git.cwd, path)));
  if (marked.length > 0) {
    throw new UserError(
      `Conflict markers remain in ${listPaths(marked)}. Edit each file to what it should be, then commit again.`,
    );
  }
  const undecided: RawPath[] = [];
  for (const path of unmerged) if (await isUndecided(git, path)) undecided.push(path);
  if (undecided.length === 0) return;
  throw new UserError(
    `These conflicts have no markers, because the file is binary or a submodule, or one side deleted it: ${listPaths(undecided)}. ` +
      "Edit or delete each file, or keep it as it is with `git add`, then commit again.",
  );
}
