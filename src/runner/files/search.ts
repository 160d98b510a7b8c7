import { messageOf, UserError } from "../../errors.ts";
import type { FileOperation, FileRequests } from "../../protocol/files.ts";
import { collectLines, findTarget, findWorktree, type Output, showPath, type Target } from "./collect.ts";
import { streamGit } from "./git.ts";
import { pathspecs } from "./globs.ts";
import { decode, showLine } from "./text.ts";

const NOTHING =
  "No matches. Binary and ignored files are left out: to search an ignored file or folder, give it as path.";
/** Lets `$` match before the CR of a CRLF. */
const ANY_LINE_END = "(*ANYCRLF)";
const PATHS_A_RUN = 1000;

export const search: FileOperation<"search"> = async (request, cwd) => {
  const pattern = request.pattern.replace(/\r?\n$/, "");
  if (/[\n\0]/.test(pattern)) {
    throw new UserError("The pattern holds a line break or a NUL. Search for one line, and use context to see more.");
  }
  const options = optionsOf({ ...request, pattern });
  // Matching by character is slower, and only needed when the pattern is not ASCII.
  const locale = /\P{ASCII}/u.test(pattern) ? "C.UTF-8" : "C";

  async function look({ folder, file, shown, globs, withIgnored }: Target, { signal, add }: Output) {
    const grep = (args: string[]) => {
      const take = createReader((path) => showPath(file ? shown : shown + path), add);
      return streamGit({ args: [...options, ...args], folder, separator: "\n", take, signal, locale });
    };
    // Without the index, one run covers untracked files, submodules and folders outside any repository.
    const paths = file ? [`:(literal)${file}`] : pathspecs(globs);
    const walk = ["--no-index", withIgnored ? "--no-exclude-standard" : "--exclude-standard", "--", ...paths];
    // That run skips files that are tracked in spite of an ignore rule, so those are looked up beside it.
    const skipped: string[] = [];
    const args = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", "--", ...paths];
    const take = (path: string) => skipped.push(`:(literal)${decode(path)}`);
    const inRepository = !withIgnored && findWorktree(folder) !== undefined;
    // The short one starts first, so that it is out of the way of grep's threads.
    await Promise.all([inRepository && streamGit({ args, folder, separator: "\0", take, signal }), grep(walk)]);
    while (skipped.length > 0) await grep(["--", ...skipped.splice(0, PATHS_A_RUN)]);
  }

  const { lines, note } = await collectLines(findTarget(request, cwd), look).catch((error: unknown) => {
    if (/pcre2\w+ failed/.test(messageOf(error))) {
      throw new UserError("The pattern takes too many steps on some line. Simplify it: nested repeats are costly.");
    }
    const reason = /-e option, '.*': (.*)$/s.exec(messageOf(error))?.[1];
    if (reason === undefined) throw error;
    throw new UserError(`The pattern is not a valid regular expression: ${reason}. Escape it, or set literal.`);
  });
  return { fields: { lines: lines.length, note }, body: lines.join("\n") || (note ? "" : NOTHING) };
};

function optionsOf({ pattern, literal, ignoreCase, context }: FileRequests["search"]): string[] {
  return [
    ...["grep", "-z", "-I", "--line-number", "--column", "--no-color", "--no-full-name"],
    literal ? "--fixed-strings" : "--perl-regexp",
    ...(ignoreCase ? ["--ignore-case"] : []),
    ...(context ? [`--context=${context}`] : []),
    ...["-e", !literal && pattern.includes("$") ? ANY_LINE_END + pattern : pattern],
  ];
}

/** Git writes a path, a line number, a column (for a match only) and the text, with NULs between them. */
function createReader(nameOf: (path: string) => string, add: Output["add"]): (record: string) => void {
  /** The part of a file's name that came before a line break in it. */
  let carried = "";
  return (record) => {
    const [head, path = "", line, column] = /^([^\0]*)\0(\d+)\0(?:(\d+)\0)?/.exec(record) ?? [];
    if (head === undefined) {
      if (record === "--") add(record);
      else carried += `${record}\n`;
      return;
    }
    const mark = column ? ":" : "-";
    const text = showLine(`${record.slice(head.length)}\n`, Number(column ?? 0));
    add(`${nameOf(decode(carried + path))}${mark}${line}${mark}${text}`);
    carried = "";
  };
}
