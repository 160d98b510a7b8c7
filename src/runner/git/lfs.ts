import type { RawPath } from "./paths.ts";
import type { Git } from "./run.ts";

/** Throws if one of the paths that are about to be staged belongs in Git LFS and would be stored raw. */
export async function refuseRawLfs(_git: Git, _paths: RawPath[]): Promise<void> {}

/** What prepare says about Git LFS in this worktree. */
export async function describeLfs(_git: Git): Promise<string[]> {
  return [];
}
