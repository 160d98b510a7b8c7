// The one test of what exists only in the sandbox. It serves prepare's list, removal, destroy and sleep.

import { dirname } from "node:path";
import { runProgram } from "../program.ts";
import { untouchedCopies } from "./copies.ts";
import { type Operation, readHead } from "./head.ts";
import { isPlaceholder, isRegenerated } from "./ignored.ts";
import { type GitWorktree, gitDirOf } from "./layout.ts";
import { createLookup, fromRaw, listPaths, parentsOf, type RawPath } from "./paths.ts";
import type { Git } from "./run.ts";
import { countChanges, type IndexEntry, readIndex, readStatus, type Status, SUBMODULE } from "./status.ts";

/** What the remote has held is saved, even once its branch is merged and deleted. */
const SAVED = ["--remotes", "--glob=refs/pushed", "--glob=refs/remote-tags"];

export interface RefWork {
  /** By branch. */
  unpushed: Map<string, number>;
  /** The branch that each stash was made on. */
  stashes: string[];
  /** Tags and rescued work, which belong to no branch. */
  others: string[];
}

export interface FileWork {
  status: Status;
  /** The branch that is checked out. */
  branch: string | undefined;
  operation: Operation | undefined;
  /** Edits that status does not show. */
  hidden: RawPath[];
  /** Whether any file is marked so, as in a sparse checkout. */
  hasMarks: boolean;
  detachedCommits: number;
  /** What its submodules and nested repositories hold, a line each. */
  inner: string[];
  /** Ignored paths that are not dependencies, build output or untouched copies. */
  ignored: RawPath[];
}

/** How many of the graph's commits lead to `tip`. The graph gives each commit's parents. */
export function countWithin(graph: Map<string, string[]>, tip: string): number {
  const seen = new Set(graph.has(tip) ? [tip] : []);
  for (const commit of seen) for (const parent of graph.get(commit) ?? []) if (graph.has(parent)) seen.add(parent);
  return seen.size;
}

/** The branch that a stash's subject names, as in "WIP on main: …". */
const branchOfStash = (subject: string) => /^(?:WIP on|On) ([^ :]+):/.exec(subject)?.[1] ?? "";

/** One walk of the history serves all refs, however many there are. A clone's tags cannot be told from its remote's. */
export async function readRefWork(git: Git, { withTags = true } = {}): Promise<RefWork> {
  const kinds = ["refs/heads", "refs/rescue", ...(withTags ? ["refs/tags"] : [])];
  const format = "--format=%(refname) %(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)";
  const [refs, commits] = await Promise.all([
    git.lines(["for-each-ref", format, ...kinds, "refs/stash"]),
    git.lines(["rev-list", "--parents", ...kinds.map((kind) => `--glob=${kind}`), "--not", ...SAVED]),
  ]);
  const graph = new Map(commits.map((line) => [line.slice(0, 40), line.split(" ").slice(1)]));
  const work: RefWork = { unpushed: new Map(), stashes: [], others: [] };
  for (const [ref = "", commit = ""] of refs.map((line) => line.split(" "))) {
    const [, kind, name = ""] = /^refs\/(\w+)\/?(.*)/.exec(ref) ?? [];
    const isUnsaved = graph.has(commit) && !ref.startsWith("refs/rescue/discarded/");
    if (kind === "stash")
      work.stashes = (await git.lines(["log", "--walk-reflogs", "--format=%gs", ref, "--"])).map(branchOfStash);
    else if (isUnsaved && kind === "heads") work.unpushed.set(name, countWithin(graph, commit));
    else if (isUnsaved)
      work.others.push(kind === "tags" ? `unpushed commits at the tag ${name}` : `rescued work at ${ref}`);
  }
  return work;
}

