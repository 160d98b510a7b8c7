import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import type { FileOperation } from "../../protocol/files.ts";
import { collectLines, findTarget, findWorktree, type Output, showPath, type Target } from "./collect.ts";
import { streamGit } from "./git.ts";
import { globsWithin, pathspecs } from "./globs.ts";
import { isOnDisk } from "./paths.ts";
import { decode } from "./text.ts";

const NOTHING =
  "No files found. Ignored files are left out: give an ignored folder as path, or use ls in sandbox_exec.";

export const listFiles: FileOperation<"listFiles"> = async (request, cwd) => {
  const target = findTarget(request, cwd);
  if (target.file) return { fields: { files: 1 }, body: showPath(target.shown) };
  const { lines, note } = await collectLines(target, listFolder);
  return { fields: { files: lines.length, note }, body: lines.sort().join("\n") || (note ? "" : NOTHING) };
};

/** Git stops at a submodule or another nested repository, so each takes a run of its own. */
async function listFolder(target: Target, { signal, add }: Output): Promise<void> {
  const { folder, shown, globs, withIgnored } = target;
  const root = findWorktree(folder);
  const nested = new Set(root === undefined ? [] : submodules(root, folder));
  let previous = "";
  const take = (record: string) => {
    // A file in conflict comes once for each side.
    if (record === previous) return;
    previous = record;
    const path = decode(record);
    if (path.endsWith("/")) nested.add(path.slice(0, -1));
    // Git's own test for deleted files would visit every file, and this one only those that are shown.
    // A name that is not UTF-8 cannot be looked up once decoded.
    else if (!nested.has(path) && (path.includes("\ufffd") || isOnDisk(`${folder}/${path}`)))
      add(showPath(shown + path));
  };
  const args = ["ls-files", "-z", "--cached", "--others"];
  if (!withIgnored) args.push("--exclude-standard");
  args.push("--", ...pathspecs(globs));
  const run = (options: string[]) => streamGit({ args: [...options, ...args], folder, separator: "\0", take, signal });
  await (root === undefined ? withEmptyRepository(run) : run([]));

  for (const name of nested) {
    const inner = { ...target, folder: join(folder, name), shown: `${shown}${name}/` };
    const innerGlobs = globsWithin(globs, name);
    if (!innerGlobs) continue;
    if (existsSync(join(inner.folder, ".git"))) await listFolder({ ...inner, globs: innerGlobs }, { signal, add });
    else if (globs.length === 0 && existsSync(inner.folder))
      add(`${showPath(inner.shown)} (submodule, not checked out)`);
  }
}

/** The submodules below the folder, as paths from it. */
function submodules(root: string, folder: string): string[] {
  const file = join(root, ".gitmodules");
  if (!existsSync(file)) return [];
  return [...readFileSync(file, "utf8").matchAll(/^[ \t]*path *= *"?(.*?)"?[ \t\r]*$/gm)]
    .map(([, path = ""]) => relative(folder, join(root, path)))
    .filter((path) => path !== "" && !path.startsWith(".."));
}

/** `ls-files` needs a repository. In an empty one every file is untracked, and .gitignore files still count. */
async function withEmptyRepository(run: (options: string[]) => Promise<unknown>): Promise<void> {
  const empty = mkdtempSync(join(tmpdir(), "list-"));
  const gitDir = join(empty, ".git");
  try {
    for (const name of ["objects", "refs"]) mkdirSync(join(gitDir, name), { recursive: true });
    writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/main\n");
    await run([`--git-dir=${gitDir}`, "--work-tree=."]);
  } finally {
    rmSync(empty, { recursive: true, force: true });
  }
}
