// Keeps secrets out of a snapshot's objects.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { createLookup, fromRaw, nulEnded, onDisk, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import { heldSecrets } from "../secrets/held.ts";
import { conceal, reveal } from "../secrets/stored.ts";

const BETWEEN_PAUSES = 100;

/** Its entry has no file times, so each later snapshot looks at the file again. */
async function addConcealed(git: Git, path: RawPath, mode: number, input: Buffer): Promise<void> {
  const id = await git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input });
  const entry = `${mode & 0o100 ? "100755" : "100644"} ${id}\t${path}`;
  await git.text(["update-index", "-z", "--add", "--replace", "--index-info"], { input: nulEnded([entry]) });
}

/** For a file that was written while git read it: a secret that got in is taken out of the store again. */
async function recheck(git: Git, store: string, path: RawPath, mode: number): Promise<void> {
  const id = await git.maybe(["rev-parse", "--verify", "--quiet", `:0:${fromRaw(path)}`]);
  const concealed = id && conceal((await git.attempt(["cat-file", "blob", id])).stdout);
  if (!id || !concealed) return;
  await addConcealed(git, path, mode, concealed);
  rmSync(`${store}/git/objects/${id.slice(0, 2)}/${id.slice(2)}`, { force: true });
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
  for (const [count, path] of paths.entries()) {
    if (count % BETWEEN_PAUSES === BETWEEN_PAUSES - 1) await setImmediate();
    const stats = lookup(path);
    const concealed = stats?.isFile() && conceal(readFileSync(onDisk(git.cwd, path)));
    if (stats && concealed) await addConcealed(git, path, stats.mode, concealed);
    else plain.set(path, stats?.ctimeMs);
  }
  const report = await add([...plain.keys()]);
  for (const [path, changedAt] of plain) {
    const stats = lookup(path);
    if (stats?.ctimeMs !== changedAt) await recheck(git, store, path, stats?.mode ?? 0);
  }
  return report;
}

/** Fills the secrets into files that were just put back. Returns the names of those that are no longer set. */
export function fillInSecrets(folder: string, paths: RawPath[]): string[] {
  const lookup = createLookup(folder);
  const missing = paths.flatMap((path) => {
    const revealed = lookup(path)?.isFile() ? reveal(readFileSync(onDisk(folder, path))) : undefined;
    if (revealed) writeFileSync(onDisk(folder, path), revealed.bytes);
    return revealed?.missing ?? [];
  });
  return [...new Set(missing)];
}
