import { mkdirSync, writeFileSync } from "node:fs";
import type { Git } from "../git/run.ts";
import type { Excludes } from "./formats.ts";
import { remove } from "./system.ts";

export interface Context {
  /** The first worktree, and git in it. */
  root: string;
  git: Git;
  stateDir: string;
  excludes: Excludes;
  /** Leaves a note for the model. */
  note(text: string): void;
  /** Leaves one for a branch's next result, since the chat that works on it may not be the one that gets the notes. */
  tell(branch: string, text: string): void;
}

/**
 * Git on `folder` with the repository's objects and a new, empty index. It converts no bytes, whatever .gitattributes
 * says, and ignores only what .gitignore files do. Each call ends the use of the one before.
 */
export function rawGit({ root, git, stateDir }: Context, folder: string): Git {
  const gitDir = `${stateDir}/raw.git`;
  remove(gitDir);
  for (const name of ["refs", "info"]) mkdirSync(`${gitDir}/${name}`, { recursive: true });
  writeFileSync(`${gitDir}/HEAD`, "ref: refs/heads/raw\n");
  writeFileSync(`${gitDir}/config`, "[core]\nsymlinks = true\nfileMode = true\nexcludesFile = /dev/null\n");
  writeFileSync(`${gitDir}/info/attributes`, "* -text -filter -ident -working-tree-encoding\n");
  return git.at(folder, { GIT_DIR: gitDir, GIT_WORK_TREE: folder, GIT_OBJECT_DIRECTORY: `${root}/.git/objects` });
}
