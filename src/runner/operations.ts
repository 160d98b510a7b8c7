import { UserError } from "../errors.ts";
import type { Requests } from "../protocol/messages.ts";
import { unsavedWork } from "../workspace/git/unsaved.ts";
import { createAttachment } from "./attachment.ts";
import { commandEnvironment, type Environment } from "./environment.ts";
import { editFile } from "./files/edit.ts";
import { listFiles } from "./files/list.ts";
import { applyPatch } from "./files/patch.ts";
import { resolvePath } from "./files/paths.ts";
import { readFile } from "./files/read.ts";
import { search } from "./files/search.ts";
import { writeFile } from "./files/write.ts";
import { checkBranch, checkWritable, isSwitching } from "./guard.ts";
import type { Context, Handler, Handlers } from "./handlers.ts";
import { createJobs } from "./jobs/jobs.ts";
import { findJob } from "./jobs/store.ts";
import { createLifecycle } from "./lifecycle.ts";
import { createFileLock } from "./lock.ts";
import type { AskServer } from "./relay/listener.ts";
import { runGit } from "./scripts.ts";
import { HOME, markChanged } from "./state.ts";

const cwdOf = ({ place }: Context) => place?.worktree ?? HOME;

export function createOperations(own: Environment, askServer: AskServer): Handlers {
  const env = commandEnvironment(own);
  const lock = createFileLock(HOME);
  const jobs = createJobs(env);
  const attachment = createAttachment(askServer);

  /** Waits out a branch switch, and otherwise takes no lock. */
  const guarded =
    <Request, Reply>(handle: Handler<Request, Reply>): Handler<Request, Reply> =>
    async (request, context) => {
      if (isSwitching(context.place)) await lock(context.deadline, () => checkBranch(context.place));
      else checkBranch(context.place);
      return handle(request, context);
    };

  const reading = <Request, Reply>(read: (request: Request, cwd: string) => Reply | Promise<Reply>) =>
    guarded((request: Request, context) => read(request, cwdOf(context)));

  const changing =
    <Request, Reply>(change: (request: Request, cwd: string) => Reply | Promise<Reply>): Handler<Request, Reply> =>
    (request, context) =>
      lock(context.deadline, async () => {
        checkWritable(context.place);
        const reply = await change(request, cwdOf(context));
        markChanged();
        return reply;
      });

  async function inspect(request: Requests["git"], context: Context, check = checkBranch) {
    if (!context.place) throw new UserError("This sandbox holds no repository. Call repository_prepare.");
    return runGit(
      request,
      context.place,
      { lock, jobs, check, env: { ...env, SANDBOX_RELAY: attachment.ensure() } },
      context,
    );
  }

  return {
    ...createLifecycle({ own, jobs, drain: (deadline) => lock(deadline, () => {}) }),
    attach: attachment.attach,

    readFile: reading(readFile),
    listFiles: reading(listFiles),
    search: reading(search),
    writeFile: changing(writeFile),
    editFile: changing(editFile),
    applyPatch: changing(applyPatch),

    async exec(request, context) {
      const start = async () => {
        if (findJob(request.jobId)) return;
        checkWritable(context.place);
        attachment.ensure();
        await jobs.start(request, resolvePath(request.cwd ?? ".", cwdOf(context)));
        markChanged();
      };
      if (!findJob(request.jobId)) await lock(context.deadline, start);
      return jobs.output(request, context);
    },
    jobOutput: guarded(jobs.output),
    jobControl: guarded((request, context) => jobs.control(request, context).finally(markChanged)),
    listJobs: guarded(jobs.list),

    inspect,
    git: (request, context) => inspect(request, context, checkWritable).finally(markChanged),
    unsavedWork: (worktree, context) => unsavedWork((request) => inspect(request, { ...context, place: { worktree } })),
  };
}
