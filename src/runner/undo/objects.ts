// The git folder of an undo store. It shares no state with the repository, so nothing in it can reach a commit.
import { createHash } from "node:crypto";
import { existsSync, linkSync, mkdirSync } from "node:fs";
import { hasCode } from "../../errors.ts";
import type { RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import { namesIn, readJson, replaceFile } from "../state.ts";
import { createStaleMark } from "./store.ts";

/** Objects are flushed before anything names them, since a checkpoint holds only what has reached the disk. */
const CONFIG = `[core]
repositoryFormatVersion = 0
fileMode = true
symlinks = true
protectNTFS = false
looseCompression = 1
fsync = objects,index
fsyncMethod = batch
`;
const EXACT_BYTES = "* -text -filter -ident -working-tree-encoding\n";

/** What a snapshot needs besides its tree. */
export interface Facts {
  /** The permissions of files that have neither 644 nor 755. */
  modes: [RawPath, number][];
  /** Files and folders that were there and are not held: because git ignored them, or for their size. */
  ignored: RawPath[];
  leftOut: RawPath[];
  repositories: RawPath[];
}

export function ensureStore(store: string): void {
  if (existsSync(`${store}/git/HEAD`)) return;
  for (const name of ["copies", "git/refs", "git/objects/pack"]) mkdirSync(`${store}/${name}`, { recursive: true });
  createStaleMark(store);
  replaceFile(`${store}/git/config`, CONFIG);
  replaceFile(`${store}/git/info/attributes`, EXACT_BYTES);
  replaceFile(`${store}/git/HEAD`, "ref: refs/heads/none\n");
}

/** Git on the store's objects and index, and on the files in `git`'s folder. */
export function storeGit(git: Git, store: string): Git {
  const alone = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  return git.at(git.cwd, { ...alone, GIT_DIR: `${store}/git`, GIT_WORK_TREE: git.cwd });
}

/** Hard links take no room and spare the first snapshot a copy of every file. Unlike an alternate, they survive `git gc`. */
export function linkPacks(store: string, gitDirs: string[]): void {
  const target = `${store}/git/objects/pack`;
  if (namesIn(target).length > 0) return;
  for (const source of gitDirs.map((gitDir) => `${gitDir}/objects/pack`)) {
    const packs = namesIn(source).filter((name) => /^pack-.*\.idx$/.test(name));
    for (const name of packs.flatMap((index) => [index.replace(/idx$/, "pack"), index])) {
      try {
        linkSync(`${source}/${name}`, `${target}/${name}`);
      } catch (error) {
        // A pack that a repack has just removed, or that two repositories share.
        if (!hasCode(error, "ENOENT") && !hasCode(error, "EEXIST")) throw error;
      }
    }
  }
}

/** Returns their name, which is the same for the same facts. */
export function saveFacts(store: string, facts: Facts): string {
  const text = `${JSON.stringify(facts)}\n`;
  const name = createHash("sha1").update(text).digest("hex");
  if (!readFacts(store, name)) replaceFile(`${store}/facts/${name}`, text);
  return name;
}

export const readFacts = (store: string, name: string) => readJson<Facts>(`${store}/facts/${name}`);
