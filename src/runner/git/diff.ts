import { existsSync } from "node:fs";
import { cp, mkdtemp, rm } from "node:fs/promises";
import type { GitRequests } from "../../protocol/git.ts";
import { BODY_CHARS, headOf, type Report } from "../../report.ts";
import { describeStray } from "./branch.ts";
import { describeOperation, readHead } from "./head.ts";
import { nulEnded, type RawPath } from "./paths.ts";
import { readRefs, shortName } from "./refs.ts";
import { EMPTY_TREE, type Git } from "./run.ts";
import { literal, readStatus } from "./status.ts";
import type { Worktree } from "./worktree.ts";

const EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
const STATUS_LINES = 60;
const PATCH_BYTES = 120_000;
const REST =
  "\n[The rest is left out. Pass path to see one file or folder. For one long file, use sandbox_read_file, or page " +
  "through `git diff` with sandbox_exec.]";

async function showStatus(git: Git, paths: string[]): Promise<string> {
  const args = ["-c", "color.status=false", "status", "--short", "--no-branch", "--untracked-files=normal"];
  const lines = await git.lines([...args, "--", ...paths.map(literal)]);
  const more = lines.length > STATUS_LINES ? ["[More paths have changed.]"] : [];
  return [...lines.slice(0, STATUS_LINES), ...more].join("\n") || "No uncommitted changes.";
}

/** New files show through a copy of the index. An entry with no file times makes git read the file itself. */
async function showPatch(
  { git, gitDir }: Worktree,
  from: string,
  paths: string[],
  untracked: RawPath[],
): Promise<string> {
  const format = ["--patch", "--stat=120", "--stat-count=60", "--find-renames", "--no-color"];
  const args = ["-c", "core.bigFileThreshold=8m", "diff-index", ...format, from, "--", ...paths.map(literal)];
  if (untracked.length === 0) return git.text(args, { mostBytes: PATCH_BYTES });
  // In memory, so that a full disk does not hide what filled it.
  const folder = await mkdtemp("/dev/shm/diff-");
  try {
    if (existsSync(`${gitDir}/index`)) await cp(`${gitDir}/index`, `${folder}/index`, { preserveTimestamps: true });
    const withNew = git.at(git.cwd, { GIT_INDEX_FILE: `${folder}/index` });
    const input = nulEnded(untracked.map((path) => `100644 ${EMPTY_BLOB}\t${path}`));
    await withNew.text(["update-index", "-z", "--add", "--replace", "--index-info"], { input });
    return await withNew.text(args, { mostBytes: PATCH_BYTES });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function startOfBranch({ git, branch, repository }: Worktree): Promise<{ name: string; commit: string }> {
  const { base } = await (await readRefs(repository.git)).of(branch);
  const commit = base.commit && (await git.maybe(["merge-base", "HEAD", base.commit]));
  return { name: shortName(base.ref), commit: commit ?? EMPTY_TREE };
}

/** It changes nothing and takes no lock, so it answers while a hook runs. */
export async function showDiff({ against, path }: GitRequests["diff"], worktree: Worktree): Promise<Report> {
  const { git, gitDir, branch } = worktree;
  const paths = path ? [path] : [];
  const [status, listing, start] = await Promise.all([
    readStatus(git, paths),
    showStatus(git, paths),
    against === "base" ? startOfBranch(worktree) : undefined,
  ]);
  const head = readHead(gitDir);
  const patch = await showPatch(worktree, start?.commit ?? status.head ?? EMPTY_TREE, paths, status.untracked);
  const notes = [describeStray(head, branch), head.operation && describeOperation(head.operation), listing];
  const body = `${notes.filter(Boolean).join("\n")}\n\n${patch && `${patch}\n`}`;
  return {
    fields: { against: start?.name ?? "HEAD" },
    body: body.length > BODY_CHARS ? headOf(body, BODY_CHARS - REST.length) + REST : body,
  };
}
