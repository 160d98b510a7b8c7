import * as v from "valibot";
import { UserError } from "../errors.ts";
import { prepare } from "../workspace/prepare.ts";
import { push } from "../workspace/push.ts";
import {
  CREATION_OPTIONS,
  described,
  Flag,
  HandleRef,
  NonEmpty,
  RepositoryRef,
  Word,
  wholeNumber,
} from "./arguments.ts";
import { defineTool } from "./services.ts";

const Paths = v.optional(
  v.pipe(v.array(NonEmpty), v.nonEmpty("is empty. Name files or folders, or leave it out for all")),
);
const Message = v.pipe(
  NonEmpty,
  v.check((text) => text.trim() !== "", "is empty. Say what the change does"),
);

const prepareTool = defineTool({
  name: "repository_prepare",
  description:
    "Start here. Find or create the repository's persistent sandbox, fetch, and give a branch (one for each issue, " +
    "created if need be) a worktree of its own. Starts installing its dependencies; commands wait for that. " +
    "Returns the handle that other tools take as sandbox, a briefing, and other branches with unfinished work. " +
    "Size and network options apply only to a new sandbox.",
  effect: "overwrite",
  openWorld: true,
  slow: "recent",
  isIrreversible: ({ discardChanges = false }) => discardChanges,
  input: {
    repository: RepositoryRef,
    branch: v.optional(described(Word, "Default: the default branch")),
    base: v.optional(described(Word, "Where a new branch starts. Default: the default branch")),
    mergeBase: v.optional(described(v.boolean(), "Merge the base into the branch, and show any conflicts")),
    discardChanges: v.optional(described(v.boolean(), "Reset branch to the remote one, or else to its base")),
    stopJobs: v.optional(described(v.boolean(), "Stop the branch's running jobs first")),
    setup: v.optional(described(v.boolean(), "false skips the install; true retries a failed one")),
    ...CREATION_OPTIONS,
  },
  run: (input, services, call) => prepare(input, services, call.progress),
});

const diffTool = defineTool({
  name: "repository_diff",
  description:
    "Show the status and diff, new files included: against HEAD (default), or the whole branch against base.",
  effect: "read",
  slow: "rerun",
  input: { sandbox: HandleRef, against: v.optional(v.picklist(["HEAD", "base"])), path: v.optional(Word) },
  async run({ sandbox, ...request }, { workspaces }) {
    const { workspace } = await workspaces.openBranch(sandbox);
    return workspace.call("diff", request);
  },
});

const undoTool = defineTool({
  name: "repository_undo",
  description:
    "Put the worktree's files, or only paths, back as they were before a step: each command and edit returns its " +
    "step. Commits stay. With no step, list recent steps and what each changed.",
  effect: "overwrite",
  slow: "collect",
  input: { sandbox: HandleRef, step: v.optional(wholeNumber(1)), paths: Paths },
  async run({ sandbox, ...request }, { workspaces }) {
    if (request.paths && request.step === undefined) {
      throw new UserError("paths needs step. Leave both out to list the recent steps, and what each changed.");
    }
    const { workspace } = await workspaces.openBranch(sandbox);
    return workspace.call("undo", request);
  },
});

const commitTool = defineTool({
  name: "repository_commit",
  description: "Commit all changes, or only paths. Hooks run. Concludes a merge once its conflicts are edited away.",
  effect: "add",
  slow: "recent",
  input: { sandbox: HandleRef, message: Message, paths: Paths },
  async run({ sandbox, ...request }, { workspaces }) {
    const { workspace } = await workspaces.openBranch(sandbox);
    return workspace.call("commit", request);
  },
});

const pushTool = defineTool({
  name: "repository_push",
  description:
    "Push the branch's commits; git push in a command has no credential. Refuses the default branch. " +
    "force overwrites only commits that this branch once held, as after a rebase.",
  effect: "overwrite",
  openWorld: true,
  slow: "rerun",
  input: { sandbox: HandleRef, force: Flag },
  run: ({ sandbox, force = false }, services) => push(sandbox, force, services),
});

export const repositoryTools = [prepareTool, diffTool, undoTool, commitTool, pushTool];
