import * as v from "valibot";
import { described, Flag, NonEmpty, Payload, SandboxRef, Word, wholeNumber } from "./arguments.ts";
import { defineTool } from "./services.ts";

const Glob = v.optional(described(Word, "Like *.ts or src/**/*.{js,ts}"));

const readFile = defineTool({
  name: "sandbox_read_file",
  description:
    "Read a text file, or a range of its lines, up to 26,000 characters. Images are returned as images. " +
    "Relative paths start at the worktree.",
  effect: "read",
  input: {
    sandbox: SandboxRef,
    path: NonEmpty,
    startLine: v.optional(described(wholeNumber(0), "From 1")),
    lineCount: v.optional(wholeNumber(1)),
  },
  async run({ sandbox, startLine, ...request }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    return workspace.call("readFile", { ...request, startLine: startLine || undefined });
  },
});

const writeFile = defineTool({
  name: "sandbox_write_file",
  description: "Create or replace a file, with its folders. To change part of one, use sandbox_edit_file.",
  effect: "overwrite",
  input: {
    sandbox: SandboxRef,
    path: NonEmpty,
    content: described(Payload, "At most 5 MB"),
    encoding: v.optional(v.picklist(["utf8", "base64"])),
    executable: Flag,
  },
  async run({ sandbox, ...request }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    return workspace.call("writeFile", request);
  },
});

const Edit = v.strictObject({ oldText: Payload, newText: Payload, replaceAll: Flag });

const editFile = defineTool({
  name: "sandbox_edit_file",
  description:
    "Replace text in a file. Edits apply in order, all or none. Each oldText must match exactly one place, " +
    "indentation included, unless replaceAll. Returns a short diff.",
  effect: "overwrite",
  input: { sandbox: SandboxRef, path: NonEmpty, edits: v.pipe(v.array(Edit), v.nonEmpty("cannot be empty")) },
  async run({ sandbox, ...request }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    return workspace.call("editFile", request);
  },
});

const applyPatch = defineTool({
  name: "sandbox_apply_patch",
  description:
    "Add, update, move and delete files with one patch, all or none. At most 5 MB. Form:\n*** Begin Patch\n" +
    "*** Update File: a.js\n@@\n context\n-old\n+new\n*** Add File: b.js\n+text\n*** Delete File: c.js\n" +
    '*** End Patch\nTo rename, put "*** Move to: path" after the Update line.',
  effect: "overwrite",
  input: { sandbox: SandboxRef, patch: Payload },
  async run({ sandbox, ...request }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    return workspace.call("applyPatch", request);
  },
});

const listFiles = defineTool({
  name: "sandbox_list_files",
  description: "List the files under a path, at any depth, leaving out those that git ignores.",
  effect: "read",
  input: { sandbox: SandboxRef, path: v.optional(Word), glob: Glob },
  async run({ sandbox, ...request }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    return workspace.call("listFiles", request);
  },
});

const search = defineTool({
  name: "sandbox_search",
  description: "Search files, untracked ones included, for a regular expression (PCRE). Returns path:line:text.",
  effect: "read",
  input: {
    sandbox: SandboxRef,
    pattern: NonEmpty,
    path: v.optional(Word),
    glob: Glob,
    literal: Flag,
    ignoreCase: Flag,
    context: v.optional(described(wholeNumber(0, 50), "Lines around each match, at most 50")),
  },
  async run({ sandbox, ...request }, { workspaces }) {
    const workspace = await workspaces.open(sandbox);
    return workspace.call("search", request);
  },
});

export const fileTools = [readFile, writeFile, editFile, applyPatch, listFiles, search];
