import { UserError } from "../../errors.ts";
import type { GitRequests, Prepared } from "../../protocol/git.ts";
import { clip } from "../../report.ts";
import type { Context } from "../handlers.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { summarise } from "../jobs/show.ts";
import { jobsIn } from "../jobs/whereabouts.ts";
import type { Locks } from "../lock.ts";
import { checkUnsealed } from "../seal.ts";
import { readBriefing } from "../setup/briefing.ts";
import type { Setup } from "../setup/setup.ts";
import type { Undo } from "../undo/undo.ts";
import { describeStray, requireBranch } from "./branch.ts";
import { showConflicts } from "./conflicts.ts";
import { followDefault } from "./default.ts";
import { describeBase, describeRemote, type Position } from "./describe.ts";
import { describeOperation, readHead } from "./head.ts";
import { distance, isMerged } from "./history.ts";
import { describeLfs } from "./lfs.ts";
import { clearOwnLocks } from "./locks.ts";
import { listUnfinished } from "./overview.ts";
import { isWithin } from "./paths.ts";
import { isReady, markUsed, readRecord, takeNotices, updateRecord } from "./records.ts";
import {
  aheadRef,
  type BranchRefs,
  isWorthKeeping,
  localRef,
  pushedRef,
  readRefs,
  remoteRef,
  resolveBase,
  setRefs,
} from "./refs.ts";
import type { Repositories } from "./repository.ts";
import { type Git, isAncestor } from "./run.ts";
import type { Settler } from "./settle.ts";
import { isEmptyStart } from "./start.ts";
import { countChanges, readStatus } from "./status.ts";
import { advance, discard, mergeBase, type Update } from "./update.ts";
import { findWithdrawn } from "./withdrawn.ts";
import type { Worktree } from "./worktree.ts";
import { currentName, type Worktrees } from "./worktrees.ts";

type Request = GitRequests["prepare"];

interface Parts {
  repositories: Repositories;
  worktrees: Worktrees;
  settler: Settler;
  undo: Undo;
  locks: Locks;
  jobs: Jobs;
  setup: Setup;
}

const refsOf = async ({ repository, branch }: Worktree) => (await readRefs(repository.git)).of(branch);

/** Puts a clean worktree back on its branch. */
async function comeBack(worktree: Worktree, context: Context, parts: Parts): Promise<Update | undefined> {
  const { git, gitDir, branch } = worktree;
  const head = readHead(gitDir);
  if (head.branch === branch || head.operation) return undefined;
  const { tip } = await refsOf(worktree);
  if (!tip || countChanges(await readStatus(git)) > 0) return undefined;
  await parts.setup.interrupt(worktree, context);
  const done = await advance(worktree, tip, `back to ${branch}`, parts);
  return done
    ? { ...done, notes: [`HEAD had been moved by hand, and is back on ${branch}.`, ...done.notes] }
    : undefined;
}

/** Takes in what the remote has gained, if nothing is in the way. A branch with no commits of its own takes its base. */
async function catchUp(worktree: Worktree, context: Context, parts: Parts): Promise<Update | undefined> {
  const { git, gitDir, branch } = worktree;
  const head = readHead(gitDir);
  if (head.branch !== branch || head.operation) return undefined;
  const { tip, remote, base } = await refsOf(worktree);
  const newer = remote ?? base.commit;
  if (!newer || newer === tip) return undefined;
  const isBehind = !tip || (remote ? await isAncestor(git, tip, remote) : await isEmptyStart(git, tip));
  if (!isBehind) return undefined;
  await parts.setup.interrupt(worktree, context);
  const done = await advance(worktree, newer, "fast-forward", parts);
  return done ? { ...done, notes: [`Fast-forwarded to ${remote ? `origin/${branch}` : "the base"}.`] } : undefined;
}

/** Makes the changes that were asked for, or that are due. Those that were asked for are never left waiting on a job. */
async function update(worktree: Worktree, request: Request, context: Context, parts: Parts): Promise<Update[]> {
  const { jobs, locks, worktrees, undo, setup } = parts;
  const { branch, path, gitDir } = worktree;
  const isAsked = request.discardChanges || request.mergeBase;
  // Set-up is in the way of nothing: it is interrupted, and starts again afterwards.
  const inTheWay = () => setup.without(jobsIn(path, jobs.working()), worktree);
  const isFree = () => {
    const atWork = inTheWay();
    if (atWork.length === 0 || !isAsked) return atWork.length === 0;
    throw new UserError(
      `Nothing was changed, because jobs are running in the worktree: ${atWork.map(summarise).join(", ")}. ` +
        "Wait for them with sandbox_job_output, or prepare again with stopJobs: true.",
    );
  };

  async function change(): Promise<Update[]> {
    if (!isFree()) return [];
    const later = request.discardChanges && undo.firstStepSince(branch, context.askedAt);
    if (later) {
      throw new UserError(
        `Nothing was discarded, because the files were changed (step ${later}) after this call was made. ` +
          "Look with repository_diff, and discard again if that is still what you want.",
      );
    }
    if (isAsked) await setup.interrupt(worktree, context);
    await clearOwnLocks(worktree);
    const updates = request.discardChanges
      ? [await discard(worktree, await refsOf(worktree), parts)]
      : [
          request.branch ? await comeBack(worktree, context, parts) : undefined,
          await catchUp(worktree, context, parts),
        ];
    if (request.mergeBase && !readHead(gitDir).operation) {
      requireBranch(readHead(gitDir), branch);
      updates.push(await mergeBase(worktree, await refsOf(worktree), parts));
    }
    return updates.flatMap((one) => one ?? []);
  }

  if (request.stopJobs) {
    const own = inTheWay().filter((job) => job.branch === undefined || isWithin(job.cwd, path));
    await Promise.all(own.map((job) => jobs.stop(job, context)));
  }
  if (!isFree()) return [];
  const locked = () => worktrees.lock(worktree, context.deadline, change);
  const done = await (isAsked
    ? locks.holdBy(`git ${branch}`, context.deadline, locked)
    : locks.tryHold(`git ${branch}`, locked));
  if (!done && isAsked) throw new UserError(`The worktree of ${branch} was moved during the call.`, "pending");
  return done?.result ?? [];
}

