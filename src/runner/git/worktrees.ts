// The way from a handle to its worktree, which every call with a handle takes.
import { byDeadline } from "../../deadline.ts";
import { UserError } from "../../errors.ts";
import type { Place } from "../../protocol/messages.ts";
import type { Context } from "../handlers.ts";
import type { Locks } from "../lock.ts";
import { checkUnsealed } from "../seal.ts";
import { markChanged } from "../state.ts";
import { ownerOf } from "./neighbours.ts";
import { allRecords, isReady, markUsed, readRecord } from "./records.ts";
import { isWhole, type Repositories, readRoot } from "./repository.ts";
import { readyWorktree, type Settler } from "./settle.ts";
import type { Worktree } from "./worktree.ts";

interface Parts {
  locks: Locks;
  repositories: Repositories;
  settler: Settler;
  /** Puts git's settings back, which a command may have removed. */
  beforeGit(): void;
}

/** A handle for a default branch that the remote has renamed leads to the new name. */
export function currentName(branch: string): string {
  const record = readRecord(branch);
  return record?.renamedTo && !record.path ? record.renamedTo : branch;
}

export function handleOf({ place }: Context): Place & { branch: string } {
  if (place?.branch !== undefined) return { ...place, branch: place.branch };
  throw new UserError("This call needs a handle. Call repository_prepare.");
}

export type Worktrees = ReturnType<typeof createWorktrees>;

export function createWorktrees({ locks, repositories, settler, beforeGit }: Parts) {
  function ready(url: string, branch: string): Worktree | undefined {
    const root = readRoot();
    return root && isWhole(root) ? readyWorktree(repositories.at(root, url), branch) : undefined;
  }

  async function settle(place: Place, branch: string): Promise<Worktree> {
    beforeGit();
    const { repository } = await repositories.open(place);
    return locks.hold(`files ${branch}`, () => {
      checkUnsealed();
      return settler.settle(repository, branch).finally(markChanged);
    });
  }

  /** Gives the branch a worktree if it has none. That goes on past the deadline, but the call does nothing more. */
  async function open(context: Context): Promise<Worktree> {
    const place = handleOf(context);
    const named = ready(place.url, place.branch);
    const worktree =
      named ??
      (await byDeadline(settle(place, currentName(place.branch)), context.deadline, () => {
        throw new UserError(`The worktree of ${place.branch} is being set up.`, "pending");
      }));
    markUsed(worktree.branch);
    return worktree;
  }

  /** Runs `work` under the `files` lock, unless the branch has lost the worktree or is moving it. */
  function lock<Result>(worktree: Worktree, deadline: number, work: () => Promise<Result>) {
    return locks.holdBy(`files ${worktree.branch}`, deadline, async () => {
      checkUnsealed();
      return isReady(worktree) ? { result: await work() } : undefined;
    });
  }

  return {
    open,
    lock,

    /** Takes no lock, so it reads again if another branch has moved in meanwhile. */
    async read<Result>(context: Context, read: (worktree: Worktree) => Result | Promise<Result>): Promise<Result> {
      for (;;) {
        const worktree = await open(context);
        try {
          const result = await read(worktree);
          if (isReady(worktree)) return result;
        } catch (error) {
          if (isReady(worktree)) throw error;
        }
      }
    },

    async change<Result>(context: Context, work: (worktree: Worktree) => Promise<Result>): Promise<Result> {
      for (;;) {
        const worktree = await open(context);
        const done = await lock(worktree, context.deadline, () => work(worktree));
        if (done) return done.result;
      }
    },

    /** The ready worktree that holds a path, for a call by the sandbox's id. Such a call never reaches the remote. */
    holding(path: string): Worktree | undefined {
      const branch = ownerOf(path);
      return branch === undefined ? undefined : ready("", branch);
    },

    /** Resolves once the changes that are under way are over. */
    async drain(deadline: number): Promise<void> {
      const branches = [OUTSIDE, ...allRecords().flatMap(({ branch, path }) => (path ? branch : []))];
      await Promise.all(branches.map((branch) => locks.holdBy(`files ${branch}`, deadline, () => {})));
    },
  };
}

/** Stands for a branch in the lock of calls that name no worktree. No branch can have this name. */
export const OUTSIDE = "~";
