import { UserError } from "../../errors.ts";
import { readIfThere } from "../state.ts";
import { commitOf, type Git, isAncestor } from "./run.ts";

export const localRef = (branch: string) => `refs/heads/${branch}`;
export const remoteRef = (branch: string) => `refs/remotes/origin/${branch}`;
/** The branch's last commit known to have been on the remote. The ending lets `a` and `a/b` both have one. */
export const pushedRef = (branch: string) => `refs/pushed/${branch}.pushed`;
/** Exists once the branch has been on the remote with commits that its base lacked. Only such a one can be merged. */
export const aheadRef = (branch: string) => `refs/pushed/${branch}.ahead`;
export const shortName = (ref: string) => ref.replace(/^refs\/[^/]+\//, "");

export interface Base {
  /** A full ref or a commit id. */
  ref: string;
  commit: string | undefined;
}

/** How a branch stands, in commits. Each is undefined where there is none. */
export interface BranchRefs {
  branch: string;
  tip: string | undefined;
  remote: string | undefined;
  pushed: string | undefined;
  wasAhead: boolean;
  base: Base;
  /** The whole repository's refs under refs/withdrawn/. */
  withdrawn: Map<string, string>;
}

export type Refs = Awaited<ReturnType<typeof readRefs>>;

/** The remote's default branch, as of the last fetch. It need not exist there yet. */
export function readDefault(root: string): string | undefined {
  return /^ref: refs\/remotes\/origin\/(.+)/.exec(readIfThere(`${root}/.git/${remoteRef("HEAD")}`) ?? "")?.[1];
}

async function readBases(git: Git): Promise<Map<string, string>> {
  const hasAny = /sandboxbase/i.test(readIfThere(`${git.cwd}/.git/config`) ?? "");
  const lines = hasAny ? await git.maybe(["config", "--get-regexp", "^branch\\..*\\.sandboxbase$"]) : "";
  const matches = (lines ?? "").matchAll(/^branch\.(.*)\.sandboxbase (.*)$/gm);
  return new Map([...matches].map(([, branch = "", base = ""]) => [branch, base]));
}

/** The commit of each ref under the prefixes. */
export async function listRefs(git: Git, ...prefixes: string[]): Promise<Map<string, string>> {
  const lines = await git.lines(["for-each-ref", "--format=%(refname) %(objectname)", ...prefixes]);
  return new Map(lines.map((line) => [line.slice(0, -41), line.slice(-40)]));
}

/** Every branch, local and remote, in one look. `git` is at the first worktree. */
export async function readRefs(git: Git) {
  const listing = listRefs(git, "refs/heads", "refs/remotes", "refs/pushed", "refs/withdrawn");
  const [commits, bases] = await Promise.all([listing, readBases(git)]);
  const withdrawn = new Map([...commits].filter(([ref]) => ref.startsWith("refs/withdrawn/")));
  const defaultBranch = readDefault(git.cwd) ?? "main";

  /** A local branch that has been pushed stands for the remote one, and so is gone when that is merged and deleted. */
  function followPush(ref: string | undefined): string | undefined {
    const local = ref?.startsWith(localRef("")) && ref.slice(localRef("").length);
    return local && commits.has(pushedRef(local)) ? remoteRef(local) : ref;
  }

  /** What the branch was started from, while that exists, or else the default branch. */
  async function baseOf(branch: string): Promise<Base> {
    const given = followPush(bases.get(branch));
    const commit = given && (commits.get(given) ?? (await commitOf(git, given)));
    if (given && commit) return { ref: given, commit };
    const isOnlyHere = !commits.has(remoteRef(defaultBranch)) && branch !== defaultBranch;
    const ref = isOnlyHere && commits.has(localRef(defaultBranch)) ? localRef(defaultBranch) : remoteRef(defaultBranch);
    return { ref, commit: commits.get(ref) };
  }

  return {
    commits,
    defaultBranch,
    isRemoteEmpty: ![...commits.keys()].some((ref) => ref.startsWith(remoteRef(""))),
    of: async (branch: string): Promise<BranchRefs> => ({
      branch,
      tip: commits.get(localRef(branch)),
      remote: commits.get(remoteRef(branch)),
      pushed: commits.get(pushedRef(branch)),
      wasAhead: commits.has(aheadRef(branch)),
      base: await baseOf(branch),
      withdrawn,
    }),
  };
}

/** Reads prepare's `base`. A branch on the remote wins over the local one of that name, which may be stale. */
export async function resolveBase(git: Git, refs: Refs, typed: string, notes: string[]): Promise<Base> {
  const { commits, defaultBranch } = refs;
  const [remote, local] = [commits.get(remoteRef(typed)), commits.get(localRef(typed))];
  if (remote && local && !(await isAncestor(git, local, remote))) {
    notes.push(
      `The base is origin/${typed}, which lacks some commits of the local ${typed}. Push that first to build on them.`,
    );
  }
  const ref = [remoteRef(typed), `refs/remotes/${typed}`, localRef(typed)].find((name) => commits.has(name));
  if (ref) return { ref, commit: commits.get(ref) };
  const tagged = await commitOf(git, `refs/tags/${typed}`);
  if (tagged) return { ref: `refs/tags/${typed}`, commit: tagged };
  const commit = await commitOf(git, typed);
  if (commit) return { ref: commit, commit };
  if (typed.replace(/^origin\//, "") === defaultBranch) return { ref: remoteRef(defaultBranch), commit: undefined };
  throw new UserError(
    `The base ${typed} is not a branch, tag or commit of this repository. Leave base out to start from ${defaultBranch}.`,
  );
}

/** A commit that is unpushed, or on the default branch, only says where to start: the work is for the default branch. */
export async function isWorthKeeping(git: Git, { defaultBranch }: Refs, { ref, commit }: Base): Promise<boolean> {
  if (ref !== commit) return true;
  const isPushed = (await git.text(["rev-list", "-1", ref, "--not", "--remotes"])) === "";
  return isPushed && !(await isAncestor(git, ref, remoteRef(defaultBranch)));
}

/** Sets each ref to its commit, or deletes it, all or none. */
export async function setRefs(git: Git, reason: string, refs: Record<string, string | undefined>): Promise<void> {
  const lines = Object.entries(refs).map(([ref, commit]) => (commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`));
  if (lines.length > 0) await git.text(["update-ref", "-m", reason, "--stdin"], { input: lines.join("") });
}

/** Keeps a commit that is about to lose its last name. Resolves to the ref. */
export async function rescue(git: Git, kind: string, commit: string): Promise<string> {
  const time = new Date()
    .toISOString()
    .replace(/[-:]|\..*/g, "")
    .replace("T", "-");
  const ref = `refs/rescue/${kind}/${time}-${commit.slice(0, 8)}`;
  await setRefs(git, kind, { [ref]: commit });
  return ref;
}

/** Keeps HEAD's commits if nothing else does. Resolves to the ref, if one was needed. */
export async function rescueDetached(git: Git, head: string): Promise<string | undefined> {
  const lone = await git.text([
    "rev-list",
    "-1",
    head,
    "--not",
    "--branches",
    "--remotes",
    "--tags",
    "--glob=refs/rescue",
  ]);
  return lone ? rescue(git, "detached", head) : undefined;
}
