// The calls that read and change a sandbox's files. With a handle they work in its worktree, and a change is a step.
import type { FileOperation, FileRequests } from "../protocol/files.ts";
import type { JobRequests } from "../protocol/jobs.ts";
import type { Report } from "../report.ts";
import { isNoSpace } from "./failure.ts";
import { editFile } from "./files/edit.ts";
import { listFiles } from "./files/list.ts";
import { applyPatch } from "./files/patch.ts";
import { resolvePath } from "./files/paths.ts";
import { readFile } from "./files/read.ts";
import { search } from "./files/search.ts";
import { writeFile } from "./files/write.ts";
import { checkCommand, checkFormerPath, checkOwnPaths, stashGuard } from "./git/neighbours.ts";
import type { Worktree } from "./git/worktree.ts";
import { OUTSIDE, type Worktrees } from "./git/worktrees.ts";
import type { Context, Handlers } from "./handlers.ts";
import type { Jobs } from "./jobs/jobs.ts";
import { findJob } from "./jobs/store.ts";
import type { Locks } from "./lock.ts";
import { checkUnsealed } from "./seal.ts";
import { keepEdit } from "./setup/overwritten.ts";
import { markShared } from "./setup/run.ts";
import type { Setup } from "./setup/setup.ts";
import { HOME, markChanged } from "./state.ts";
import { allStores, markStale, touchStale } from "./undo/store.ts";
import type { Undo } from "./undo/undo.ts";

interface Parts {
  locks: Locks;
  jobs: Jobs;
  worktrees: Worktrees;
  undo: Undo;
  setup: Pick<Setup, "wait" | "warnIfDue">;
  /** Puts the server's files back, which the last command may have removed. */
  beforeCommand(): void;
}

/** How long a service or a shell waits for set-up, since its own wait is only for its first output. */
const SETUP_WAIT_SECONDS = 25;

const hasHandle = ({ place }: Context) => place?.branch !== undefined;
const withStep = (report: Report, step: number | undefined) => ({ ...report, fields: { ...report.fields, step } });

export function createChanges(parts: Parts): Handlers<keyof FileRequests | keyof JobRequests> {
  const { locks, jobs, worktrees, undo } = parts;

  /** A call by the sandbox's id starts at the home folder, and belongs to the worktree that its `path` is in, if any. */
  async function change<Result>(
    context: Context,
    path: string,
    work: (cwd: string, worktree?: Worktree) => Promise<Result>,
  ) {
    const marked = (cwd: string, worktree?: Worktree) => work(cwd, worktree).finally(markChanged);
    if (hasHandle(context)) return worktrees.change(context, (worktree) => marked(worktree.path, worktree));
    const holder = worktrees.holding(resolvePath(path, HOME));
    const done = holder && (await worktrees.lock(holder, context.deadline, () => marked(HOME, holder)));
    if (done) return done.result;
    return locks.holdBy(`files ${OUTSIDE}`, context.deadline, () => {
      checkUnsealed();
      return marked(HOME).finally(() => allStores().forEach(touchStale));
    });
  }

  const reading =
    <Name extends "readFile" | "listFiles" | "search">(read: FileOperation<Name>) =>
    (request: FileRequests[Name], context: Context) => {
      if (!hasHandle(context)) return read(request, HOME);
      return worktrees.read(context, (worktree) => {
        checkFormerPath(worktree, [resolvePath(request.path ?? ".", worktree.path)]);
        return read(request, worktree.path);
      });
    };

  /** A patch by the sandbox's id can reach into any worktree. */
  function warnSetups(paths: string[]): void {
    for (const holder of paths.flatMap((path) => worktrees.holding(path) ?? [])) markShared(holder);
  }

  const changing =
    <Name extends "writeFile" | "editFile" | "applyPatch">(tool: string, operation: FileOperation<Name>) =>
    (request: FileRequests[Name], context: Context) =>
      change(context, "path" in request ? request.path : ".", async (cwd, worktree) => {
        if (!worktree) return operation(request, cwd, warnSetups);
        let step: number | undefined;
        let written: string[] = [];
        const attempt = async () =>
          operation(request, cwd, (paths) => {
            checkOwnPaths(worktree, paths);
            step = undo.beginEdit(worktree, tool, paths);
            written = paths;
          });
        const report = await attempt().catch(async (error) => {
          if (!isNoSpace(error)) throw error;
          await undo.makeRoom(worktree);
          return attempt();
        });
        // The edit is made, so a full disk must not fail the call.
        try {
          keepEdit(worktree, written, undo);
        } catch (error) {
          if (!isNoSpace(error)) throw error;
        }
        return withStep(report, step);
      });

  /** Resolves to the handle's worktree, if it started the job there. */
  async function start(request: JobRequests["exec"], context: Context): Promise<Worktree | undefined> {
    const patience = request.service || request.interactive ? SETUP_WAIT_SECONDS : request.waitSeconds;
    if (hasHandle(context)) await parts.setup.wait(context, patience * 1000);
    return change(context, request.cwd ?? ".", async (home, worktree) => {
      if (findJob(request.jobId)) return undefined;
      const cwd = resolvePath(request.cwd ?? ".", home);
      const reachesOut = !worktree || checkCommand(worktree, request.command, cwd);
      jobs.checkStart(cwd);
      parts.beforeCommand();
      const step = worktree && (await undo.begin(worktree, `exec: ${request.command.slice(0, 200)}`, context.deadline));
      await jobs.start(
        { ...request, prelude: worktree && stashGuard(worktree, request.command) },
        { cwd, branch: worktree?.branch, step, reachesOut },
        () => worktree && undo.snapshotSoon(worktree),
      );
      if (reachesOut) allStores().forEach(touchStale);
      // Another runner may have scanned between the step and the start, and seen no process.
      else markStale(worktree.branch);
      return hasHandle(context) ? worktree : undefined;
    });
  }

  return {
    readFile: reading<"readFile">(readFile),
    listFiles: reading<"listFiles">(listFiles),
    search: reading<"search">(search),
    writeFile: changing<"writeFile">("write", writeFile),
    editFile: changing<"editFile">("edit", editFile),
    applyPatch: changing<"applyPatch">("patch", applyPatch),

    async exec(request, context) {
      const worktree = findJob(request.jobId) ? undefined : await start(request, context);
      const report = await jobs.output(request, context);
      // The command has run, so its result must get through whatever state it left the worktree in.
      if (worktree && report.fields.status === "exited") await parts.setup.warnIfDue(worktree).catch(() => {});
      return report;
    },
    jobOutput: jobs.output,
    listJobs: (_request, { place }) => jobs.list(place?.branch),

    /** Input to a shell can do what a command can, so it is a step. */
    async jobControl(request, context) {
      const { branch } = jobs.get(request.jobId);
      const isStep = request.input && branch !== undefined && branch === context.place?.branch;
      const what = `input: ${request.input?.slice(0, 200)}`;
      const step = isStep
        ? await worktrees.change(context, (worktree) => undo.begin(worktree, what, context.deadline))
        : undefined;
      const report = await jobs.control(request, context).finally(markChanged);
      return step ? withStep(report, step) : report;
    },
  };
}
