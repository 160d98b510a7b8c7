import type { GitWorktree } from "./layout.ts";
import type { Repository } from "./repository.ts";
import type { Git } from "./run.ts";

/** A branch, and the worktree that it has now. */
export interface Worktree extends GitWorktree {
  branch: string;
  git: Git;
  repository: Repository;
}
