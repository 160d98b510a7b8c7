// Release 0.1.0 had one clone of each submodule, which may hold commits that exist nowhere else.
import { existsSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { clip } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import { type GitWorktree, gitDirOf } from "../git/layout.ts";
import { clearOwnLocks } from "../git/locks.ts";
import { fromRaw, listPaths } from "../git/paths.ts";
import { rescueDetached } from "../git/refs.ts";
import { commitOf, type Git } from "../git/run.ts";
import { compareTrees, literal, SUBMODULE } from "../git/status.ts";
import { namesIn, readIfThere } from "../state.ts";
import type { Context } from "./context.ts";
import { mustRun, remove } from "./system.ts";

interface Link {
  path: string;
  commit: string;
}

/** A link with the old clone that has its commit, and git in that clone. */
interface Held extends Link {
  clone: GitWorktree;
  inClone: Git;
}

async function linksIn(git: Git, tree: string): Promise<Link[]> {
  const entries = await git.records(["ls-tree", "-r", "-z", tree]);
  return entries
    .filter((entry) => entry.startsWith(SUBMODULE))
    .map((entry) => ({ path: fromRaw(entry.slice(entry.indexOf("\t") + 1)), commit: entry.split(/[ \t]/)[2] ?? "" }));
}

/** Submodules' names, by their paths. */
async function namesOf(git: Git, tree: string): Promise<Map<string | undefined, string | undefined>> {
  const settings = await git.maybe(["config", "-z", `--blob=${tree}:.gitmodules`, "--get-regexp", "\\.path$"]);
  const found = (settings ?? "").matchAll(/submodule\.([^\n]+)\.path\n([^\0]*)\0/g);
  return new Map([...found].map(([, name, path]) => [path, name]));
}

/** The submodules of `tree` whose commits the clones in `old` have. A clone outlasts its folder, under its name. */
async function findHeld(git: Git, tree: string, old: GitWorktree): Promise<Held[]> {
  const links = await linksIn(git, tree);
  if (links.length === 0) return [];
  const names = await namesOf(git, tree);
  const held: Held[] = [];
  for (const link of links) {
    const path = `${old.path}/${link.path}`;
    const byName = names.has(link.path) ? `${old.gitDir}/modules/${names.get(link.path)}` : undefined;
    for (const gitDir of [byName, gitDirOf(path)]) {
      if (!gitDir || !existsSync(gitDir)) continue;
      const inClone = git.at(gitDir, { GIT_DIR: gitDir, GIT_WORK_TREE: gitDir });
      if (!(await commitOf(inClone, link.commit))) continue;
      held.push({ ...link, clone: { path, gitDir }, inClone });
      break;
    }
  }
  return held;
}

/** Whether a new worktree of `tree` could not get a submodule's commit from its remote. */
export async function needsOldClone(git: Git, tree: string, old: GitWorktree): Promise<boolean> {
  for (const { inClone, commit } of await findHeld(git, tree, old)) {
    if (await inClone.text(["rev-list", "-1", commit, "--not", "--remotes"])) return true;
  }
  return false;
}

/** Checks out the submodules of a new worktree from the clones in `old`, with no network. The rest stay empty. */
export async function copySubmodules(git: Git, tree: string, old: GitWorktree): Promise<void> {
  for (const held of await findHeld(git, tree, old)) {
    const { path, commit, clone } = held;
    const inner = git.at(`${git.cwd}/${path}`);
    await cloneInto(inner, held);
    await inner.text(["checkout", "--quiet", "--detach", commit]);
    // Both fail for a repository that .gitmodules does not name, which then keeps its own .git folder.
    await git.attempt(["submodule", "--quiet", "init", "--", literal(path)]);
    await git.attempt(["submodule", "--quiet", "absorbgitdirs", "--", literal(path)]);
    await copySubmodules(inner, commit, clone);
  }
}

/** Only a checkout can show that a shelf has a submodule at another commit than its index does. */
export async function checkMovedSubmodules(git: Git, shelf: string): Promise<void> {
  for (const { path, newMode, newId } of await compareTrees(git, `${shelf}^`, shelf)) {
    if (newMode !== SUBMODULE || gitDirOf(`${git.cwd}/${fromRaw(path)}`)) continue;
    throw new UserError(`They have the submodule ${listPaths([path])} at ${newId}, which no clone here holds.`);
  }
}

/** `git clone` cannot read a clone whose folder is gone. As there, objects are hard links, since they never change. */
async function cloneInto(git: Git, { clone, inClone }: Held): Promise<void> {
  await git.text(["init", "--quiet"]);
  const history = ["objects", "shallow"].filter((name) => existsSync(`${clone.gitDir}/${name}`));
  await mustRun("cp", ["--archive", "--link", ...history, `${git.cwd}/.git`], clone.gitDir);
  const format = "--format=create %(refname) %(objectname)";
  const refs = await inClone.lines(["for-each-ref", format, "refs/remotes", "refs/tags"]);
  const creations = refs.filter((line) => !line.includes("/HEAD ")).map((line) => `${line}\n`);
  await git.text(["update-ref", "--stdin"], { input: creations.join("") });
  const url = await inClone.maybe(["config", "remote.origin.url"]);
  if (url) await git.text(["remote", "add", "origin", "--", url]);
}

/** Brings the first worktree's submodules to the commits that a switch left due. */
export async function updateDueSubmodules(context: Context): Promise<void> {
  const { root, git, stateDir, note } = context;
  const due = readIfThere(`${stateDir}/submodules-due`)?.trim();
  const tree = due && (await commitOf(git, due));
  if (!tree) return;
  // A shelf can want a submodule at another commit than the index does.
  const asWanted = git.at(root, { GIT_INDEX_FILE: `${stateDir}/git-scratch.index` });
  await asWanted.text(["read-tree", tree]);
  for (const link of await linksIn(git, tree)) {
    const trouble = await updateSubmodule(context, asWanted, link);
    if (!trouble) continue;
    const retry = `git submodule update --init --recursive -- ${shellWord(link.path)}`;
    note(`The submodule ${link.path} in ${root} was not updated; \`${retry}\` tries again. ${clip(trouble, 600)}`);
  }
  remove(`${stateDir}/submodules-due`);
}

/** Resolves to what went wrong, if anything. */
async function updateSubmodule({ root, git, note }: Context, asWanted: Git, link: Link): Promise<string | undefined> {
  const folder = `${root}/${link.path}`;
  const inner = git.at(folder);
  const gitDir = gitDirOf(folder);
  // One that has only its .git was cloned, and then interrupted before its first checkout.
  const hasFiles = namesIn(folder).some((name) => name !== ".git");
  const at = gitDir && hasFiles && (await commitOf(inner, "HEAD"));
  if (at === link.commit) return undefined;
  if (gitDir) await clearOwnLocks({ path: folder, gitDir });
  if (at) {
    const changes = await inner.text(["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"]);
    if (changes) return "It has uncommitted changes: commit or stash them first.";
    const kept = await rescueDetached(inner, at);
    if (kept) note(`Commits made in the submodule ${link.path} are kept there at ${kept}.`);
    if (!(await commitOf(inner, link.commit))) await inner.attempt(["fetch", "--quiet", "origin", link.commit]);
    // Submodule update would overwrite ignored files, so a checkout that refuses to goes first.
    const checkout = await inner.attempt(["checkout", "--quiet", "--no-overwrite-ignore", "--detach", link.commit]);
    if (!checkout.ok) return checkout.stderr;
  }
  const update = ["submodule", "--quiet", "update", "--init", "--recursive", "--checkout"];
  const result = await asWanted.attempt([...update, ...(hasFiles ? [] : ["--force"]), "--", literal(link.path)]);
  return result.ok ? undefined : result.stderr;
}
