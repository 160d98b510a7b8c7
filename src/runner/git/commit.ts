import { writeFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { relative, resolve } from "node:path";
import { UserError } from "../../errors.ts";
import type { GitRequests } from "../../protocol/git.ts";
import { BODY_CHARS, clip, type Report } from "../../report.ts";
import type { Context } from "../handlers.ts";
import { describeCommittedSecrets, refuseSecretFiles, refuseSecretMessage } from "../secrets/commits.ts";
import type { Undo } from "../undo/undo.ts";
import { requireBranch } from "./branch.ts";
import { refuseConflicts } from "./conflicts.ts";
import { describeExposed, readExposed } from "./exposed.ts";
import { readHead } from "./head.ts";
import { type Hooks, hasHooks, runWithoutHooks } from "./hooks.ts";
import { refuseRawLfs } from "./lfs.ts";
import { createLookup, listPaths, nulEnded, type RawPath, toRaw } from "./paths.ts";
import { listRefs, localRef, setRefs } from "./refs.ts";
import { commitOf, EMPTY_TREE, type Git, gitFailure } from "./run.ts";
import { makeEmptyStart } from "./start.ts";
import { countChanges, literal, readStatus, refreshStatus, type Status } from "./status.ts";
import { findLeftBehind } from "./submodules.ts";
import { refuseUndone } from "./undone.ts";
import type { Worktree } from "./worktree.ts";
import type { Worktrees } from "./worktrees.ts";

const HOOKS = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

interface Parts {
  hooks: Hooks;
  worktrees: Worktrees;
  undo: Undo;
}

/** What is staged for the commit. */
interface Staged {
  head: string | undefined;
  /** Empty for a commit of the whole index. */
  paths: string[];
  isEmpty: boolean;
  notes: string[];
}

/** The paths as git names them. One that is neither on disk nor known to git is a mistake, and an error. */
async function checkPaths({ git, path: folder }: Worktree, typed: string[]): Promise<string[]> {
  const paths = typed.map((path) => relative(folder, resolve(folder, path)) || ".");
  const outside = typed.filter((_, index) => /^\.\.(\/|$)/.test(paths[index] ?? ""));
  if (outside.length > 0) throw new UserError(`${listPaths(outside.map(toRaw))} is outside the worktree, ${folder}.`);
  const lookup = createLookup(folder);
  const unknown: RawPath[] = [];
  for (const path of paths.filter((one) => !lookup(toRaw(one)))) {
    // The parent counts too, so that a repeated commit of a deletion is no error.
    const isIn = async (tree: string) => git.maybe(["ls-tree", tree, "--", literal(path)]);
    const isKnown =
      (await git.text(["ls-files", "--", literal(path)])) || (await isIn("HEAD")) || (await isIn("HEAD~"));
    if (!isKnown) unknown.push(toRaw(path));
  }
  if (unknown.length === 0) return paths;
  throw new UserError(
    `Nothing was committed: there is no ${listPaths(unknown)}. Paths are literal and start at the worktree. ` +
      "repository_diff shows what has changed.",
  );
}

async function updateIndex(git: Git, flags: string[], paths: RawPath[]): Promise<void> {
  if (paths.length > 0) await git.text(["update-index", "-z", ...flags, "--stdin"], { input: nulEnded(paths) });
}

async function stage(worktree: Worktree, typed: string[]): Promise<Staged> {
  const { git, gitDir } = worktree;
  const { operation } = readHead(gitDir);
  refuseUndone(gitDir, operation);
  const named = await checkPaths(worktree, typed);
  const whole = await refreshStatus(git);
  await refuseConflicts(git, whole.unmerged, whole.changed);
  await refuseSecretFiles(git, whole.unmerged);
  await updateIndex(git, ["--add", "--remove"], whole.unmerged);
  const status: Status = named.length > 0 ? await readStatus(git, named) : whole;
  const isUnnamed = (path: RawPath) => !named.map(toRaw).includes(path);
  const leftBehind = await findLeftBehind(git, status.movedSubmodules.filter(isUnnamed));
  const wereIgnored = named.length > 0 && !named.includes(".") ? new Set() : readExposed(gitDir);
  const exposed = status.untracked.filter((path) => wereIgnored.has(path));
  const untracked = status.untracked.filter((path) => !wereIgnored.has(path));
  const present = status.present.filter((path) => !leftBehind.includes(path));
  // Secrets come first, since the check for Git LFS can stage files.
  await refuseSecretFiles(git, [...(operation ? whole.present : present), ...untracked]);
  await refuseRawLfs(git, [...present, ...untracked]);
  await updateIndex(git, ["--force-remove"], status.absent);
  await updateIndex(git, ["--add", "--replace"], [...present, ...untracked]);

  const notes: string[] = [];
  if (leftBehind.length > 0) {
    notes.push(
      `Left out, as submodules that are checked out at a commit which the branch has moved on from: ${listPaths(leftBehind)}. ` +
        "`git submodule update` brings them up to date. To go back on purpose, name them in paths.",
    );
  }
  if (operation && named.length > 0)
    notes.push(`A ${operation} is committed whole, so this commit also has the files that it changed.`);
  if (exposed.length > 0) notes.push(describeExposed(exposed));
  const paths = operation || named.includes(".") ? [] : named;
  const difference = ["diff-index", "--cached", "--quiet", whole.head ?? EMPTY_TREE, "--", ...paths.map(literal)];
  const isEmpty = operation !== "merge" && (await git.attempt(difference)).ok;
  return { head: whole.head, paths, isEmpty, notes };
}

/** Whether the last commit has this message and these paths, as it does when a call is repeated. */
async function isRepeat(git: Git, { head, paths }: Staged, message: string): Promise<boolean> {
  if (!head) return false;
  const touched = ["show", "--format=", "--name-only", "--diff-merges=first-parent", head, "--", ...paths.map(literal)];
  if (paths.length > 0 && !(await git.text(touched))) return false;
  const [commit, cleaned] = await Promise.all([
    git.text(["cat-file", "commit", head]),
    git.text(["stripspace"], { input: message }),
  ]);
  return commit.slice(commit.indexOf("\n\n") + 2) === cleaned;
}

/** The default branch of an empty remote starts where the other branches here did, so that they share a history. */
async function startHistory({ git, branch }: Worktree): Promise<void> {
  if ((await listRefs(git, "refs/heads")).size === 0) return;
  await setRefs(git, "commit (initial): Initial commit", { [localRef(branch)]: await makeEmptyStart(git) });
}

/** An index with only the staged changes under the paths. `git commit -- paths` would read the files anew. */
async function partialIndex({ git, gitDir }: Worktree, paths: string[]): Promise<Record<string, string>> {
  if (paths.length === 0) return {};
  const variables = { GIT_INDEX_FILE: `${gitDir}/index-partial` };
  await cp(`${gitDir}/index`, variables.GIT_INDEX_FILE, { preserveTimestamps: true });
  await git
    .at(git.cwd, variables)
    .text(["reset", "--quiet", "--", ".", ...paths.map((path) => `:(literal,exclude)${path}`)]);
  return variables;
}

async function describeCommit({ git }: Worktree, notes: string[], step: number | undefined): Promise<Report> {
  const show = ["show", "--no-color", "--no-show-signature", "--format=%h %s", "--stat=120", "--stat-count=50"];
  const [summary, status] = await Promise.all([git.text([...show, "--diff-merges=first-parent"]), readStatus(git)]);
  const left = countChanges(status);
  const lines = [
    ...notes,
    summary,
    left > 0 && `Paths that still have uncommitted changes: ${left}.`,
    "GitHub gets it with repository_push.",
    status.nested.length > 0 &&
      `Left out, as repositories of their own: ${listPaths(status.nested)}. Delete a folder's .git to commit its files.`,
  ];
  return { fields: { commit: status.head, step }, body: clip(lines.filter(Boolean).join("\n"), BODY_CHARS) };
}

/** A hook can stage files and change the message, after they were checked. */
async function takeBackSecrets({ git, gitDir }: Worktree, before: string | undefined): Promise<void> {
  const found = await describeCommittedSecrets(git, ["--first-parent", before ? `${before}..HEAD` : "HEAD"]);
  if (!found) return;
  const merged = await commitOf(git, "HEAD^2");
  await git.text(before ? ["reset", "--soft", before] : ["update-ref", "-d", "HEAD"]);
  if (merged) writeFileSync(`${gitDir}/MERGE_HEAD`, `${merged}\n`);
  throw new UserError(
    `The commit was taken back, since a hook put a secret in it: ${found}. Mend that, then commit again.`,
  );
}

function nothingToCommit({ paths, notes }: Staged): UserError {
  const reason =
    paths.length > 0
      ? "Nothing to commit under those paths. An ignored file needs `git add --force` first. repository_diff shows what has changed."
      : "Nothing to commit: no file has changed, apart from any that are ignored or in a submodule or nested repository.";
  return new UserError([reason, ...notes].join("\n"));
}

export function commit(
  { message, paths = [] }: GitRequests["commit"],
  context: Context,
  parts: Parts,
): Promise<Report> {
  const { hooks, worktrees, undo } = parts;
  refuseSecretMessage(message);
  return hooks.inTurn(context, async (worktree) => {
    const { git, gitDir, branch } = worktree;
    requireBranch(readHead(gitDir), branch);
    const withHooks = await hasHooks(worktree, HOOKS);

    // File tools wait while the changes are staged, and go on while hooks run.
    const { staged, step, job, direct } = await worktrees.change(context, async () => {
      const staged = await stage(worktree, paths);
      if (staged.isEmpty) return { staged };
      const step = await undo.begin(worktree, `commit: ${message}`, context.deadline);
      if (!staged.head) await startHistory(worktree);
      const file = `${gitDir}/SANDBOX_MESSAGE`;
      writeFileSync(file, `${message}\n`);
      const args = ["commit", "--quiet", "--cleanup=whitespace", `--file=${file}`];
      const onIndex = { ...worktree, git: git.at(git.cwd, await partialIndex(worktree, staged.paths)) };
      if (withHooks) return { staged, step, job: await hooks.start(onIndex, args, "git commit, with its hooks", step) };
      return { staged, step, direct: await runWithoutHooks(onIndex, args) };
    });

    const outcome = job ? await hooks.outcomeOf(job, context) : direct;
    if (!outcome) {
      if (await isRepeat(git, staged, message))
        return describeCommit(worktree, ["Already committed.", ...staged.notes], undefined);
      throw nothingToCommit(staged);
    }
    const { ok, output } = outcome;
    undo.snapshotSoon(worktree);
    // A hook that comes after the commit can be stopped too.
    const head = ok ? undefined : await commitOf(git, "HEAD");
    if (ok || (staged.head && head !== staged.head)) {
      if (withHooks) await takeBackSecrets(worktree, staged.head);
      return describeCommit(worktree, staged.notes, step);
    }
    throw gitFailure(
      "Nothing was committed: git or one of the repository's hooks refused, as shown below. Fix that, then commit again.",
      output,
    );
  });
}
