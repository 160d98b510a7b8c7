// A snapshot is a commit of a worktree's files, unfiltered, whose parent holds the index. Shelves are snapshots.
import { chmodSync } from "node:fs";
import { createLookup, nulEnded, onDisk, type RawPath, removeFiles } from "../git/paths.ts";
import { EMPTY_TREE, type Git } from "../git/run.ts";
import { compareTrees, NO_FILE, type Status } from "../git/status.ts";
import { type Context, rawGit } from "./context.ts";
import { type Modes, parseModes, showModes } from "./formats.ts";

export const STAGED_MESSAGE = "Staged changes\n";

export function commitTree(git: Git, tree: string, parent: string | undefined, message: string): Promise<string> {
  const args = ["commit-tree", "--no-gpg-sign", ...(parent ? ["-p", parent] : []), tree];
  return git.text(args, { input: Buffer.from(message, "latin1") });
}

/** One character a byte, since it names paths. */
export async function readMessage(git: Git, commit: string): Promise<string> {
  const [, message = ""] = await git.records(["rev-list", "-1", "--format=%x00%B%x00", commit, "--"]);
  return message;
}

/** Commits the first worktree's changes, and the files among `more` whether ignored or not. It changes no file. */
export async function takeSnapshot(context: Context, status: Status, more: RawPath[]): Promise<string> {
  const { root, git } = context;
  const lookup = createLookup(root);
  const others = [...more, ...status.unmerged].filter((path) => lookup(path)?.isDirectory() === false);
  const files = [...new Set([...status.present, ...status.untracked, ...others])];
  const index = status.unmerged.length > 0 ? `${status.head ?? EMPTY_TREE}^{tree}` : await git.text(["write-tree"]);
  const staged = await commitTree(git, index, status.head, STAGED_MESSAGE);

  const raw = rawGit(context, root);
  await raw.text(["read-tree", staged]);
  await raw.text(["update-index", "-z", "--force-remove", "--stdin"], { input: nulEnded(status.absent) });
  await raw.text(["update-index", "-z", "--add", "--replace", "--stdin"], { input: nulEnded(files) });
  const modes = files.flatMap((path): Modes => {
    const stats = lookup(path);
    return stats?.isFile() ? [[path, stats.mode]] : [];
  });
  return commitTree(git, await raw.text(["write-tree"]), staged, `Uncommitted changes\n\n${showModes(modes)}`);
}

/** Makes a worktree's index and files those of `shelf`, or with none, of `tip`. What its index has now is replaced. */
export async function checkOut(context: Context, folder: string, tip?: string, shelf?: string): Promise<void> {
  const git = context.git.at(folder);
  await git.text(["read-tree", "--reset", "-u", shelf ? `${shelf}^` : (tip ?? EMPTY_TREE)]);
  if (!shelf) return;

  const changes = await compareTrees(git, `${shelf}^`, shelf);
  const deleted = changes.filter(({ newMode }) => newMode === NO_FILE).map(({ path }) => path);
  const written = changes.filter(({ newMode }) => newMode !== NO_FILE);
  const staged = changes.filter(({ oldMode }) => oldMode !== NO_FILE);
  removeFiles(folder, deleted);

  const raw = rawGit(context, folder);
  await setEntries(
    raw,
    written.map(({ newMode, newId, path }) => `${newMode} ${newId}\t${path}`),
  );
  await raw.text(["checkout-index", "--all", "--force"]);
  // Forgetting these files' sizes makes git compare their contents, which may differ in line endings alone.
  await setEntries(
    git,
    staged.map(({ oldMode, oldId, path }) => `${oldMode} ${oldId}\t${path}`),
  );

  const lookup = createLookup(folder);
  for (const [path, mode] of parseModes(await readMessage(git, shelf))) {
    if (lookup(path)?.isFile()) chmodSync(onDisk(folder, path), mode & 0o7777);
  }
}

function setEntries(git: Git, entries: string[]): Promise<string> {
  return git.text(["update-index", "-z", "--index-info"], { input: nulEnded(entries) });
}
