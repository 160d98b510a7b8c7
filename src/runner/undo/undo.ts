// Numbers the calls that can change a worktree, and takes them back. Call each function under the `files` lock.
import { relative, resolve } from "node:path";
import { byDeadline } from "../../deadline.ts";
import { hasCode, messageOf, UserError } from "../../errors.ts";
import type { GitRequests } from "../../protocol/git.ts";
import { headOf, type Report } from "../../report.ts";
import { isNoSpace } from "../failure.ts";
import { isWithin, listPaths, type RawPath, toRaw } from "../git/paths.ts";
import { leaveNotice } from "../git/records.ts";
import { markUndone } from "../git/undone.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Locks } from "../lock.ts";
import { maskText } from "../secrets/shown.ts";
import { freeBytes, isDiskFull } from "../state.ts";
import { keepCopies } from "./copies.ts";
import { createKeeper } from "./keeper.ts";
import { ensureStore, readFacts, storeGit } from "./objects.ts";
import { routeBack } from "./plan.ts";
import { carryOut, prepareUndo } from "./restore.ts";
import { showRestored, showSteps } from "./show.ts";
import { createStepLog, markStale, type Snapshot, type Step, storeOf } from "./store.ts";

/** Edits come in runs, and one snapshot serves them all. */
const AFTER_EDIT_MS = 200;
/** With less room than this, a command gets what old steps take. */
const LOW_BYTES = 64 * 1024 * 1024;
const WHAT_CHARS = 120;

export type Undo = ReturnType<typeof createUndo>;

