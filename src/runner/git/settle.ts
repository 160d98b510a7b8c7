// Brings a branch to the point where it has a ready worktree, from any state that a crash or a command can leave.
import { existsSync } from "node:fs";
import { messageOf, UserError } from "../../errors.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { jobsIn } from "../jobs/whereabouts.ts";
import type { Locks } from "../lock.ts";
import { namesIn, replaceFile } from "../state.ts";
import type { Undo } from "../undo/undo.ts";
import { createAssigner } from "./assign.ts";
import { copyInto, type Source } from "./copies.ts";
import { recordExposed } from "./exposed.ts";
import { readHead } from "./head.ts";
import { addWorktree, gitDirOf, isOwnPath } from "./layout.ts";
import { clearOwnLocks, outlastOrphans } from "./locks.ts";
import { makeMove } from "./move.ts";
import {
  allRecords,
  type Due,
  lastUse,
  leaveNotice,
  type Move,
  readRecord,
  releaseWorktree,
  updateRecord,
} from "./records.ts";
import { aheadRef, type Base, localRef, pushedRef, readRefs, setRefs, shortName } from "./refs.ts";
import { type Repository, VACANT } from "./repository.ts";
import { commitOf, EMPTY_TREE, gitFailure } from "./run.ts";
import { makeEmptyStart } from "./start.ts";
import { updateSubmodules } from "./submodules.ts";
import type { Worktree } from "./worktree.ts";

const COPY_SOURCES = 3;

interface Parts {
  locks: Locks;
  jobs: Pick<Jobs, "working">;
  undo: Pick<Undo, "beginScan" | "rollBack" | "snapshotSoon">;
}

/** Prepare's permission to make a branch that exists nowhere. */
export interface Start {
  base: Base;
}

/** The worktree, if it can be used as it is. This is all that a warm call does. */
export function readyWorktree(repository: Repository, branch: string): Worktree | undefined {
  const { path, due } = readRecord(branch) ?? {};
  const gitDir = path && !due && gitDirOf(path);
  if (!path || !gitDir || (path === repository.root && isVacant(gitDir))) return undefined;
  return { branch, path, gitDir, git: repository.git.at(path), repository };
}

const isVacant = (gitDir: string) => !existsSync(`${gitDir}/index`) && readHead(gitDir).branch === VACANT;

/** Makes the local branch if there is none, and resolves to its commit. */
async function ensureBranch({ git, remote }: Repository, branch: string, start: Start | undefined) {
  const all = await readRefs(git);
  const refs = await all.of(branch);
  if (refs.tip) return refs.tip;
  if (!refs.remote && !start && !readRecord(branch)) {
    throw new UserError(`There is no branch ${branch} here. Call repository_prepare, which fetches or creates it.`);
  }
  const base = start?.base ?? refs.base;
  const needsStart = all.isRemoteEmpty && branch !== all.defaultBranch;
  const commit = refs.remote ?? base.commit ?? (needsStart ? await makeEmptyStart(git) : undefined);
  if (!commit) return undefined;
  // What a deleted branch of this name had pushed says nothing about this one.
  const history = { [pushedRef(branch)]: refs.remote, [aheadRef(branch)]: undefined };
  const from = refs.remote
    ? `origin/${branch}`
    : base.commit
      ? shortName(base.ref)
      : "an empty commit, since the remote has no commits";
  await setRefs(git, `branch: Created from ${from}`, { [localRef(branch)]: commit, ...history }).catch((error) => {
    throw gitFailure(
      `The branch ${branch} could not be created. Choose another name.`,
      messageOf(error).replace(/^.*\n\n/, ""),
    );
  });
  if (refs.remote) await remote.track(branch);
  else leaveNotice(branch, `Started ${branch} from ${from}.`);
  return commit;
}

export type Settler = ReturnType<typeof createSettler>;

