import { basename, dirname, join } from "node:path";
import { UserError } from "../../errors.ts";
import type { FileOperation } from "../../protocol/files.ts";
import { BODY_CHARS, clip } from "../../report.ts";
import { applyHunks } from "./hunks.ts";
import { createPace, type Pace } from "./pace.ts";
import { type FilePatch, parsePatch } from "./parse-patch.ts";
import { isOnDisk, isSymlink, notFound, realPath, resolvePath, statFile } from "./paths.ts";
import { store } from "./store.ts";
import { contentOf, loadText, type TextFile, withoutBom } from "./text.ts";

/** What the sections so far have made of each path, which later ones see. `undefined` is a deleted file. */
type Plan = Map<string, TextFile | undefined>;

export const applyPatch: FileOperation<"applyPatch"> = async ({ patch }, cwd, beforeChange) => {
  const pace = createPace("Nothing was changed. Send the patch in smaller parts.");
  const plan: Plan = new Map();
  const summary: string[] = [];
  for (const file of await parsePatch(patch, pace)) {
    summary.push(await planFile(plan, file, cwd, pace));
    await pace();
  }
  const changes = [...plan].filter(([path, file]) => file || isOnDisk(path));
  await store(new Map(changes.map(([path, file]) => [path, file && contentOf(file)])), pace, beforeChange);
  return { fields: { files: changes.length }, body: clip(summary.join("\n"), BODY_CHARS, "All were applied") };
};

async function planFile(plan: Plan, { action, path, moveTo, hunks }: FilePatch, cwd: string, pace: Pace) {
  const entry = entryOf(path, cwd);
  if (action === "delete") {
    if (!(plan.has(entry) ? plan.get(entry) : isSymlink(entry) || statFile(entry))) throw notFound(entry);
    plan.set(entry, undefined);
    return `deleted ${path}`;
  }
  if (action === "add") {
    checkFree(plan, entry);
    // Deleting a file and adding it again is how models rewrite one, so its mode stays.
    const like = isSymlink(entry) ? undefined : statFile(entry);
    plan.set(entry, { bom: "", text: await applyHunks("", hunks, path, pace), like });
    return `added ${path}`;
  }

  if (hunks.length === 0 && !moveTo) {
    throw new UserError(
      `The section for ${path} has no lines. Nothing was changed. Add a hunk, or remove the section.`,
    );
  }
  const source = plan.has(entry) ? entry : realPath(entry);
  const file = plan.has(source) ? plan.get(source) : loadText(source);
  if (!file) throw new UserError(`An earlier section moves or deletes ${path}. Nothing was changed. Reorder them.`);
  const patched = await applyHunks(file.text, hunks, path, pace);
  const text = file.bom ? withoutBom(patched) : patched;
  const target = moveTo ? entryOf(moveTo, cwd) : entry;
  if (target === entry) {
    if (text === file.text) return `unchanged ${path}`;
    plan.set(source, { ...file, text });
    return `updated ${path}`;
  }
  if (source !== entry) throw new UserError(`${path} is a symlink. Nothing was changed. Move it with sandbox_exec.`);
  checkFree(plan, target);
  plan.set(entry, undefined).set(target, { ...file, text });
  return `moved ${path} to ${moveTo}`;
}

/** One name for a directory entry, however the patch spells it. A symlink at the end is not followed. */
function entryOf(path: string, cwd: string): string {
  const absolute = resolvePath(path, cwd);
  return join(realPath(dirname(absolute)), basename(absolute));
}

function checkFree(plan: Plan, entry: string): void {
  if (!(plan.has(entry) ? plan.get(entry) : isOnDisk(entry))) return;
  throw new UserError(
    `${entry} already exists. Nothing was changed. Update it, or put "*** Delete File:" for it earlier in the patch.`,
  );
}
