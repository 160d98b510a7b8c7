// Keeps secrets out of a snapshot's objects, and puts them back into the files that an undo writes.
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { createLookup, fromRaw, nulEnded, onDisk, parentsOf, type RawPath } from "../git/paths.ts";
import { type Git, gitFailure } from "../git/run.ts";
import { heldSecrets } from "../secrets/held.ts";
import { conceal, isOriginal, type Revealed, reveal, TAG } from "../secrets/stored.ts";
import type { Write } from "./plan.ts";

const BETWEEN_PAUSES = 100;

const objectFile = (store: string, id: string) => `${store}/git/objects/${id.slice(0, 2)}/${id.slice(2)}`;

/** Resolves to the file's index entry. That has no file times, so each later snapshot comes here again. */
async function storeConcealed(git: Git, store: string, path: RawPath, mode: number, input: Buffer): Promise<string> {
  const id = createHash("sha1").update(`blob ${input.length}\0`).update(input).digest("hex");
  if (!existsSync(objectFile(store, id))) await git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input });
  return `${mode & 0o100 ? "100755" : "100644"} ${id}\t${path}`;
}

async function addEntries(git: Git, entries: string[]): Promise<void> {
  if (entries.length === 0) return;
  await git.text(["update-index", "-z", "--add", "--replace", "--index-info"], { input: nulEnded(entries) });
}

/** For a file that was written while git read it: a secret that got in is taken out of the store again. */
async function recheck(git: Git, store: string, path: RawPath, mode: number): Promise<void> {
  const id = await git.maybe(["rev-parse", "--verify", "--quiet", `:0:${fromRaw(path)}`]);
  const concealed = id && conceal((await git.attempt(["cat-file", "blob", id])).stdout);
  if (!id || !concealed) return;
  await addEntries(git, [await storeConcealed(git, store, path, mode, concealed)]);
  rmSync(objectFile(store, id), { force: true });
}

/** Adds the files that hold a secret to the store's index, with placeholders, and has `add` add the rest. */
export async function addWithoutSecrets(
  git: Git,
  store: string,
  paths: RawPath[],
  add: (paths: RawPath[]) => Promise<string>,
): Promise<string> {
  if (heldSecrets().forms.length === 0) return add(paths);
  const lookup = createLookup(git.cwd);
  const plain = new Map<RawPath, number | undefined>();
  const entries: string[] = [];
  for (const [count, path] of paths.entries()) {
    if (count % BETWEEN_PAUSES === BETWEEN_PAUSES - 1) await setImmediate();
    const stats = lookup(path);
    const concealed = stats?.isFile() && conceal(readFileSync(onDisk(git.cwd, path)));
    if (stats && concealed) entries.push(await storeConcealed(git, store, path, stats.mode, concealed));
    else plain.set(path, stats?.ctimeMs);
  }
  await addEntries(git, entries);
  const report = await add([...plain.keys()]);
  for (const [path, changedAt] of plain) {
    const stats = lookup(path);
    if (stats?.ctimeMs !== changedAt) await recheck(git, store, path, stats?.mode ?? 0);
  }
  return report;
}

/** The files in `git`'s index that hold a placeholder. */
export async function findConcealed(git: Git): Promise<Set<RawPath>> {
  const search = ["grep", "--cached", "--files-with-matches", "-z", "--text", "--fixed-strings", "-e", TAG];
  const { ok, stdout, stderr } = await git.attempt(search);
  if (!ok && stderr) throw gitFailure("Undo could not read the files that it stored.", stderr);
  return new Set(stdout.toString("latin1").split("\0").slice(0, -1));
}

export interface Filled extends Omit<Revealed, "bytes"> {
  /** Files that were already as they had been, and differ from what is stored only because a secret has changed. */
  untouched: RawPath[];
}

/** Writes the files with their secrets filled in, so that no placeholder is ever in the worktree. */
export async function writeRevealed(git: Git, writes: Write[]): Promise<Filled> {
  const filled: Filled = { missing: [], changed: [], untouched: [] };
  for (const { path, mode, id } of writes) {
    const { ok, stdout: stored, stderr } = await git.attempt(["cat-file", "blob", id]);
    if (!ok) throw gitFailure("Undo could not read a file that it stored.", stderr);
    const { bytes, missing, changed } = reveal(stored);
    const [file, stats] = [onDisk(git.cwd, path), createLookup(git.cwd)(path)];
    const permissions = mode === "100755" ? 0o755 : 0o644;
    const isOutdated = missing.length + changed.length > 0;
    if (isOutdated && stats?.isFile() && isOriginal(readFileSync(file), stored)) {
      if ((stats.mode & 0o100) === (permissions & 0o100)) filled.untouched.push(path);
      else chmodSync(file, permissions);
      continue;
    }
    mkdirSync(onDisk(git.cwd, parentsOf(path).at(-1) ?? ""), { recursive: true });
    if (stats?.isDirectory()) rmSync(file, { recursive: true });
    else if (stats) unlinkSync(file);
    writeFileSync(file, bytes, { mode: permissions, flag: "wx" });
    filled.missing.push(...missing);
    filled.changed.push(...changed);
  }
  return filled;
}
