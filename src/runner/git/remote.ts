import type { Locks } from "../lock.ts";
import { readIfThere } from "../state.ts";
import { clearSharedLocks } from "./locks.ts";
import { localRef, remoteRef } from "./refs.ts";
import type { Git } from "./run.ts";
import { recordWithdrawn } from "./withdrawn.ts";

/** Version 2 lets git ask for branches and tags alone. Version 0 would send every pull request's refs too. */
const SETTINGS = ["protocol.version=2", "http.lowSpeedLimit=1", "http.lowSpeedTime=300"].flatMap((one) => ["-c", one]);
/** `--force` is for tags that the remote has moved. */
const FETCH = "fetch --quiet --prune --no-prune-tags --tags --force --no-auto-maintenance --no-recurse-submodules";
const BRANCHES = "+refs/heads/*:refs/remotes/origin/*";
/** A second name for the remote's tags, which tells them from those made here. */
const TAGS = "+refs/tags/*:refs/remote-tags/*";
export const THROUGH_RELAY = ["-c", "remote.origin.vcs=relay"];

export type Remote = ReturnType<typeof createRemote>;

/** The repository's `origin`. `git` is at the first worktree. */
export function createRemote(git: Git, url: string, canRelay: boolean, locks: Locks) {
  const readConfig = () => readIfThere(`${git.cwd}/.git/config`) ?? "";

  /** Git does not wait for the lock on its config, so two branches that write at once would fail each other. */
  const withConfig = <Result>(write: () => Promise<Result>) => locks.hold("config", write);

  function configure(settings: Record<string, string | undefined>): Promise<void> {
    return withConfig(async () => {
      for (const [key, value] of Object.entries(settings)) {
        if (value === undefined) await git.attempt(["config", "--unset-all", key]);
        else await git.text(["config", "--replace-all", key, value]);
      }
    });
  }

  async function point(): Promise<void> {
    const config = readConfig();
    if (!config.includes(`url = ${url}\n`) || !config.includes(BRANCHES)) {
      await configure({ "remote.origin.fetch": BRANCHES, "remote.origin.url": url });
    }
    if (!canRelay && config.includes("vcs = relay")) await configure({ "remote.origin.vcs": undefined });
  }

  async function fetchOnce(route: string[]): Promise<string | undefined> {
    const run = () =>
      git.attempt([...SETTINGS, ...route, ...FETCH.split(" "), "--no-write-fetch-head", "origin", BRANCHES, TAGS]);
    let result = await run();
    // A push or a command in another worktree moved a ref meanwhile.
    if (!result.ok && /cannot lock ref|incorrect old value/.test(result.stderr)) result = await run();
    await recordWithdrawn(git);
    return result.ok ? undefined : result.stderr || "git fetch was stopped.";
  }

  return {
    url,
    canRelay,
    withConfig,
    configure,
    point,

    async track(branch: string): Promise<void> {
      if (readConfig().includes(`"${branch}"]\n\tremote = origin\n\tmerge = ${localRef(branch)}\n`)) return;
      await configure({ [`branch.${branch}.remote`]: "origin", [`branch.${branch}.merge`]: localRef(branch) });
    },

    /** Resolves to git's complaint, if it failed. A repository that needs the credential uses the relay from then on. */
    fetch: () =>
      locks.hold("fetch", async () => {
        clearSharedLocks(git.cwd);
        await point();
        await recordWithdrawn(git);
        const failure = await fetchOnce([]);
        if (!failure || !canRelay || readConfig().includes("vcs = relay")) return failure;
        const relayed = await fetchOnce(THROUGH_RELAY);
        if (!relayed) await configure({ "remote.origin.vcs": "relay" });
        return relayed;
      }),

    async askDefault(): Promise<string | undefined> {
      const answer = await git.maybe([...SETTINGS, "ls-remote", "--symref", "origin", "HEAD"]);
      return /^ref: refs\/heads\/(\S+)\tHEAD/.exec(answer ?? "")?.[1];
    },

    setDefault: (branch: string) => git.text(["symbolic-ref", remoteRef("HEAD"), remoteRef(branch)]),
  };
}
