// A step that knows its paths keeps a copy of each, and needs no snapshot.
import { constants, copyFileSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { createLookup, onDisk, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import { heldSecrets } from "../secrets/held.ts";
import { conceal } from "../secrets/stored.ts";
import { FILE_BYTES } from "./choose.ts";
import { type Copy, copyFile, type KeptCopy } from "./store.ts";

export const isLink = (mode: number) => (mode & constants.S_IFMT) === constants.S_IFLNK;

function copyWithoutSecrets(from: Buffer, to: string): void {
  const bytes = heldSecrets().forms.length > 0 && readFileSync(from);
  if (bytes) writeFileSync(to, conceal(bytes) ?? bytes);
  else copyFileSync(from, to, constants.COPYFILE_FICLONE);
}

/** A symlink is kept as a file that holds its target, as git keeps it. */
export function keepCopies(
  store: string,
  step: number,
  folder: string,
  paths: RawPath[],
): { copies: Copy[]; bytes: number } {
  const lookup = createLookup(folder);
  let bytes = 0;
  const copies = paths.map((path, index) => {
    const stats = lookup(path);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return { path };
    if (stats.size > FILE_BYTES || !(stats.mode & 0o400)) return { path, tooLarge: true };
    const [from, to] = [onDisk(folder, path), copyFile(store, step, index)];
    // A step that was cut short may have left a read-only one.
    if (!(stats.mode & 0o200)) rmSync(to, { force: true });
    if (stats.isFile()) copyWithoutSecrets(from, to);
    else writeFileSync(to, readlinkSync(from, "buffer"));
    bytes += stats.size;
    return { path, mode: stats.mode };
  });
  return { copies, bytes };
}

/** Stores the copies as blobs, and gives each that has content its id. `git` is on the store. */
export async function withIds(git: Git, store: string, kept: KeptCopy[]) {
  const stored = kept.filter(({ mode }) => mode !== undefined);
  const input = stored.map(({ step, index }) => `${copyFile(store, step, index)}\n`).join("");
  const ids = input ? await git.lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input }) : [];
  const byPath = new Map(stored.map(({ path }, index) => [path, ids[index]]));
  return kept.map((copy) => ({ ...copy, id: byPath.get(copy.path) }));
}
