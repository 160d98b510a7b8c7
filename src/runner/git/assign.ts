// Which worktree a branch gets. Every function here runs under that branch's `files` lock.
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { UserError } from "../../errors.ts";
import { STATE_DIR } from "../../protocol/messages.ts";
import type { Locks } from "../lock.ts";
import { namesIn, replaceFile } from "../state.ts";
import { moveStore } from "../undo/store.ts";
import { canHost, isBranchOver, readIfIdle } from "./finished.ts";
import { type Head, readHead } from "./head.ts";
import { freePath, type GitWorktree, gitDirOf, isOwnPath, listWorktrees } from "./layout.ts";
import { clearOwnLocks } from "./locks.ts";
import { allRecords, keyOf, lastUse, leaveNotice, readRecord, updateRecord } from "./records.ts";
import { localRef, type Refs } from "./refs.ts";
import { type Repository, VACANT } from "./repository.ts";
import { describeFileWork, type FileWork, readRefWork } from "./unsaved.ts";

const SPARE_WORKTREES = 1;
const HANDOVER_MS = 20_000;
const TRASH = `${STATE_DIR}/trash`;

/** Records the worktrees that git has and we do not: ones made by hand, or whose record was lost. */
function adoptStrays(root: string): void {
  const records = allRecords();
  for (const { path, gitDir } of listWorktrees(root)) {
    const { branch } = readHead(gitDir);
    if (!branch || branch === VACANT || records.some((record) => record.path === path)) continue;
    if (readRecord(branch)?.path) continue;
    updateRecord(branch, { path, due: path === root ? undefined : { copies: true } });
  }
}

/**
 * Somebody has checked the branch out by hand in another branch's worktree. If it is their own new branch, the
 * worktree goes with it. If other chats know it, they may only be having a look, and they keep their place.
 */
export function goesWithBranch({ operation }: Head, isKnownToOthers: boolean): boolean {
  return operation !== undefined || !isKnownToOthers;
}

