import { createHash } from "node:crypto";
import { lstat, open, readdir, readlink } from "node:fs/promises";
import { hasCode } from "../../errors.ts";

/** A large file is judged by its size and its two ends. */
const END_BYTES = 256 * 1024;
/** Most of a worktree's files, and none of its work. */
const SKIPPED = new Set(["node_modules", "vendor", ".venv"]);

/** By path. */
export type Digests = Record<string, string>;

/** For what goes away, or is replaced, while it is read. */
function ifMissing(error: unknown): undefined {
  if (hasCode(error, "ENOENT") || hasCode(error, "ENOTDIR")) return undefined;
  throw error;
}

async function digestOf(path: string): Promise<string> {
  const stats = await lstat(path);
  if (stats.isSymbolicLink()) return `link ${await readlink(path)}`;
  if (!stats.isFile()) return "other";
  const hash = createHash("sha256").update(`${stats.size} ${stats.mode & 0o100} `);
  const bytes = Buffer.allocUnsafe(Math.min(stats.size, END_BYTES));
  const file = await open(path);
  try {
    for (const position of new Set([0, stats.size - bytes.length])) {
      const { bytesRead } = await file.read(bytes, 0, bytes.length, position);
      hash.update(bytes.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
  return hash.digest("base64url").slice(0, 16);
}

export async function digestTree(folder: string, digests: Digests = {}): Promise<Digests> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(ifMissing);
  for (const entry of entries ?? []) {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory() && !SKIPPED.has(entry.name)) await digestTree(path, digests);
    const digest = entry.isFile() || entry.isSymbolicLink() ? await digestOf(path).catch(ifMissing) : undefined;
    if (digest) digests[path] = digest;
  }
  return digests;
}

/** An even sample whose JSON takes about `bytes` at most, which is all of them if they fit. */
export function fitting(digests: Digests, bytes: number): Digests {
  const step = Math.ceil(Buffer.byteLength(JSON.stringify(digests)) / bytes);
  return Object.fromEntries(Object.entries(digests).filter((_, index) => index % step === 0));
}

/** The paths that are missing or have changed. */
export async function differingPaths(digests: Digests): Promise<string[]> {
  const paths: string[] = [];
  for (const [path, digest] of Object.entries(digests)) {
    if ((await digestOf(path).catch(ifMissing)) !== digest) paths.push(path);
  }
  return paths;
}
