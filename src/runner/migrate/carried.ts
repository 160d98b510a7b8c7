// A carried file is one that an earlier branch ignored, and that 0.1.0 left in the worktree when it switched to a
// branch that does not. Its block in .git/info/exclude kept such files out of commits, but all worktrees share that.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { isEnvFile, whichIgnored } from "../git/ignored.ts";
import { createLookup, listPaths, nulEnded, onDisk, parentsOf, type RawPath } from "../git/paths.ts";
import { readStatus } from "../git/status.ts";
import { replaceFile } from "../state.ts";
import { type Context, rawGit } from "./context.ts";
import { type Excludes, parseExcludes, patternFor } from "./formats.ts";
import { mustRun, remove, replaceBytes } from "./system.ts";

/** Files, and with a slash whole folders. */
export type Carried = RawPath[];

/** Git tries every pattern on every untracked file, so a larger folder is named by its subfolders. */
const MOST_IN_A_FOLDER = 1000;
/** From the first worktree. */
const EXCLUDE = ".git/info/exclude";
const OWN_EXCLUDE = ".git/info/first-worktree.exclude";
const SET_ASIDE = ".carried";

const isPackages = (path: RawPath) => /(^|\/)node_modules\/$/.test(path);

/** A new worktree gets these at its first use. */
const isCopiedAnyway = (path: RawPath) => isPackages(path) || isEnvFile(path);

const readBytes = (path: string) => (existsSync(path) ? readFileSync(path, "latin1") : "");

export const readExcludes = (root: string) => parseExcludes(readBytes(`${root}/${EXCLUDE}`));

/** Names the carried ones among `files` one by one, so that a new file beside them is not hidden. */
export function nameCarried(files: RawPath[], { carrierOf }: Excludes): Carried {
  const groups = new Map<RawPath, Set<RawPath>>();
  for (const file of files) {
    const carrier = carrierOf(file);
    const packages = parentsOf(file).find(isPackages);
    if (carrier) groups.set(carrier, (groups.get(carrier) ?? new Set()).add(packages ?? file));
  }
  return [...groups].flatMap(([carrier, paths]) => shorten(carrier, [...paths]));
}

/** Goes into the folder for as many levels as keep the list short. */
function shorten(folder: RawPath, paths: RawPath[]): RawPath[] {
  if (paths.length <= MOST_IN_A_FOLDER) return paths;
  let named = [folder];
  for (let depth = parentsOf(folder).length + 1; ; depth++) {
    const deeper = new Set(paths.map((path) => parentsOf(path)[depth] ?? path));
    if (deeper.size > MOST_IN_A_FOLDER) return named;
    named = [...deeper];
  }
}

/** What only the block ignores in the first worktree. */
export async function listCarried({ git, excludes }: Context): Promise<Carried> {
  if (!excludes.hasBlock) return [];
  return nameCarried(await git.records(["ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"]), excludes);
}

/** Those that the .gitignore files in `folder` ignore, and that a worktree would not get otherwise. */
async function toCopy(context: Context, folder: string, carried: Carried): Promise<Carried> {
  const paths = carried.filter((path) => !isCopiedAnyway(path));
  if (paths.length === 0) return [];
  return [...(await whichIgnored(rawGit(context, folder), paths))];
}

/** Whether a worktree of this commit would get a copy of a carried file. */
export async function wantsCarried(context: Context, commit: string, carried: Carried): Promise<boolean> {
  if (carried.every(isCopiedAnyway)) return false;
  const rules = `${context.stateDir}/git-scratch.rules`;
  remove(rules);
  mkdirSync(rules);
  const raw = rawGit(context, rules);
  await raw.text(["read-tree", commit]);
  const files = await raw.records(["ls-files", "-z", "--", ":(glob)**/.gitignore"]);
  await raw.text(["checkout-index", "-z", "--stdin"], { input: nulEnded(files) });
  return (await toCopy(context, rules, carried)).length > 0;
}

/** Copies into a new worktree the carried files that it ignores, but over nothing of its own. */
export async function copyCarried(context: Context, folder: string, carried: Carried): Promise<void> {
  const lookup = createLookup(folder);
  const isFree = (path: RawPath) => !lookup(path) && parentsOf(path).every((it) => lookup(it)?.isDirectory() ?? true);
  const paths = await toCopy(context, folder, carried.filter(isFree));
  if (paths.length === 0) return;
  const copy = ["cp", "--archive", "--reflink=auto", "--parents", `--target-directory=${folder}`, "--"];
  await mustRun("xargs", ["--null", ...copy], context.root, nulEnded(paths));
}

/** Replaces the block with rules that only the first worktree has. */
export async function replaceBlock(context: Context, carried: Carried): Promise<void> {
  const { root, excludes, note } = context;
  if (!excludes.hasBlock) return;
  if (carried.length > 0) {
    await ignoreHere(context, carried);
    await setAside(context);
  }
  replaceBytes(`${root}/${EXCLUDE}`, excludes.rest);

  const stayed = carried.filter(createLookup(root));
  if (stayed.length > 0) {
    note(
      `These files in ${root} were left by a branch that ignored them, and stay out of commits there unless you ` +
        `\`git add --force\` them: ${listPaths(stayed)}.`,
    );
  }
  if (existsSync(`${root}/${SET_ASIDE}/.gitignore`)) {
    note(
      `Files that another branch ignored were moved into ${root}/${SET_ASIDE}/files, because a "!" rule in .gitignore ` +
        "would have put them in the next commit.",
    );
  }
}

async function ignoreHere({ root, git }: Context, carried: Carried): Promise<void> {
  const before = await git.text(["config", "--type=path", "--default=~/.config/git/ignore", "core.excludesFile"]);
  if (before === OWN_EXCLUDE) return;
  // Git reads one such file, so this one takes over the user's own rules.
  const rules = [readBytes(resolve(root, before)), ...carried.map(patternFor)];
  replaceBytes(`${root}/${OWN_EXCLUDE}`, `${rules.join("\n")}\n`);
  replaceFile(`${root}/.git/info/first-worktree.config`, `[core]\n\texcludesFile = ${OWN_EXCLUDE}\n`);
  // Only the first worktree's git folder is named .git. `git worktree add` would pass a config.worktree on.
  await git.text(["config", "includeIf.gitdir:**/.git.path", "info/first-worktree.config"]);
}

/** Only a deeper .gitignore outranks a "!" rule, so what such a rule shows to git goes into a folder that has one. */
async function setAside({ root, git, excludes }: Context): Promise<void> {
  const { untracked, nested } = await readStatus(git);
  const shown = [...untracked, ...nested].filter(excludes.carrierOf);
  if (shown.length === 0) return;
  mkdirSync(`${root}/${SET_ASIDE}`, { recursive: true });
  writeFileSync(`${root}/${SET_ASIDE}/.gitignore`, "*\n");
  for (const path of shown) {
    mkdirSync(onDisk(root, `${SET_ASIDE}/files/${parentsOf(path).at(-1) ?? ""}`), { recursive: true });
    renameSync(onDisk(root, path), onDisk(root, `${SET_ASIDE}/files/${path}`));
  }
}
