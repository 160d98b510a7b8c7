import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findProgram } from "./host.ts";

/** What an installation needs to run. The rest of its prefix, such as etc/npmrc, may hold secrets. */
const INSTALLATION = ["bin", "include", "lib", "lib64", "libexec", "share", "ssl", "etc/php.ini", "etc/conf.d"];

/** A tool's own folders, for a prefix that also holds other things. They also tell an installation from a stray bin/. */
const OWN_FOLDERS: Record<string, string[]> = {
  node: ["include/node", "lib/node_modules/npm"],
  git: ["libexec/git-core", "share/git-core"],
  "git-lfs": [],
  php: ["include/php", "lib/php"],
  composer: [],
};

export function isWithin(path: string, folder: string): boolean {
  return join(path, "/").startsWith(join(folder, "/"));
}

/** The real file of each command, and the paths that they need. No `personal` folder is taken for an installation. */
export function findTools(path: string, personal: string[]) {
  const commands = new Map<string, string>();
  const paths = new Set<string>();
  for (const [name, own] of Object.entries(OWN_FOLDERS)) {
    const found = name === "node" ? process.execPath : findProgram(name, path);
    if (!found) continue;
    const file = realpathSync(found);
    commands.set(name, file);
    const prefix = dirname(dirname(file));
    const has = (part: string) => existsSync(join(prefix, part));
    const installed = basename(dirname(file)) === "bin" && [...own, "conda-meta"].some(has);
    const parts = personal.some((folder) => isWithin(folder, prefix)) ? own : INSTALLATION;
    paths.add(file);
    for (const part of installed ? parts.filter(has) : []) paths.add(join(prefix, part));
    if (name !== "node" || !installed || !has("lib/node_modules/npm")) continue;
    for (const command of ["npm", "npx"]) {
      commands.set(command, join(prefix, `lib/node_modules/npm/bin/${command}-cli.js`));
    }
  }
  const needed = (one: string) => ![...paths].some((other) => other !== one && isWithin(one, other));
  return { commands, paths: [...paths].filter(needed) };
}
