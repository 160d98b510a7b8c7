// Reads the files that the plan follows from. Each command asks, so an unchanged worktree costs a few `stat`s.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { fromRaw, isWithin } from "../git/paths.ts";
import type { Worktree } from "../git/worktree.ts";
import { depthOf, type Files, folderOf, nameOf, OWN_SCRIPT } from "./files.ts";
import { type Plan, planSetup } from "./plan.ts";
import { LOCK_FILES } from "./projects.ts";
import { VERSION_FILES } from "./versions.ts";

const DEEPEST = 3;
const LARGEST_BYTES = 64 * 1024 * 1024;
const BESIDE_LOCKS = [...VERSION_FILES, "composer.json", "pnpm-workspace.yaml", "artisan"];
const ANYWHERE = [...LOCK_FILES, ".env.example", ".env", "autoload.php"];
const NOT_PROJECTS =
  /(^|\/)(node_modules|vendor(?!\/autoload\.php$)|third[_-]party|_*(fixtures?|tests?|testdata|examples?|samples?|templates?)_*|\.[^/]+)\//;
/** These count before they are committed. */
const ALWAYS = [OWN_SCRIPT, ...VERSION_FILES.filter((name) => name !== "package.json")];

/** Those of the tracked paths that can matter. */
export function chooseInputs(tracked: string[]): string[] {
  const near = tracked.filter((path) => depthOf(path) <= DEEPEST && !NOT_PROJECTS.test(path));
  const projects = new Set(["", ...near.filter((path) => LOCK_FILES.includes(nameOf(path))).map(folderOf)]);
  const matters = (path: string) =>
    ANYWHERE.includes(nameOf(path)) || (BESIDE_LOCKS.includes(nameOf(path)) && projects.has(folderOf(path)));
  return [...new Set([...ALWAYS, ...tracked.filter((path) => path.startsWith(".sandbox/")), ...near.filter(matters)])];
}

function statOf(path: string) {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    // A loop of links, or a file where a folder should be.
    return undefined;
  }
}

function stampOf(path: string): string {
  const stats = statOf(path);
  return stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : "";
}

/** A repository's link could otherwise have any file of the sandbox shown in a result. */
function staysIn(folder: string, path: string): boolean {
  const [top, real] = [realpathSync(folder), realpathSync(`${folder}/${path}`)];
  return isWithin(real, top) && !isWithin(real, `${top}/.git`);
}

/** PowerShell's `>` writes UTF-16. */
const decode = (bytes: Buffer) => bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "utf8");

/** Those of the paths that are ordinary files in the folder. */
export function readFiles(folder: string, paths: string[]): Files {
  const files = new Map<string, string>();
  for (const path of paths) {
    const stats = statOf(`${folder}/${path}`);
    if (!stats?.isFile() || stats.size > LARGEST_BYTES || !staysIn(folder, path)) continue;
    files.set(path, decode(readFileSync(`${folder}/${path}`)));
  }
  return files;
}

async function listInputs({ git }: Worktree): Promise<string[]> {
  const patterns = [...ANYWHERE, ...BESIDE_LOCKS].map((name) => `*${name}`);
  const tracked = await git.records(["ls-files", "-z", "--", ".sandbox", ...patterns]);
  return chooseInputs(tracked.map(fromRaw));
}

/** Returns a function that gives a worktree's plan. */
export function createPlanner(): (worktree: Worktree) => Promise<Plan> {
  const known = new Map<string, { index: string; paths: string[]; stamps: string; plan: Plan }>();
  return async (worktree) => {
    const last = known.get(worktree.path);
    const index = stampOf(`${worktree.gitDir}/index`);
    const paths = last?.index === index ? last.paths : await listInputs(worktree);
    const stamps = paths.map((path) => `${path} ${stampOf(`${worktree.path}/${path}`)}`).join("\n");
    const plan = last?.stamps === stamps ? last.plan : planSetup(readFiles(worktree.path, paths));
    known.set(worktree.path, { index, paths, stamps, plan });
    return plan;
  };
}
