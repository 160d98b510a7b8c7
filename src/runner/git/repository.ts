import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { type Place, STATE_DIR } from "../../protocol/messages.ts";
import type { Environment } from "../environment.ts";
import type { Locks } from "../lock.ts";
import { migrate } from "../migrate/migrate.ts";
import { namesIn, readJson, replaceFile } from "../state.ts";
import { readHead } from "./head.ts";
import { clearSharedLocks } from "./locks.ts";
import { allRecords, leaveNotice } from "./records.ts";
import { localRef, readDefault, readRefs } from "./refs.ts";
import { createRemote, type Remote } from "./remote.ts";
import { commitOf, createGit, type Git, gitFailure } from "./run.ts";
import { restoreSpare, wholeMark } from "./spare.ts";

const LAYOUT = `${STATE_DIR}/layout.json`;
const FORMAT = 2;
/** What HEAD names in the first worktree until a branch is given it. */
export const VACANT = "sandbox-vacant";

export interface Repository {
  /** The first worktree, which holds .git. */
  root: string;
  git: Git;
  remote: Remote;
}

interface Parts {
  locks: Locks;
  env(): Environment;
  canRelay(): boolean;
}

/** The first worktree's path. It stays as it was when the repository is renamed. */
export function readRoot(): string | undefined {
  const layout = readJson<{ format: number; root: string }>(LAYOUT);
  if (!layout || layout.format === FORMAT) return layout?.root;
  throw new UserError("A newer release of the server has worked in this sandbox. Use that release.");
}

export const isWhole = (root: string) => existsSync(wholeMark(root));

export type Repositories = ReturnType<typeof createRepositories>;

export function createRepositories({ locks, env, canRelay }: Parts) {
  /** Opens what an earlier release stored, once. Resolves to the first worktree's path. */
  async function upgrade(suggested: string): Promise<string> {
    const once = async () => {
      const git = createGit(suggested, env());
      const notes = await migrate({ root: suggested, stateDir: STATE_DIR, git, tell: leaveNotice });
      const branch = notes.length > 0 && (readHead(`${suggested}/.git`).branch ?? readDefault(suggested));
      if (branch) leaveNotice(branch, notes.join("\n"));
      replaceFile(LAYOUT, `${JSON.stringify({ format: FORMAT, root: suggested })}\n`);
      return suggested;
    };
    return readRoot() ?? locks.hold("repository", () => readRoot() ?? once());
  }

  /** Resolves to whether it fetched. */
  async function setUp({ root, git, remote }: Repository): Promise<boolean> {
    if (isWhole(root)) return false;
    mkdirSync(root, { recursive: true });
    // The first worktree starts over if all its files are gone, or if `git init` has put it on a branch of its own.
    if (namesIn(root).length === 0) vacate(root);
    const restored = await locks.hold("spare", () => restoreSpare(git));
    if (restored && !(await commitOf(git, "HEAD"))) vacate(root);
    clearSharedLocks(root);
    const formats = ["-c", "init.defaultRefFormat=files", "init", "--object-format=sha1"];
    await git.text([...formats, "--quiet", `--initial-branch=${VACANT}`]);
    await remote.point();
    const { commits, isRemoteEmpty } = await readRefs(git);
    const mustFetch = isRemoteEmpty && !restored;
    const failure = mustFetch && (await remote.fetch());
    const holdsWork = commits.size > 0 || namesIn(root).length > 1 || allRecords().length > 0;
    if (failure && commits.size === 0) throw firstFetchFailure(remote.url, failure, holdsWork);
    for (const { branch, path } of allRecords()) if (path) leaveNotice(branch, restored ? RESTORED : FETCHED_ANEW);
    writeFileSync(wholeMark(root), "");
    return mustFetch && !failure;
  }

  function at(root: string, url: string): Repository {
    const git = createGit(root, env());
    return { root, git, remote: createRemote(git, url, canRelay(), locks) };
  }

  return {
    upgrade,
    at,

    /** Clones the repository the first time, and mends it if a command has deleted it. */
    async open({ root, url }: Place): Promise<{ repository: Repository; fetched: boolean }> {
      const repository = at(await upgrade(root), url);
      const fetched = !isWhole(repository.root) && (await locks.hold("repository", () => setUp(repository)));
      return { repository, fetched };
    },
  };
}

function vacate(root: string): void {
  replaceFile(`${root}/.git/HEAD`, `ref: ${localRef(VACANT)}\n`);
  rmSync(`${root}/.git/index`, { force: true });
}

const RESTORED = "The repository's .git had been deleted. It is back, with every branch's commits.";
const FETCHED_ANEW =
  "The repository's .git had been deleted, so it was fetched anew. Unpushed commits are gone; the files that were " +
  "left are uncommitted changes.";

/** The server destroys a new sandbox that is called empty. */
function firstFetchFailure(url: string, gitSaid: string, holdsWork: boolean): UserError {
  const advice = "Check the name; a private repository needs a GITHUB_TOKEN on the server that can read it.";
  return new UserError(
    gitFailure(`Could not fetch ${url}. ${advice}`, gitSaid).message,
    holdsWork ? undefined : "empty",
  );
}
