import { mkdtemp, readdir } from "node:fs/promises";
import { join } from "node:path";
import { run, runOrThrow, tryLock, withLock } from "./host.ts";

/** Neither program follows the links that it meets, and both cope with paths too long for `fs.rm`. */
async function remove(path: string): Promise<void> {
  if ((await run("rm", ["-rf", path])).exitCode === 0) return;
  await run("chmod", ["-R", "u+rwX", path]);
  await runOrThrow("rm", ["-rf", path]);
}

/** What is in `root` while nobody shares its lock was left by a crash. */
async function sweep(root: string): Promise<void> {
  if ((await readdir(root)).length === 0) return;
  const held = await tryLock(root, "exclusive", 0);
  if (!held) return;
  const names = await readdir(root).finally(() => held.close());
  await Promise.allSettled(names.map((name) => remove(join(root, name))));
}

/** Lends an empty folder, then deletes it. Sandboxes and checkpoints come and go by one rename out of it or into it. */
export async function withStaging<T>(root: string, work: (folder: string) => Promise<T>): Promise<T> {
  await sweep(root);
  return withLock(root, "shared", async () => {
    const folder = await mkdtemp(join(root, "/"));
    return work(folder).finally(() => remove(folder));
  });
}