async function findHiddenEdits(git: Git, index: IndexEntry[]): Promise<RawPath[]> {
  const lookup = createLookup(git.cwd);
  const marked = index.filter(({ hidden, path }) => hidden && lookup(path)?.isFile());
  if (marked.length === 0) return [];
  const quoted = marked.map(({ path }) => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"\n`);
  const ids = await git.lines(["hash-object", "--stdin-paths"], { input: Buffer.from(quoted.join(""), "latin1") });
  return marked.filter(({ id }, at) => id !== ids[at]).map(({ path }) => path);
}

/** Repositories in ignored folders, down to the depth of `vendor/owner/name`. */
async function findClones(folder: string, ignored: RawPath[]): Promise<string[]> {
  const folders = ignored.filter((path) => path.endsWith("/") && !path.endsWith("__pycache__/")).map(fromRaw);
  if (folders.length === 0) return [];
  const args = [...folders.map((path) => `${folder}/${path}`), "-maxdepth", "3", "-name", ".git", "-prune", "-print0"];
  const { output } = await runProgram("find", args);
  return output.toString().split("\0").slice(0, -1).map(dirname);
}

export async function readFileWork(git: Git, worktree: GitWorktree): Promise<FileWork> {
  const [status, index] = await Promise.all([readStatus(git), readIndex(git)]);
  const { branch, operation } = readHead(worktree.gitDir);
  const countDetached = ["rev-list", "--count", "HEAD", "--not", "--branches", "--tags", ...SAVED];
  const [hidden, clones, detached] = await Promise.all([
    findHiddenEdits(git, index),
    findClones(worktree.path, status.ignored),
    branch ? "0" : git.text(countDetached),
  ]);
  const absolute = (path: RawPath) => `${worktree.path}/${fromRaw(path).replace(/\/$/, "")}`;
  const submodules = index.filter(({ mode }) => mode === SUBMODULE).map(({ path }) => path);
  const inner: string[] = [];
  for (const path of new Set([...[...submodules, ...status.nested].map(absolute), ...clones])) {
    const lines = await describeRepository(git.at(path));
    inner.push(...lines.map((line) => `in ${path.slice(worktree.path.length + 1)}: ${line}`));
  }
  const sources = status.ignored.length > 0 ? index.filter(({ path }) => !isPlaceholder(path)) : [];
  const sourceFolders = new Set(sources.flatMap(({ path }) => parentsOf(path)));
  const isCopy = untouchedCopies(worktree);
  const ignored = status.ignored.filter(
    (path) => !isRegenerated(path, sourceFolders) && !clones.includes(absolute(path)) && !isCopy(path),
  );
  return {
    status,
    branch,
    operation,
    hidden,
    hasMarks: index.some((entry) => entry.hidden),
    detachedCommits: Number(detached),
    inner,
    ignored,
  };
}

/** All but the ignored files, which stay when another branch takes the worktree over. */
export function describeChanges({ status, operation, hidden, detachedCommits, inner }: FileWork): string[] {
  const changes = countChanges(status);
  return [
    changes > 0 && `uncommitted changes (paths: ${changes})`,
    operation && `an unfinished ${operation}`,
    hidden.length > 0 && `edits that skip-worktree or assume-unchanged hides: ${listPaths(hidden)}`,
    detachedCommits > 0 && `unpushed commits on a detached HEAD: ${detachedCommits}`,
    ...inner,
  ].flatMap((line) => line || []);
}

export function describeFileWork(work: FileWork): string[] {
  const ignored = work.ignored.length > 0 ? [`ignored files: ${listPaths(work.ignored)}`] : [];
  return [...describeChanges(work), ...ignored];
}

export function describeRefWork({ unpushed, stashes, others }: RefWork): string[] {
  const stashed = stashes.length > 0 ? [`stashes: ${stashes.length}`] : [];
  return [...[...unpushed].map(([branch, count]) => `unpushed commits on ${branch}: ${count}`), ...stashed, ...others];
}

async function describeRepository(git: Git): Promise<string[]> {
  const gitDir = gitDirOf(git.cwd);
  if (!gitDir) return [];
  const [files, refs] = await Promise.all([
    readFileWork(git, { path: git.cwd, gitDir }),
    readRefWork(git, { withTags: false }),
  ]);
  return [...describeFileWork(files), ...describeRefWork(refs)];
}
