import * as v from "valibot";
import { commitChanges } from "../workspace/git/commit.ts";
import { showDiff } from "../workspace/git/diff.ts";
import { prepare } from "../workspace/prepare.ts";
import { push } from "../workspace/push.ts";
import { CREATION_OPTIONS, described, Flag, HandleRef, NonEmpty, RepositoryRef, Word } from "./arguments.ts";
import { defineTool } from "./services.ts";

const prepareTool = defineTool({
  name: "repository_prepare",
  description:
    "Start here. Find or create the repository's persistent sandbox, fetch, and switch to a branch (one for each " +
    "issue), creating it if need be. Uncommitted work on the branch it leaves is shelved, and comes back with that " +
    "branch. Returns the handle that other tools take as sandbox. Size and network options apply only to a new sandbox.",
  effect: "overwrite",
  openWorld: true,
  slow: "recent",
  input: {
    repository: RepositoryRef,
    branch: v.optional(described(Word, "Default: the current branch")),
    base: v.optional(described(Word, "Where a new branch starts. Default: the default branch")),
    discardChanges: v.optional(described(v.boolean(), "Reset to the remote branch, keeping a rescue ref")),
    stopJobs: v.optional(described(v.boolean(), "Stop jobs that would block the switch")),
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
  async run({ sandbox, ...options }, { workspaces }) {
    const {
      workspace,
      handle: { branch },
    } = await workspaces.openBranch(sandbox);
    return showDiff((request) => workspace.call("inspect", request), { branch, ...options });
  },
});

const commitTool = defineTool({
  name: "repository_commit",
  description: "Commit all changes, or only paths. Hooks run. Concludes a merge once its conflicts are edited away.",
  effect: "add",
  slow: "recent",
  input: { sandbox: HandleRef, message: NonEmpty, paths: v.optional(v.array(NonEmpty)) },
  async run({ sandbox, ...options }, { workspaces }) {
    const {
      workspace,
      handle: { branch },
    } = await workspaces.openBranch(sandbox);
    return commitChanges((request) => workspace.call("git", request), { branch, ...options });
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

export const repositoryTools = [prepareTool, diffTool, commitTool, pushTool];
