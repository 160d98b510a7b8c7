import { UserError } from "../../errors.ts";

const MOST_PATTERNS = 200;

/** A pattern in git's glob syntax, from the folder in which git runs. */
export interface Glob {
  pattern: string;
  exclude: boolean;
}

/**
 * Reads a glob as people type one: braces, a list with commas, `!` to exclude, and any depth when it has no slash.
 * It may repeat the folder, in any of the `spellings` given.
 */
export function parseGlob(glob: string, spellings: string[]): Glob[] {
  if (glob.includes("\0")) throw new UserError("A glob cannot hold a NUL character. Remove it.");
  return expandBraces(glob)
    .flatMap((text) => text.split(","))
    .flatMap((text) => {
      const exclude = text.trim().startsWith("!");
      const typed = text.trim().slice(Number(exclude));
      if (typed === "") return [];
      if (typed.split("/").includes(".."))
        throw new UserError('A glob cannot go up with "..". Give that folder as path.');
      const rooted = typed.replace(/^\.?\//, "");
      const patterns = [/\/./.test(typed) ? rooted : `**/${typed}`];
      for (const folder of spellings) {
        const prefix = folder.replace(/^\//, "");
        if (prefix !== "" && rooted.startsWith(prefix)) patterns.push(rooted.slice(prefix.length) || "**");
      }
      // Brackets may be part of a name, as in app/[id]/page.tsx, and a plain name may be a folder's.
      return patterns
        .flatMap((pattern) => (pattern.includes("[") ? [pattern, pattern.replaceAll("[", "\\[")] : [pattern]))
        .flatMap((pattern) => {
          if (pattern.endsWith("/")) return [`${pattern}**`];
          return /[*?][^/]*$/.test(pattern) ? [pattern] : [pattern, `${pattern}/**`];
        })
        .map((pattern) => ({ pattern, exclude }));
    });
}

function expandBraces(glob: string): string[] {
  const results = new Set([glob]);
  // A set's iterator also visits what is added meanwhile.
  for (const text of results) {
    const braces = /\{([^{}]*)\}/.exec(text);
    if (!braces) continue;
    results.delete(text);
    const [before, after] = [text.slice(0, braces.index), text.slice(braces.index + braces[0].length)];
    for (const choice of (braces[1] ?? "").split(",")) results.add(before + choice.trim() + after);
    if (results.size > MOST_PATTERNS) throw new UserError(`The glob has over ${MOST_PATTERNS} choices. Simplify it.`);
  }
  return [...results];
}

export function pathspecs(globs: Glob[]): string[] {
  // A pathspec that ends in a slash matches no file, but lets nested repositories into a listing. It also leaves the
  // pathspecs no folder in common, with which ls-files misreads the excluding ones.
  const repositories = globs
    .filter(({ exclude }) => !exclude)
    .map(({ pattern }) => `./${pattern.split(/[*?[\\/]/, 1)[0]}*/`);
  const files = globs.map(({ pattern, exclude }) => {
    // Without glob magic a star crosses folders, and git compares a plain suffix much faster.
    const suffix = /^\*\*\/(\*[^*?[\\/]+)$/.exec(pattern)?.[1];
    const magic = [suffix ? "" : "glob", exclude ? "exclude" : ""].filter(Boolean).join();
    return `:(${magic})${suffix ?? pattern}`;
  });
  return [...files, ...new Set(repositories)];
}

/** The same globs as seen from a subfolder, or undefined if nothing in it can match. */
export function globsWithin(globs: Glob[], folder: string): Glob[] | undefined {
  let inner = globs;
  for (const name of folder.split("/")) {
    inner = inner.flatMap(({ pattern, exclude }) => enter(pattern, name).map((rest) => ({ pattern: rest, exclude })));
  }
  const includes = (list: Glob[]) => list.some(({ exclude }) => !exclude);
  return includes(globs) && !includes(inner) ? undefined : inner;
}

function enter(pattern: string, name: string): string[] {
  const [head = "", ...tail] = pattern.split("/");
  if (head === "**") return [pattern, ...enter(tail.join("/"), name)];
  const source = head.replace(/[^\w*?]/g, "\\$&").replace(/\*+|\?/g, (wild) => (wild === "?" ? "." : ".*"));
  return tail.length > 0 && new RegExp(`^${source}$`, "s").test(name) ? [tail.join("/")] : [];
}
