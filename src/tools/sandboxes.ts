import * as v from "valibot";
import { destroy } from "../workspace/destroy.ts";
import { listSandboxes } from "../workspace/listing.ts";
import { createScratch, manageCheckpoint } from "../workspace/scratch.ts";
import { CREATION_OPTIONS, described, Flag, NonEmpty, SandboxRef } from "./arguments.ts";
import { defineTool } from "./services.ts";

const list = defineTool({
  name: "sandbox_list",
  description:
    "List live sandboxes with their repositories and unfinished branches, sleeping repositories, and checkpoints.",
  effect: "read",
  input: {},
  run: (_input, services) => listSandboxes(services),
});

const create = defineTool({
  name: "sandbox_create",
  description:
    "Create a scratch Linux sandbox: fresh, from a checkpoint, or as a fork of another's disk. " +
    "To work on a repository, use repository_prepare instead.",
  effect: "add",
  slow: "collect",
  input: {
    checkpoint: v.optional(NonEmpty),
    forkOf: v.optional(described(NonEmpty, "Handle or sandbox id")),
    ...CREATION_OPTIONS,
  },
  run: createScratch,
});

const checkpoint = defineTool({
  name: "sandbox_checkpoint",
  description:
    "Save a sandbox's disk under a name, or delete that checkpoint. Overwriting one needs replace. " +
    "Repository sandboxes are saved automatically.",
  effect: "overwrite",
  slow: "recent",
  input: {
    name: NonEmpty,
    sandbox: v.optional(SandboxRef),
    replace: Flag,
    delete: Flag,
    discardWork: v.optional(described(v.boolean(), "Lets delete remove an automatic one")),
  },
  run: manageCheckpoint,
});

const remove = defineTool({
  name: "sandbox_destroy",
  description:
    "Destroy a sandbox and its disk, with every branch's worktree. Refuses while any work exists only there, " +
    "unless discardWork. Keep a repository's sandbox for the next issue.",
  effect: "overwrite",
  slow: "recent",
  input: { sandbox: SandboxRef, discardWork: Flag },
  run: ({ sandbox, discardWork = false }, services) => destroy(sandbox, discardWork, services),
});

export const sandboxTools = [list, create, checkpoint, remove];
