// A move can take away the rule that ignored a file, such as .env. The file must not then slip into a commit.
import { readJson, replaceFile } from "../state.ts";
import { isUnderAny, listPaths, type RawPath } from "./paths.ts";
import { readStatus } from "./status.ts";
import type { Worktree } from "./worktree.ts";

const fileOf = (gitDir: string) => `${gitDir}/sandbox-exposed.json`;

export const readExposed = (gitDir: string) => new Set(readJson<{ paths: RawPath[] }>(fileOf(gitDir))?.paths);

export function describeExposed(paths: RawPath[]): string {
  return `No longer ignored, and left out of commits unless paths names them: ${listPaths(paths)}.`;
}

/** It records the files that exist now, so a new file in such a folder is committed like any other. Resolves to notes. */
export async function recordExposed({ git, gitDir }: Worktree, ignoredBefore: RawPath[]): Promise<string[]> {
  const [before, earlier] = [new Set(ignoredBefore), readExposed(gitDir)];
  const { untracked } = await readStatus(git);
  const exposed = untracked.filter((path) => isUnderAny(before, path));
  if (exposed.length === 0) return [];
  replaceFile(
    fileOf(gitDir),
    `${JSON.stringify({ paths: [...exposed, ...untracked.filter((path) => earlier.has(path))] })}\n`,
  );
  return [describeExposed(exposed)];
}