async function readPosition(git: Git, refs: BranchRefs): Promise<Position> {
  const [fromRemote, fromBase, merged, withdrawn] = await Promise.all([
    distance(git, refs.tip, refs.remote),
    distance(git, refs.tip, refs.base.commit),
    isMerged(git, refs),
    findWithdrawn(git, refs),
  ]);
  return { refs, fromRemote, fromBase, merged, withdrawn };
}

/** Notes what the remote holds, so that it still counts as saved once the branch there is merged and deleted. */
async function recordPushed(git: Git, { refs, fromRemote, fromBase, withdrawn }: Position): Promise<void> {
  const { branch, remote, pushed, wasAhead, base } = refs;
  if (!remote || fromRemote.behind > 0 || withdrawn) return;
  const isAhead = !wasAhead && fromBase.ahead > fromRemote.ahead && base.ref !== remoteRef(branch);
  await setRefs(git, "seen on the remote", {
    ...(remote !== pushed && { [pushedRef(branch)]: remote }),
    ...(isAhead && { [aheadRef(branch)]: remote }),
  });
}

async function describeWorktree(worktree: Worktree, { jobs, setup }: Parts): Promise<string[]> {
  const { git, gitDir, branch, path } = worktree;
  const [position, status] = await Promise.all([
    refsOf(worktree).then((refs) => readPosition(git, refs)),
    readStatus(git),
  ]);
  await recordPushed(git, position);
  const head = readHead(gitDir);
  const operation = head.operation ?? (status.unmerged.length > 0 ? "conflict" : undefined);
  const changes = countChanges(status);
  const running = setup.without(jobsIn(path, jobs.running()), worktree);
  return [
    ...describeRemote(position, head.branch === branch),
    ...(operation === "merge" ? [] : describeBase(position)),
    ...(await describeLfs(git)),
    describeStray(head, branch, position.refs.tip !== undefined),
    changes > 0 && `Paths with uncommitted changes: ${changes}. repository_diff shows them.`,
    running.length > 0 && `Running here: ${running.map(summarise).join(", ")}`,
    operation && describeOperation(operation),
    status.unmerged.length > 0 && showConflicts(path, status.unmerged),
  ].flatMap((line) => line || []);
}

export async function prepare(request: Request, context: Context, parts: Parts): Promise<Prepared> {
  const { repositories, settler, locks, jobs } = parts;
  if (!context.place) throw new UserError("This sandbox holds no repository. Call repository_prepare.");
  checkUnsealed();
  const { repository, fetched } = await repositories.open(context.place);
  const { git, remote } = repository;
  const failure = fetched ? undefined : await remote.fetch();
  const stale = `The fetch failed, so what follows about the remote may be out of date. Prepare again to retry. Git said:`;
  const notes = failure ? [stale, clip(failure, 2000)] : [];

  const refs = await followDefault(repository, request.defaultBranch, locks);
  const asked = request.branch ?? refs.defaultBranch;
  if (readRecord(asked)?.renamedTo && refs.commits.has(remoteRef(asked))) {
    await locks.hold(`files ${asked}`, () => updateRecord(asked, { renamedTo: undefined }));
  }
  const branch = currentName(asked);
  const base = request.base
    ? await resolveBase(git, refs, currentName(request.base), notes)
    : (await refs.of(branch)).base;

  context.note("Setting up the worktree");
  const worktree = await locks.hold(`files ${branch}`, async () => {
    checkUnsealed();
    if (request.base && base.ref !== localRef(branch)) {
      await remote.configure({
        [`branch.${branch}.sandboxBase`]: (await isWorthKeeping(git, refs, base)) ? base.ref : undefined,
      });
    }
    const settled = await settler.settle(repository, branch, { base });
    markUsed(branch);
    return settled;
  });
  const updates = await update(worktree, request, context, parts);
  const [standing, setup, others] = await Promise.all([
    describeWorktree(worktree, parts),
    parts.setup.start(worktree, request.setup, context),
    listUnfinished(git, jobs.running(), branch),
  ]);
  // A finished branch can lose its worktree to another at any moment.
  if (!isReady(worktree) && updates.length === 0) return prepare(request, context, parts);
  notes.push(...takeNotices(branch), ...updates.flatMap((one) => one.notes), ...standing, ...setup.notes);
  const step = updates.find((one) => one.step !== undefined)?.step;
  const project = readBriefing(worktree.path);
  return { branch, worktree: worktree.path, step, setup: setup.status, notes: notes.join("\n"), project, others };
}
