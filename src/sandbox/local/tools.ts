import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findProgram } from "./host.ts";

/** What an installation needs to run. The rest of its prefix, such as etc/npmrc, may hold secrets. */
const INSTALLATION = ["bin", "include", "lib", "lib64", "libexec", "share", "ssl", "etc/php.ini", "etc/conf.d"];

/** A tool's own folders, for a prefix that also holds other things. They also tell an installation from a stray bin/. */
const OWN_FOLDERS: Record<string, string[]> = {
  node: ["include/node", "lib/node_modules/npm"],
  git: ["libexec/git-core", "share/git-core"],
  php: ["include/php", "lib/php"],
  composer: [],
};

export interface Tools {
  /** Real files, by command. */
  commands: Map<string, string>;
  /** The files and folders that they need, outside the system's. */
  paths: string[];
}

export function isWithin(path: string, folder: string): boolean {
  return join(path, "/").startsWith(join(folder, "/"));
}

/** `node` is a program's path, and `personal` lists folders that are never taken for a tool's installation. */
export function findTools(node: string, path: string, personal: string[]): Tools {
  const commands = new Map<string, string>();
  const paths = new Set<string>();
  for (const [name, own] of Object.entries(OWN_FOLDERS)) {
    const found = name === "node" ? node : findProgram(name, path);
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
  const needed = (one: string) => !["/usr", ...paths].some((other) => other !== one && isWithin(one, other));
  return { commands, paths: [...paths].filter(needed) };
}