export function createAssigner(repository: Repository, refs: Refs, locks: Locks) {
  const { root, git } = repository;

  async function claimCheckedOut(branch: string): Promise<boolean> {
    const holder = listWorktrees(root).find(({ gitDir }) => readHead(gitDir).branch === branch);
    const owner = holder && allRecords().find(({ path }) => path === holder.path)?.branch;
    if (!holder || !owner) return false;
    const isKnown = readRecord(branch) !== undefined || branch === refs.defaultBranch;
    const settle = async () => {
      const head = readHead(holder.gitDir);
      if (head.branch !== branch || readRecord(owner)?.path !== holder.path) return false;
      if (goesWithBranch(head, isKnown)) return locks.hold("repository", () => handOver(owner, branch, holder.path));
      const tip = refs.commits.get(localRef(branch));
      if (tip) await git.at(holder.path).text(["update-ref", "--no-deref", "HEAD", tip]);
      leaveNotice(
        owner,
        `${branch} now has a worktree of its own, so HEAD here is detached at the same commit. No file changed.`,
      );
      return false;
    };
    const claimed = await locks.tryHold(`files ${owner}`, settle, HANDOVER_MS);
    if (claimed === undefined)
      throw new UserError(`${branch} is checked out in ${holder.path}, which is busy.`, "pending");
    return claimed;
  }

  function handOver(owner: string, branch: string, path: string): true {
    updateRecord(owner, { path: undefined, due: undefined });
    moveStore(owner, branch);
    updateRecord(branch, { path });
    return true;
  }

  /** The branches that look done with a worktree of ours, the most recently used first. */
  async function branchesThatAreOver(): Promise<string[]> {
    const others = allRecords().filter(({ path, due }) => path && isOwnPath(root, path) && !due?.move);
    if (others.length === 0) return [];
    const { unpushed } = await readRefWork(git);
    const judge = async (branch: string) => isBranchOver(git, await refs.of(branch), unpushed.get(branch) ?? 0);
    const verdicts = await Promise.all(others.map(({ branch }) => judge(branch)));
    const over = others.filter((_, index) => verdicts[index]).map(({ branch }) => branch);
    return over.sort((a, b) => (lastUse(b) ?? 0) - (lastUse(a) ?? 0));
  }

  /** Calls `use` if the branch's worktree is idle, and keeps every call for that branch out meanwhile. */
  function ifIdle(branch: string, use: (worktree: GitWorktree, work: FileWork) => Promise<boolean>) {
    const look = async () => {
      const { path, due } = readRecord(branch) ?? {};
      const gitDir = path && !due?.move && gitDirOf(path);
      if (!path || !gitDir) return false;
      const work = await readIfIdle(git.at(path), { path, gitDir }, await refs.of(branch));
      return work ? use({ path, gitDir }, work) : false;
    };
    return locks.tryHold(`git ${branch}`, () => locks.tryHold(`files ${branch}`, look));
  }

  function takeOver(former: string, branch: string, to: string | undefined) {
    return ifIdle(former, async (worktree, work) => {
      const there = git.at(worktree.path);
      const isUnlocked = await clearOwnLocks(worktree).then(
        () => true,
        () => false,
      );
      if (!isUnlocked || !(await canHost(there, work, to))) return false;
      await there.attempt(["update-index", "-q", "--refresh"]);
      await locks.hold("repository", () => {
        updateRecord(former, { path: undefined, due: undefined });
        updateRecord(branch, {
          path: worktree.path,
          due: { move: { kind: "switch", from: work.status.head, to }, submodules: true },
        });
        replaceFile(`${worktree.gitDir}/HEAD`, `ref: ${localRef(branch)}\n`);
      });
      leaveNotice(
        branch,
        `It took over the worktree of ${former}, which is finished. Ignored files, such as dependencies, stayed.`,
      );
      return true;
    });
  }

  function remove(branch: string) {
    return ifIdle(branch, async ({ path, gitDir }, work) => {
      if (path === root || describeFileWork(work).length > 0) return false;
      mkdirSync(TRASH, { recursive: true });
      await locks.hold("repository", () => {
        updateRecord(branch, { path: undefined, due: undefined });
        renameSync(path, `${TRASH}/${keyOf(branch)}-${Date.now()}`);
        rmSync(gitDir, { recursive: true, force: true });
      });
      return true;
    });
  }

  function startNew(branch: string, to: string | undefined): void {
    const taken = allRecords().flatMap(({ path }) => path ?? []);
    const isVacant = !taken.includes(root) && readHead(`${root}/.git`).branch === VACANT;
    // Files that lost their repository and their record become the branch's uncommitted changes.
    if (isVacant && namesIn(root).length > 1) updateRecord(branch, { path: root });
    else {
      const due = { move: { kind: "checkout", to }, copies: !isVacant, submodules: true } as const;
      updateRecord(branch, { path: isVacant ? root : freePath(root, taken), due });
    }
  }

  return {
    /** Gives the branch the worktree that it is checked out in, if it may have that. Resolves to whether it did. */
    async findExisting(branch: string): Promise<boolean> {
      await locks.hold("repository", () => adoptStrays(root));
      return readRecord(branch)?.path !== undefined || claimCheckedOut(branch);
    },

    /** Records a finished worktree or a new one as the branch's, with the move that puts the commit `to` there. */
    async provide(branch: string, to: string | undefined): Promise<void> {
      const spare: string[] = [];
      let isPlaced = false;
      for (const former of await branchesThatAreOver()) {
        if (!isPlaced && (await takeOver(former, branch, to))) isPlaced = true;
        else spare.push(former);
      }
      if (!isPlaced) await locks.hold("repository", () => startNew(branch, to));
      for (const former of spare.slice(SPARE_WORKTREES)) await remove(former).catch(() => {});
      for (const name of namesIn(TRASH)) rm(`${TRASH}/${name}`, { recursive: true, force: true }).catch(() => {});
    },
  };
}
