import type { RawPath } from "./paths.ts";
import type { Git } from "./run.ts";

export interface Status {
  /** Undefined before the first commit. */
  head: string | undefined;
  /** Tracked paths that differ from HEAD, in the index or on disk. Each is in `present` or `absent`, unless only the index lacks it. */
  changed: RawPath[];
  present: RawPath[];
  absent: RawPath[];
  /** Submodules that are checked out at another commit than the index has. They are in `changed` and `present` too. */
  movedSubmodules: RawPath[];
  unmerged: RawPath[];
  untracked: RawPath[];
  /** Files, and whole folders with a slash. */
  ignored: RawPath[];
  /** Untracked folders that are repositories of their own, with a slash. */
  nested: RawPath[];
}

export const countChanges = ({ changed, unmerged, untracked }: Status) =>
  changed.length + unmerged.length + untracked.length;

/** What follows a record's first `count` fields. A path may hold spaces. */
const afterFields = (record: string, count: number) => record.split(" ").slice(count).join(" ");

/** Reads `git status --porcelain=v2 -z --branch --no-renames`. */
function parseStatus(records: string[]): Status {
  const status: Status = {
    head: undefined,
    changed: [],
    present: [],
    absent: [],
    movedSubmodules: [],
    unmerged: [],
    untracked: [],
    ignored: [],
    nested: [],
  };
  for (const record of records) {
    const kind = record[0];
    if (kind === "#") status.head ??= /^# branch\.oid ([0-9a-f]+)$/.exec(record)?.[1];
    else if (kind === "!") status.ignored.push(record.slice(2));
    else if (kind === "?") (record.endsWith("/") ? status.nested : status.untracked).push(record.slice(2));
    else if (kind === "u") status.unmerged.push(afterFields(record, 10));
    else if (kind === "1") addChange(status, record);
  }
  return status;
}

function addChange(status: Status, record: string): void {
  const [, states = "", submodule = ""] = record.split(" ", 3);
  const path = afterFields(record, 8);
  status.changed.push(path);
  if (states.endsWith("D")) status.absent.push(path);
  else if (states !== "D.") status.present.push(path);
  if (submodule.startsWith("SC")) status.movedSubmodules.push(path);
}

export const literal = (path: string) => `:(literal)${path}`;

/** The whole worktree in one pass over its files, or only the literal `paths`. */
export async function readStatus(git: Git, paths: string[] = []): Promise<Status> {
  const format = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
  const what = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"];
  return parseStatus(await git.records(["status", ...format, ...what, "--", ...paths.map(literal)]));
}

/** The same, for the holder of the worktree's lock. It refreshes the index, which makes later looks quick. */
export const refreshStatus = (git: Git, paths: string[] = []) =>
  readStatus(git.at(git.cwd, { GIT_OPTIONAL_LOCKS: "1" }), paths);

export interface TreeChange {
  path: RawPath;
  /** Git's modes, such as 100644. `000000` is a path that is not there, and `160000` a submodule. */
  oldMode: string;
  newMode: string;
  oldId: string;
  newId: string;
}

export const NO_FILE = "000000";
export const SUBMODULE = "160000";

/** The files that differ between two commits or trees. */
export async function compareTrees(git: Git, from: string, to: string): Promise<TreeChange[]> {
  if (from === to) return [];
  const records = await git.records(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]);
  const changes: TreeChange[] = [];
  for (let at = 0; at < records.length; at += 2) {
    const [oldMode = "", newMode = "", oldId = "", newId = ""] = (records[at] ?? "").slice(1).split(" ");
    changes.push({ path: records[at + 1] ?? "", oldMode, newMode, oldId, newId });
  }
  return changes;
}

export interface IndexEntry {
  path: RawPath;
  mode: string;
  id: string;
  /** Marked assume-unchanged or skip-worktree, so that status does not show an edit. */
  hidden: boolean;
}

export async function readIndex(git: Git): Promise<IndexEntry[]> {
  return (await git.records(["ls-files", "-z", "--stage", "-v"])).map((record) => {
    const [tag = "", mode = "", id = ""] = record.split(" ", 3);
    return { path: record.slice(record.indexOf("\t") + 1), mode, id, hidden: /[a-zS]/.test(tag) };
  });
}
