import * as v from "valibot";
import { destroy } from "../repository/destroy.ts";
import { listSandboxes } from "../repository/listing.ts";
import { createScratch, manageCheckpoint } from "../repository/scratch.ts";
import type { Site } from "../repository/site.ts";
import { CREATION_OPTIONS, described, Flag, NonEmpty, SandboxRef } from "./arguments.ts";
import { toolsUsing } from "./tool.ts";

const defineTool = toolsUsing<Site>();

const list = defineTool({
  name: "sandbox_list",
  description: "List live sandboxes, with their age and repository, and checkpoints.",
  effect: "read",
  input: {},
  run: (_input, site) => listSandboxes(site),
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
  run: (input, site, call) => createScratch(site, input, call),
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
  run: (input, site, call) => manageCheckpoint(site, input, call),
});

const remove = defineTool({
  name: "sandbox_destroy",
  description:
    "Destroy a sandbox and its disk. Refuses while its repository has uncommitted, shelved or unpushed work, " +
    "unless discardWork. Keep a repository's sandbox for the next issue.",
  effect: "overwrite",
  slow: "recent",
  input: { sandbox: SandboxRef, discardWork: Flag },
  run: ({ sandbox, discardWork = false }, site, call) => destroy(site, sandbox, discardWork, call),
});

export const sandboxTools = [list, create, checkpoint, remove];
