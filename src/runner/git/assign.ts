// Which worktree a branch gets. Every function here runs under that branch's `files` lock.
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { UserError } from "../../errors.ts";
import { STATE_DIR } from "../../protocol/messages.ts";
import type { Locks } from "../lock.ts";
import { namesIn, replaceFile } from "../state.ts";
import { moveStore } from "../undo/store.ts";
import { canHost, isBranchOver, readIfIdle } from "./finished.ts";
import { readHead } from "./head.ts";
import { freePath, type GitWorktree, gitDirOf, isOwnPath, listWorktrees } from "./layout.ts";
import { clearOwnLocks } from "./locks.ts";
import { allRecords, keyOf, lastUse, leaveNotice, readRecord, releaseWorktree, updateRecord } from "./records.ts";
import { localRef, type Refs, remoteRef } from "./refs.ts";
import { type Repository, VACANT } from "./repository.ts";
import { countChanges, readStatus } from "./status.ts";
import { describeFileWork, type FileWork, readRefWork } from "./unsaved.ts";

const KEPT_FINISHED = 1;
const HANDOVER_MS = 20_000;
const TRASH = `${STATE_DIR}/trash`;

/** Records the worktrees in our places whose record was lost, or that an upgrade made. */
function adoptStrays(root: string): void {
  const records = allRecords();
  for (const { path, gitDir } of listWorktrees(root).filter((worktree) => isOwnPath(root, worktree.path))) {
    const { branch } = readHead(gitDir);
    if (!branch || branch === VACANT || records.some((record) => record.path === path)) continue;
    if (readRecord(branch)?.path) continue;
    updateRecord(branch, { path, due: path === root ? undefined : { copies: true } });
  }
}

export function createAssigner(repository: Repository, refs: Refs, locks: Locks) {
  const { root, git } = repository;

  /**
   * Somebody has checked the branch out by hand. If it is their own new branch, or they are in the middle of something,
   * that worktree goes with it. Otherwise they may only be having a look, and they keep their place.
   */
  async function claimCheckedOut(branch: string): Promise<boolean> {
    const holder = listWorktrees(root).find(({ gitDir }) => readHead(gitDir).branch === branch);
    if (!holder) return false;
    const there = git.at(holder.path);
    const owner = allRecords().find(({ path }) => path === holder.path)?.branch;
    const isKnown = readRecord(branch) || branch === refs.defaultBranch || refs.commits.has(remoteRef(branch));

    async function decide({ path, gitDir }: GitWorktree): Promise<boolean> {
      const head = readHead(gitDir);
      if (head.branch !== branch || (owner && readRecord(owner)?.path !== path)) return false;
      const changes = countChanges(await readStatus(there));
      if (!isKnown || head.operation || (!owner && changes > 0))
        return locks.hold("repository", () => handOver(owner, branch, path));
      const tip = refs.commits.get(localRef(branch));
      if (tip) await there.text(["update-ref", "--no-deref", "HEAD", tip]);
      if (!owner) return false;
      leaveNotice(
        owner,
        `${branch} now has a worktree of its own, so HEAD here is detached at the same commit. No file changed.`,
      );
      if (changes > 0)
        leaveNotice(
          branch,
          `${branch} had been checked out by hand in ${path}. The uncommitted changes there stay with the handle of ${owner}.`,
        );
      return false;
    }

    const claimed = await (owner ? locks.tryHold(`files ${owner}`, () => decide(holder), HANDOVER_MS) : decide(holder));
    if (claimed === undefined)
      throw new UserError(`${branch} is checked out in ${holder.path}, which is busy.`, "pending");
    return claimed;
  }

  function handOver(owner: string | undefined, branch: string, path: string): true {
    if (owner) {
      releaseWorktree(owner);
      moveStore(owner, branch);
      leaveNotice(owner, `${path} was on ${branch}, and has gone to that branch's handle, with its changes and steps.`);
    }
    updateRecord(branch, { path, due: owner ? undefined : { copies: true } });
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
      // Settings of its own, such as more ignore rules, were not meant for another branch.
      const isCustom = existsSync(`${worktree.gitDir}/config.worktree`);
      if (isCustom || !isUnlocked || !(await canHost(there, work, to))) return false;
      await there.attempt(["update-index", "-q", "--refresh"]);
      await locks.hold("repository", () => {
        releaseWorktree(former);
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
        releaseWorktree(branch);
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
      const unused: string[] = [];
      let isPlaced = false;
      for (const former of await branchesThatAreOver()) {
        if (!isPlaced && (await takeOver(former, branch, to))) isPlaced = true;
        else unused.push(former);
      }
      if (!isPlaced) await locks.hold("repository", () => startNew(branch, to));
      for (const former of unused.slice(KEPT_FINISHED)) await remove(former).catch(() => {});
      for (const name of namesIn(TRASH)) rm(`${TRASH}/${name}`, { recursive: true, force: true }).catch(() => {});
    },
  };
}
