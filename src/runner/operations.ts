import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { UserError } from "../errors.ts";
import { commandEnvironment, type Environment } from "./environment.ts";
import { editFile } from "./files/edit.ts";
import { listFiles } from "./files/list.ts";
import { applyPatch } from "./files/patch.ts";
import { resolvePath } from "./files/paths.ts";
import { readFile } from "./files/read.ts";
import { search } from "./files/search.ts";
import { writeFile } from "./files/write.ts";
import { runGit } from "./git.ts";
import { checkBranch, checkWritable, isSealed, isSwitching, setSealed } from "./guard.ts";
import { type Caller, createJobs } from "./jobs/jobs.ts";
import { summarise } from "./jobs/show.ts";
import { findJob, jobIds } from "./jobs/store.ts";
import { createFileLock } from "./lock.ts";
import { CLAIM_VARIABLE, type Operation, type Place, type Replies, type Requests } from "./messages.ts";
import type { AskServer } from "./relay/listener.ts";
import { createSetup } from "./setup.ts";
import { MARKER, markChanged, markSaved, readIfThere, replaceFile, unsavedVersion } from "./state.ts";

const HOME = "/root";

export interface Context extends Caller {
  place: Place | undefined;
}

type Handler<Request, Reply> = (request: Request, context: Context) => Reply | Promise<Reply>;
export type Operations = { [Name in Operation]: Handler<Requests[Name], Replies[Name]> };

const cwdOf = ({ place }: Context) => place?.worktree ?? HOME;

export function createOperations(own: Environment, askServer: AskServer): Operations {
  const env = commandEnvironment(own);
  const lock = createFileLock(HOME);
  const jobs = createJobs(env);
  const setup = createSetup(askServer);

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
      { lock, jobs, check, env: { ...env, SANDBOX_RELAY: setup.ensure() } },
      context,
    );
  }

  return {
    ping: () => null,
    identify: () => ({ marker: readIfThere(MARKER)?.slice(0, 8192) ?? null, claim: own[CLAIM_VARIABLE] ?? null }),
    writeMarker(text) {
      replaceFile(MARKER, text);
      markChanged();
      return null;
    },
    attach: setup.attach,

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
        setup.ensure();
        await jobs.start(request, resolvePath(request.cwd ?? ".", cwdOf(context)));
        markChanged();
      };
      if (!findJob(request.jobId)) await lock(context.deadline, start);
      return jobs.output(request, context);
    },
    jobOutput: guarded(jobs.output),
    jobControl: guarded((request, context) => jobs.control(request, context).finally(markChanged)),
    listJobs: guarded(jobs.list),
    lostJobs: jobs.lostTo,

    inspect,
    git: (request, context) => inspect(request, context, checkWritable).finally(markChanged),
    seal: (sealed, context) =>
      lock(context.deadline, () => {
        checkBranch(context.place);
        setSealed(sealed);
        // Its checkpoint is about to go, so it needs a new one if it lives on.
        markChanged();
        return jobs.working().map(summarise);
      }),

    activity({ last }) {
      const busy = jobs.working().length > 0;
      if (busy || (last && jobIds().length > 0)) markChanged();
      return { busy, unsaved: isSealed() ? null : unsavedVersion() };
    },
    sync: () => promisify(execFile)("sync", ["--file-system", HOME]).then(() => null),
    markSaved(version) {
      markSaved(version);
      return null;
    },
  };
}
