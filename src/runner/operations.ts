import { hasCode, UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import { createAttachment } from "./attachment.ts";
import { createChanges } from "./changes.ts";
import { commandEnvironment, type Environment } from "./environment.ts";
import { explainFailure } from "./failure.ts";
import { commit } from "./git/commit.ts";
import { showDiff } from "./git/diff.ts";
import { createHooks } from "./git/hooks.ts";
import { listUnfinished, listUnsaved } from "./git/overview.ts";
import { prepare } from "./git/prepare.ts";
import { commitToPush, push, pushDefault } from "./git/push.ts";
import { takeNotices } from "./git/records.ts";
import { createRepositories } from "./git/repository.ts";
import { createGit } from "./git/run.ts";
import { createSettler } from "./git/settle.ts";
import { createWorktrees, currentName } from "./git/worktrees.ts";
import type { Context, Handler, Handlers } from "./handlers.ts";
import { createJobs } from "./jobs/jobs.ts";
import { createLifecycle } from "./lifecycle.ts";
import { createLocks } from "./lock.ts";
import { createLoginPath } from "./login.ts";
import type { AskServer } from "./relay/listener.ts";
import { createSetup } from "./setup/setup.ts";
import { PATH_LOADER } from "./setup/tools.ts";
import { HOME, markChanged } from "./state.ts";
import { createUndo } from "./undo/undo.ts";

/** Adds what has happened to the handle's branch since its last call, to the result or the error. */
function withBranchNews<Request>(handle: Handler<Request, Report>): Handler<Request, Report> {
  const take = ({ place }: Context) =>
    place?.branch === undefined ? "" : takeNotices(currentName(place.branch)).join(" ");
  return async (request, context) => {
    try {
      const report = await handle(request, context);
      const notice = take(context);
      return notice ? { ...report, fields: { ...report.fields, notice } } : report;
    } catch (error) {
      const notice = !hasCode(error, "pending") && take(context);
      throw notice ? new UserError(`${explainFailure(error).message}\n\nNotice: ${notice}`) : error;
    }
  };
}

export function createOperations(own: Environment, askServer: AskServer): Handlers {
  const env = commandEnvironment(own);
  const locks = createLocks(HOME);
  const jobs = createJobs({ ...env, BASH_ENV: PATH_LOADER });
  const undo = createUndo(locks);
  const attachment = createAttachment(askServer);
  const loginPath = createLoginPath(env);
  /** Git needs its identity, its way to the relay and its PATH, which a command may have removed or changed. */
  function beforeGit(): void {
    attachment.ensure();
    loginPath.refresh();
  }
  const gitEnv = () => ({ ...env, PATH: loginPath.current(), SANDBOX_RELAY: attachment.relayFile() });
  const repositories = createRepositories({ locks, env: gitEnv, canRelay: attachment.canRelay });
  const settler = createSettler({ locks, jobs, undo });
  const worktrees = createWorktrees({ locks, repositories, settler, beforeGit });
  const setup = createSetup({ jobs, undo, worktrees, beforeCommand: beforeGit });
  const hooks = createHooks({ locks, jobs, worktrees, setup });
  const changes = createChanges({ locks, jobs, worktrees, undo, setup, beforeCommand: beforeGit });

  const withGit =
    <Request, Reply>(handle: Handler<Request, Reply>): Handler<Request, Reply> =>
    (request, context) => {
      beforeGit();
      return handle(request, context);
    };
  const gitAt = async (root: string) => createGit(await repositories.upgrade(root), gitEnv());
  const pushing = { hooks, worktrees, undo, locks };

  return {
    ...createLifecycle({ own, jobs, drain: worktrees.drain }),
    attach: attachment.attach,

    readFile: withBranchNews(changes.readFile),
    listFiles: withBranchNews(changes.listFiles),
    search: withBranchNews(changes.search),
    writeFile: withBranchNews(changes.writeFile),
    editFile: withBranchNews(changes.editFile),
    applyPatch: withBranchNews(changes.applyPatch),
    exec: withBranchNews(changes.exec),
    jobOutput: changes.jobOutput,
    jobControl: changes.jobControl,
    listJobs: changes.listJobs,

    prepare: withGit((request, context) =>
      prepare(request, context, { repositories, worktrees, settler, undo, locks, jobs, setup }).finally(markChanged),
    ),
    diff: withBranchNews((request, context) => worktrees.read(context, (worktree) => showDiff(request, worktree))),
    commit: withGit(withBranchNews((request, context) => commit(request, context, { hooks, worktrees, undo }))),
    commitToPush: (request, context) => commitToPush(request, context, pushing),
    push: withGit(withBranchNews((request, context) => push(request, context, pushing))),
    pushDefault: withGit((request, context) => pushDefault(request, context, pushing)),
    undo: withBranchNews((request, context) =>
      worktrees.change(context, (worktree) => undo.run(request, worktree).finally(markChanged)),
    ),
    unfinishedWork: async (root) => listUnfinished(await gitAt(root), jobs.running()),
    unsavedWork: async (root) => listUnsaved(await gitAt(root)),
  };
}
