// What ignored files are for. Paths are as `git status` gives them: a file, or a whole folder with its slash.
import { existsSync, readdirSync } from "node:fs";
import { nulEnded, onDisk, parentsOf, type RawPath } from "./paths.ts";
import type { Git } from "./run.ts";

const BUILD_FOLDERS = [
  "dist|build|out|target|obj|coverage|htmlcov|__pycache__|[^/]+\\.egg-info|\\.?venv|bower_components",
  "\\.(next|nuxt|output|svelte-kit|astro|angular|turbo|vite|nx|gradle|tox|nox|yarn|pnpm-store|bundle|nyc_output)",
  "\\.([\\w.-]+[._-])?cache|\\.husky/_|bootstrap/cache|storage/framework",
].join("|");
const BUILD_FILES =
  "\\.(pyc|o|class|tsbuildinfo)|(^|/)\\.(eslintcache|phpunit\\.result\\.cache|coverage|pnp\\.[\\w.]+)";
const BUILD_FOLDER = new RegExp(`(^|/)(node_modules|vendor|${BUILD_FOLDERS})/$`);
const BUILD_FILE = new RegExp(`(${BUILD_FILES})$`);

export const isDependency = (path: RawPath) => /(^|\/)(node_modules|vendor)(\/|$)/.test(path);

/** A folder of that name is usually a Python environment, which cannot be moved. */
export const isEnvFile = (path: RawPath) => /(^|\/)\.env[^/]*$/.test(path);

export const isPlaceholder = (path: RawPath) => /(^|\/)\.(gitkeep|keep|gitignore)$/.test(path);

/** Whether an install or a build would make it again. A folder with tracked sources in it is not theirs, whatever its name. */
export function isRegenerated(path: RawPath, sourceFolders = new Set<RawPath>()): boolean {
  if (isEnvFile(path)) return false;
  const isGenerated = (folder: RawPath) => BUILD_FOLDER.test(folder) && !sourceFolders.has(folder);
  return BUILD_FILE.test(path) || [...parentsOf(path), path.replace(/\/?$/, "/")].some(isGenerated);
}

/** The `.env*` files among the ignored paths, and those near the top of ignored folders that no build made. */
export function findEnvFiles(folder: string, ignored: RawPath[], depth = 2): RawPath[] {
  return ignored.flatMap((path) => {
    if (!path.endsWith("/")) return isEnvFile(path) ? path : [];
    if (depth === 0 || isRegenerated(path) || !existsSync(onDisk(folder, path))) return [];
    const entries = readdirSync(onDisk(folder, path), { withFileTypes: true, encoding: "latin1" });
    return findEnvFiles(
      folder,
      entries.map((entry) => `${path}${entry.name}${entry.isDirectory() ? "/" : ""}`),
      depth - 1,
    );
  });
}

/** The untracked files that `.worktreeinclude` lists. */
export async function listIncluded(git: Git): Promise<RawPath[]> {
  if (!existsSync(`${git.cwd}/.worktreeinclude`)) return [];
  return git.records(["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"]);
}

/** Those of the paths that the rules in git's worktree ignore. They need not exist. */
export async function whichIgnored(git: Git, paths: RawPath[]): Promise<Set<RawPath>> {
  if (paths.length === 0) return new Set();
  // The dot keeps a leading colon from being read as pathspec magic.
  const input = nulEnded(paths.map((path) => `./${path}`));
  const { stdout } = await git.attempt(["check-ignore", "--no-index", "-z", "--stdin"], { input });
  const records = stdout.toString("latin1").split("\0");
  return new Set(records.slice(0, -1).map((path) => path.slice(2)));
}