/** Call each function under the branch's `files` lock. */
export function createSettler({ locks, jobs, undo }: Parts) {
  /** Ties the folder to the repository again, or for the first time. */
  async function link(repository: Repository, branch: string, path: string, start: Start | undefined) {
    const { root } = repository;
    const at = (gitDir: string) => ({ branch, path, gitDir, git: repository.git.at(path), repository });
    const linked = gitDirOf(path);
    if (linked && !(path === root && isVacant(linked))) return at(linked);

    const isEmpty = !namesIn(path).some((name) => name !== ".git");
    const gitDir =
      path === root ? `${root}/.git` : await locks.hold("repository", () => addWorktree(root, path, branch));
    // With no move due, the worktree had been ready, and a command has deleted it or its link.
    if (!readRecord(branch)?.due?.move) await mend(at(gitDir), isEmpty, await ensureBranch(repository, branch, start));
    if (isEmpty || path === root) replaceFile(`${gitDir}/HEAD`, `ref: ${localRef(branch)}\n`);
    return at(gitDir);
  }

  async function mend({ branch, gitDir, git }: Worktree, isEmpty: boolean, tip: string | undefined): Promise<void> {
    if (isEmpty) {
      updateRecord(branch, { due: { move: { kind: "checkout", to: tip }, copies: true, submodules: true } });
      leaveNotice(branch, DELETED);
    } else if (!existsSync(`${gitDir}/index`)) await git.text(["read-tree", tip ?? EMPTY_TREE]);
  }

  function sourcesFor({ path: own, repository }: Worktree): Source[] {
    const working = jobs.working();
    const sources = allRecords().flatMap(({ branch, path, due }) => {
      if (!path || path === own || due?.move || !gitDirOf(path)) return [];
      const recency = path === repository.root ? Number.MAX_SAFE_INTEGER : (lastUse(branch) ?? 0);
      return { path, recency, busy: jobsIn(path, working).length > 0 };
    });
    return sources.sort((a, b) => Number(a.busy) - Number(b.busy) || b.recency - a.recency).slice(0, COPY_SOURCES);
  }

  /** A merge cannot be picked up halfway, so one that was cut short is taken back. */
  async function takeBackMerge(worktree: Worktree, { from, step }: Extract<Move, { kind: "merge" }>): Promise<void> {
    const { git, gitDir, branch } = worktree;
    if (readHead(gitDir).operation || (await commitOf(git, "HEAD")) !== from) return;
    const isBack = await undo.rollBack(worktree, step).then(
      () => true,
      () => false,
    );
    await git.text(["read-tree", "--reset", from]);
    const outcome = isBack ? "has been taken back" : "may have changed some files, which repository_diff shows";
    leaveNotice(branch, `A merge of the base was cut short, and ${outcome}. Prepare with mergeBase again.`);
  }

  /** Does what the record says is due, and strikes each part off as it ends. `again` is for what a crash left. */
  async function finish(worktree: Worktree, due: Due, again: boolean): Promise<void> {
    const { branch, git, repository } = worktree;
    const { move, ...rest } = due;
    const tell = (notes: string[]) => notes.length > 0 && leaveNotice(branch, notes.join("\n"));
    if (move) {
      await (again ? outlastOrphans(worktree) : clearOwnLocks(worktree));
      // A process, or a call by the sandbox's id, may have written since.
      if (again && (move.kind === "switch" || move.kind === "discard"))
        await undo.beginScan(worktree, "finishing an interrupted prepare");
      await (move.kind === "merge" ? takeBackMerge(worktree, move) : makeMove(worktree, move, again)).catch(
        explainStuck,
      );
      updateRecord(branch, { due: rest });
    }
    if (rest.ignored?.length) tell(await recordExposed(worktree, rest.ignored));
    if (rest.copies) tell(await copyInto(worktree, sourcesFor(worktree)));
    if (rest.copies || rest.submodules)
      tell(await updateSubmodules(git, repository.remote, { onlyEmpty: !rest.submodules }));
    undo.snapshotSoon(worktree);
    updateRecord(branch, { due: undefined });
  }

  return {
    async settle(repository: Repository, branch: string, start?: Start): Promise<Worktree> {
      const ready = readyWorktree(repository, branch);
      if (ready) return ready;
      const made = readRecord(branch)?.path;
      // A worktree that was added by hand is not made again where it was.
      if (made && !isOwnPath(repository.root, made) && !existsSync(made)) releaseWorktree(branch);
      const before = readRecord(branch);
      if (!before?.path) {
        const assigner = createAssigner(repository, await readRefs(repository.git), locks);
        if (!(await assigner.findExisting(branch)))
          await assigner.provide(branch, await ensureBranch(repository, branch, start));
        const where = `${branch} had no worktree, and now has ${readRecord(branch)?.path}. Use that path, or relative ones.`;
        if (before) leaveNotice(branch, where);
      }
      const worktree = await link(repository, branch, readRecord(branch)?.path ?? repository.root, start);
      await finish(worktree, readRecord(branch)?.due ?? {}, before?.due !== undefined);
      return worktree;
    },

    /** Moves a ready worktree, so that a crash leaves the move for the next call to finish. */
    move(worktree: Worktree, move: Exclude<Move, { kind: "merge" }>, ignored: string[]): Promise<void> {
      const due = { move, ignored, submodules: true };
      updateRecord(worktree.branch, { due });
      return finish(worktree, due, false);
    },

    finish,
  };
}

const DELETED =
  "The worktree had been deleted, so it was checked out again. repository_undo brings back its uncommitted files.";

function explainStuck(error: unknown): never {
  throw new UserError(
    `${messageOf(error)}\n\nThe worktree is not ready, and no work is lost. Each call with this handle tries again. ` +
      "To fix the cause, pass the sandbox's id, from sandbox_list, in place of the handle.",
  );
}