export function createUndo(locks: Locks) {
  const log = createStepLog();
  const keeper = createKeeper(locks, log);

  /** `paths` are the files to keep copies of. */
  function record({ branch, path }: Worktree, what: string, snapshot?: Snapshot, paths?: RawPath[]): Step {
    const store = storeOf(branch);
    const number = log.last(store) + 1;
    if (number === 1) ensureStore(store);
    const { copies, bytes = 0 } = paths ? keepCopies(store, number, path, paths) : {};
    const step = {
      number,
      at: Date.now(),
      what: headOf(maskText(what).replace(/\s+/g, " ").trim(), WHAT_CHARS),
      snapshot,
      copies,
    };
    log.append(store, step);
    keeper.grew(branch, bytes);
    return step;
  }

  /** The call goes on without a step, and its result says so. */
  function giveUp(worktree: Worktree, what: string, error: unknown): undefined {
    keeper.forgetLatest(worktree.branch);
    const reason = maskText(messageOf(error)).replace(/\s+/g, " ").slice(0, 300);
    try {
      leaveNotice(worktree.branch, `This call cannot be undone: its files were not saved (${reason}).`);
      record(worktree, what);
    } catch (failure) {
      if (!isNoSpace(failure)) throw failure;
    }
    return undefined;
  }

  function snapshotSoon(worktree: Worktree): void {
    markStale(worktree.branch);
    keeper.renewSoon(worktree);
  }

  async function beginWith(
    worktree: Worktree,
    what: string,
    mustScan: boolean,
    deadline?: number,
  ): Promise<Step | undefined> {
    const late = () => {
      throw new UserError("Undo is still saving the worktree's files, so nothing was done yet.", "pending");
    };
    try {
      if (freeBytes() < LOW_BYTES) await keeper.shed(worktree);
      const current = keeper.current(worktree, mustScan);
      return record(worktree, what, await (deadline ? byDeadline(current, deadline, late) : current));
    } catch (error) {
      if (hasCode(error, "pending")) throw error;
      return giveUp(worktree, what, error);
    }
  }

  async function goBack(worktree: Worktree, number: number, only: RawPath[]) {
    const store = storeOf(worktree.branch);
    const now = await keeper.current(worktree, true);
    const steps = log.read(store);
    const index = steps.findIndex((step) => step.number === number);
    const route = index >= 0 && routeBack(steps.slice(index));
    if (!route) throw noSuchStep(number, steps, index >= 0);
    return locks.hold(`snapshot ${worktree.branch}`, async () => {
      const { plan, unheld } = await prepareUndo(worktree, route, now, only);
      const step = record(worktree, `undo of step ${number}`, now, unheld);
      const tooLarge = (step.copies ?? []).filter((copy) => copy.tooLarge).map(({ path }) => path);
      const restored = await carryOut(worktree, plan, tooLarge).finally(() => snapshotSoon(worktree));
      if (only.length === 0) markUndone(worktree.gitDir, Boolean(now.operation && !(route.snapshot ?? now).operation));
      return { step: step.number, restored, lines: showRestored(plan, restored, route.snapshot ?? now, now) };
    });
  }

  return {
    /** For a file tool that found the disk full. */
    makeRoom: (worktree: Worktree) => keeper.shed(worktree, 1),

    /** For a call that can change any file. Resolves to its step. Call `snapshotSoon` when it has ended. */
    begin: async (worktree: Worktree, what: string, deadline?: number) =>
      (await beginWith(worktree, what, false, deadline))?.number,

    /** The same, for a call that destroys files on purpose: it looks at each, and says which it holds. */
    async beginScan(worktree: Worktree, what: string): Promise<{ step: number; held: Set<RawPath> } | undefined> {
      const step = await beginWith(worktree, what, true);
      if (!step?.snapshot) return undefined;
      const git = storeGit(worktree.git, storeOf(worktree.branch));
      return {
        step: step.number,
        held: new Set(await git.records(["ls-tree", "-r", "-z", "--name-only", step.snapshot.tree])),
      };
    },

    /** For a file tool, just before it changes these absolute paths. With none in the worktree, there is no step. */
    beginEdit(worktree: Worktree, tool: string, absolute: string[]): number | undefined {
      const inside = absolute.filter((path) => isWithin(path, worktree.path));
      const paths = inside
        .map((path) => toRaw(relative(worktree.path, path)))
        .filter((path) => !/(^|\/)\.git(\/|$)/.test(path));
      if (paths.length === 0) return undefined;
      keeper.renewSoon(worktree, AFTER_EDIT_MS);
      try {
        return record(worktree, tool, undefined, paths).number;
      } catch (error) {
        return giveUp(worktree, tool, error);
      }
    },

    /** It needs no lock. Another runner may have scanned while the step was under way, so that scan is not trusted. */
    snapshotSoon,

    firstStepSince: (branch: string, time: number) => log.read(storeOf(branch)).find(({ at }) => at > time)?.number,

    async rollBack(worktree: Worktree, step: number): Promise<void> {
      await goBack(worktree, step, []);
    },

    /** The tool. */
    async run({ step, paths = [] }: GitRequests["undo"], worktree: Worktree): Promise<Report> {
      const store = storeOf(worktree.branch);
      if (step === undefined) {
        const now = await keeper.current(worktree, false);
        const list = () => showSteps(storeGit(worktree.git, store), store, log.read(store), now);
        const lines = await locks.hold(`snapshot ${worktree.branch}`, list);
        const leftOut = readFacts(store, now.facts)?.leftOut ?? [];
        const advice = lines
          ? "Pass step to put the files back as they were before it."
          : "No call has changed this branch's files yet.";
        const body = [
          advice,
          lines,
          leftOut.length > 0 && `Left out for their size, so undo cannot bring them back: ${listPaths(leftOut)}.`,
        ];
        return { fields: { steps: log.read(store).length }, body: body.filter(Boolean).join("\n") };
      }
      const done = await goBack(worktree, step, insideOf(worktree.path, paths)).catch((error) => {
        if (!isDiskFull()) throw error;
        throw new UserError(
          `The sandbox's disk is full. Delete large files with one sandbox_exec, then undo step ${step} again.`,
        );
      });
      const files = done.restored.written.length + done.restored.deleted.length;
      const redo = files > 0 ? [`To take this back, undo step ${done.step}.`] : [];
      return { fields: { status: "undone", step: done.step, files }, body: [...done.lines, ...redo].join("\n") };
    },
  };
}

/** The typed paths as git names them. The worktree itself is everything. */
function insideOf(folder: string, typed: string[]): RawPath[] {
  const absolute = typed.map((path) => resolve(folder, path));
  const outside = absolute.find((path) => !isWithin(path, folder));
  if (outside)
    throw new UserError(`${outside} is outside the worktree, ${folder}. Undo holds only the files in there.`);
  return absolute.includes(folder) ? [] : absolute.map((path) => toRaw(relative(folder, path)));
}

function noSuchStep(number: number, steps: Step[], isLost: boolean): UserError {
  const [first, last] = [steps[0]?.number, steps.at(-1)?.number];
  const range = first ? `This branch has steps ${first} to ${last}.` : "This branch has no steps yet.";
  const missing = first && number < first ? "is no longer kept" : "does not exist";
  const cause = isLost ? "cannot be undone, since the files were not saved then" : missing;
  return new UserError(`Step ${number} ${cause}, so nothing was changed. ${range} Leave step out to list them.`);
}
