// What the whole repository holds, told for a model: the work under way, and all that is nowhere else.
import { existsSync } from "node:fs";
import { messageOf } from "../../errors.ts";
import type { Unfinished } from "../../protocol/git.ts";
import { headOf, showDuration } from "../../report.ts";
import { summarise } from "../jobs/show.ts";
import type { Job } from "../jobs/store.ts";
import { jobsIn } from "../jobs/whereabouts.ts";
import { namesIn } from "../state.ts";
import { readHead } from "./head.ts";
import { type GitWorktree, gitDirOf, listWorktrees } from "./layout.ts";
import { allRecords, type BranchRecord, lastUse, readRecord } from "./records.ts";
import type { Git } from "./run.ts";
import { describeChanges, describeFileWork, describeRefWork, readFileWork, readRefWork } from "./unsaved.ts";

const MOST_LINES = 40;
const LINE_CHARS = 400;

/** A worktree that is being checked out for a branch holds no work yet. */
const isArriving = (record: BranchRecord | undefined) => record?.due?.move?.kind === "checkout";

function worktreesOf(root: string): (GitWorktree & { branch: string | undefined })[] {
  const records = new Map(allRecords().map((record) => [record.path, record]));
  return listWorktrees(root)
    .filter(({ path }) => !isArriving(records.get(path)))
    .map((worktree) => ({
      ...worktree,
      branch: records.get(worktree.path)?.branch ?? readHead(worktree.gitDir).branch,
    }));
}

/** The branches, other than `except`, that have changes, unpushed commits, stashes or running jobs. Most recent first. */
export async function listUnfinished(git: Git, running: Job[], except?: string): Promise<Unfinished> {
  if (!gitDirOf(git.cwd)) return [];
  const facts = new Map<string, string[]>();
  const add = (branch: string, lines: string[]) => facts.set(branch, [...(facts.get(branch) ?? []), ...lines]);
  const look = async ({ branch, ...worktree }: ReturnType<typeof worktreesOf>[number]) => {
    if (!branch || branch === except) return;
    // One broken worktree must not fail the prepare of another.
    const changes = await readFileWork(git.at(worktree.path), worktree).then(describeChanges, () => [
      "git cannot read its worktree",
    ]);
    add(branch, [...changes, ...jobsIn(worktree.path, running).map((job) => `running job ${summarise(job)}`)]);
  };
  const [{ unpushed, stashes }] = await Promise.all([readRefWork(git), ...worktreesOf(git.cwd).map(look)]);
  for (const [branch, count] of unpushed) if (branch !== except) add(branch, [`unpushed commits: ${count}`]);

  for (const branch of new Set(stashes)) if (branch !== except && readRecord(branch)) add(branch, ["stashed changes"]);

  const entries = [...facts].filter(([, lines]) => lines.length > 0);
  return entries
    .map(([branch, lines]) => ({ branch, lines, usedAt: lastUse(branch) ?? 0 }))
    .sort((a, b) => b.usedAt - a.usedAt)
    .map(({ branch, lines, usedAt }) => {
      const use = usedAt ? `; last used ${showDuration(Date.now() - usedAt)} ago` : "";
      return { branch, work: headOf(lines.join("; "), LINE_CHARS) + use };
    });
}

/** Short lines that name what the end of the sandbox would lose. `git` is at the first worktree. */
export async function listUnsaved(git: Git): Promise<string[]> {
  const recorded = allRecords().flatMap(({ path }) => path ?? []);
  const cutOff = [...new Set([git.cwd, ...recorded])].filter((path) => !gitDirOf(path) && namesIn(path).length > 0);
  const lines = cutOff.map((path) => `files in ${path}, which is no longer a git repository`);
  if (recorded.length > 0 && !existsSync(`${git.cwd}/.git`))
    lines.push("a deleted .git, which repository_prepare brings back");
  if (gitDirOf(git.cwd)) {
    // Files first: a commit that is under way takes work from them to the refs.
    for (const { branch, ...worktree } of worktreesOf(git.cwd)) {
      const unreadable = (error: unknown) => [`files that git cannot read (${messageOf(error)})`];
      const work = await readFileWork(git.at(worktree.path), worktree).then(describeFileWork, unreadable);
      lines.push(...work.map((line) => `${branch ? `on ${branch}` : `in ${worktree.path}`}: ${line}`));
    }
    lines.push(...describeRefWork(await readRefWork(git)));
  }
  const shown = lines.slice(0, MOST_LINES).map((line) => headOf(line, LINE_CHARS));
  return lines.length > MOST_LINES ? [...shown, `and ${lines.length - MOST_LINES} more`] : shown;
}
