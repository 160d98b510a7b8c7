// What prepare, commit and push do about Git LFS. Checking out needs nothing here: git-lfs's filter does it.
import { existsSync, readFileSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { readHead } from "./head.ts";
import { gitDirOf } from "./layout.ts";
import { createLookup, listPaths, nulEnded, onDisk, type RawPath } from "./paths.ts";
import { type Git, gitFailure } from "./run.ts";
import { literal, readIndex } from "./status.ts";
import type { Worktree } from "./worktree.ts";

/** A pointer is smaller than this (docs/spec.md in git-lfs). */
const POINTER_BYTES = 1024;
const POINTER = /^version https:\/\/\S+\/spec\/v1\r?\n(ext-.*\r?\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*$/;
const INSTALL =
  "Install it (`apt-get install git-lfs` on Railway; for a local sandbox, the user installs it on the server's machine)";

/** Reads the attribute files alone, which is far quicker than asking about each path. */
async function usesLfs(git: Git): Promise<boolean> {
  const search = ["grep", "--cached", "--quiet", "--fixed-strings", "filter=lfs", "--", ":(glob)**/.gitattributes"];
  return (await git.attempt(search)).ok;
}

/** The runner's gitconfig has the filter whenever git-lfs is installed. */
async function hasFilter(git: Git): Promise<boolean> {
  return Boolean(await git.maybe(["config", "filter.lfs.process"]));
}

/** Sorts files by what is on disk. Git LFS leaves links and empty files alone, so they are neither. */
function sortByContent(folder: string, paths: RawPath[]): { pointers: RawPath[]; whole: RawPath[] } {
  const lookup = createLookup(folder);
  const pointers: RawPath[] = [];
  const whole: RawPath[] = [];
  for (const path of paths) {
    const stats = lookup(path);
    if (!stats?.isFile() || stats.size === 0) continue;
    const isPointer = stats.size < POINTER_BYTES && POINTER.test(readFileSync(onDisk(folder, path), "latin1"));
    (isPointer ? pointers : whole).push(path);
  }
  return { pointers, whole };
}

async function keptInLfs(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  if (paths.length === 0) return [];
  // Each path gives three records: itself, the attribute and its value.
  const records = await git.records(["check-attr", "-z", "--stdin", "filter"], { input: nulEnded(paths) });
  return records.filter((_, at) => at % 3 === 0 && records[at + 2] === "lfs");
}

/** A merge is committed with all that is staged, named or not. What it takes from the other side is stored already. */
async function ownInMerge(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const differing = (...from: string[]) => git.records(["diff-index", "-z", "--name-only", ...from, "--"]);
  const [staged, unlikeTheirs, index] = await Promise.all([
    differing("--cached", "HEAD"),
    differing("MERGE_HEAD"),
    readIndex(git),
  ]);
  const isOwn = new Set(unlikeTheirs);
  const isTracked = new Set(index.map(({ path }) => path));
  return [...new Set([...paths, ...staged])].filter((path) => isOwn.has(path) || !isTracked.has(path));
}

/**
 * Throws if one of the paths that are about to be staged belongs in Git LFS and would be stored raw. One that is
 * staged raw already, as after `git add` and then `git lfs track`, is staged again as a pointer.
 */
export async function refuseRawLfs(git: Git, paths: RawPath[]): Promise<void> {
  const isMerge = readHead(gitDirOf(git.cwd) ?? "").operation === "merge";
  const large = await keptInLfs(git, isMerge ? await ownInMerge(git, paths) : paths);
  if (large.length === 0) return;
  const { whole } = sortByContent(git.cwd, large);
  if (whole.length === 0) return;
  if (!(await hasFilter(git))) {
    throw new UserError(
      `Nothing was committed: ${listPaths(whole)} must be stored in Git LFS, and git-lfs is not installed. ` +
        `${INSTALL} and commit again, or name only other files in paths.`,
    );
  }
  // Git takes a staged file that has not changed since for done, and would not run the filter on it.
  const isTracked = new Set((await readIndex(git)).map(({ path }) => path));
  const again = whole.filter((path) => isTracked.has(path)).map(literal);
  if (again.length === 0) return;
  await git.text(["add", "--renormalize", "--pathspec-from-file=-", "--pathspec-file-nul"], { input: nulEnded(again) });
}

/** What prepare says about Git LFS in this worktree. */
export async function describeLfs(git: Git): Promise<string[]> {
  if (!(await usesLfs(git))) return [];
  if (!(await hasFilter(git))) {
    return [
      "This repository uses Git LFS, and git-lfs is not installed. Its LFS files are pointers, and changes to them " +
        `cannot be committed. ${INSTALL}, then run \`git lfs pull\`.`,
    ];
  }
  const { pointers } = sortByContent(git.cwd, await git.records(["ls-files", "-z", ":(attr:filter=lfs)"]));
  if (pointers.length === 0) return [];
  return [
    `These Git LFS files were not downloaded, and hold only a pointer: ${listPaths(pointers)}. ` +
      "`git lfs pull` gets them, or says why it cannot.",
  ];
}

/** Uploads the objects of the commits that the remote lacks. Git leaves that to a hook, which may not be there. */
export async function pushLfs({ git, repository }: Worktree, commit: string): Promise<void> {
  const hasObjects = existsSync(`${repository.root}/.git/lfs/objects`);
  if (!hasObjects && !((await usesLfs(git)) && (await hasFilter(git)))) return;
  // A repository's .lfsconfig can allow a pointer to go without its object.
  const upload = () => git.attempt(["-c", "lfs.allowIncompletePush=false", "lfs", "push", "origin", commit]);
  let result = await upload();
  // Through an agent, git-lfs does not ask whether the server has an object that was never downloaded.
  const missing = [...`${result.stdout}`.matchAll(/^ {2}\(missing\) (.*) \([0-9a-f]{64}\)$/gm)].map(([, path]) => path);
  if (!result.ok && missing.length > 0) {
    const commits = await git.lines(["rev-list", commit, "--not", "--remotes=origin"]);
    await git.attempt(["lfs", "fetch", `--include=${missing.join(",")}`, "--exclude=", "origin", ...commits]);
    result = await upload();
  }
  if (result.ok) return;
  throw gitFailure(
    "Nothing was pushed, because Git LFS files could not be uploaded, as shown below. Fix that, then push again.",
    `${result.stdout}${result.stderr}`,
  );
}
