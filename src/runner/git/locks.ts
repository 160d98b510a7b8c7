// A killed git, or a checkpoint taken while one ran, leaves lock files that nothing else would remove.
import { readdirSync, rmSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, UserError } from "../../errors.ts";
import { isRunnersOwn, listProcesses, nameOf, type Process, startOf } from "../processes.ts";
import { type GitWorktree, listWorktrees } from "./layout.ts";
import { isWithin } from "./paths.ts";

const WAIT_MS = 5000;
/** A file's time and a process's start come from different clocks. */
const SLACK_MS = 500;

const isGit = (it: Process) => nameOf(it).startsWith("git");

function locksIn(folder: string, deep: boolean): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) return deep ? locksIn(path, deep) : [];
      return entry.name.endsWith(".lock") ? path : [];
    });
  } catch (error) {
    if (hasCode(error, "ENOENT")) return [];
    throw error;
  }
}

/** Git does not say who holds a lock. It can only be a git that works in `folders` and is older than the file. */
function removeIfStale(lock: string, folders: string[]): boolean {
  const before = statSync(lock, { throwIfNoEntry: false });
  if (!before) return true;
  const gits = listProcesses().filter((it) => folders.some((folder) => isWithin(it.cwd, folder)) && isGit(it));
  if (gits.some((git) => startOf(git) < before.mtimeMs + SLACK_MS)) return false;
  const now = statSync(lock, { throwIfNoEntry: false });
  if (now && now.mtimeMs !== before.mtimeMs) return false;
  rmSync(lock, { force: true });
  return true;
}

/** The locks on what all worktrees share, such as refs. One whose git may be alive is left alone. */
export function clearSharedLocks(root: string): void {
  const shared = ["config.lock", "packed-refs.lock", "shallow.lock"].map((name) => `${root}/.git/${name}`);
  const folders = listWorktrees(root).map(({ path }) => path);
  for (const lock of [...shared, ...locksIn(`${root}/.git/refs`, true)]) removeIfStale(lock, folders);
}

/** The locks on one worktree's index and HEAD. It waits a little for a git that is alive, and then refuses. */
export async function clearOwnLocks({ path, gitDir }: GitWorktree): Promise<void> {
  const giveUpAt = Date.now() + WAIT_MS;
  for (;;) {
    const own = locksIn(gitDir, false).filter((lock) => /(index[^/]*|HEAD|MERGE_\w+)\.lock$/.test(lock));
    const [held] = own.filter((lock) => !removeIfStale(lock, [path]));
    if (!held) return;
    if (Date.now() > giveUpAt) {
      throw new UserError(
        `Another git command is running in the worktree and holds ${held}. Wait for it or stop its job, then try again.`,
      );
    }
    await sleep(25);
  }
}

/** A git that a killed runner left behind goes on by itself. Its work is not redone until it has had time to end. */
export async function outlastOrphans(worktree: GitWorktree): Promise<void> {
  const isOrphan = (it: Process) => isWithin(it.cwd, worktree.path) && isGit(it) && isRunnersOwn(it);
  for (const giveUpAt = Date.now() + WAIT_MS; listProcesses().some(isOrphan) && Date.now() < giveUpAt; )
    await sleep(25);
  await clearOwnLocks(worktree);
}
