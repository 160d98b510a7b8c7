import type { Clock } from "../clock.ts";
import { hasCode } from "../errors.ts";
import { allowedRepository, type Repository, type RepositoryRules } from "../repository.ts";
import type { Backend, CheckpointInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Booter } from "./boot.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { type Candidate, choose, needsLastSave, STARTING_MS } from "./choose.ts";
import type { Directory } from "./directory.ts";
import type { History } from "./history.ts";
import { type CurrentName, findFormerName } from "./renames.ts";
import type { Located, NewSandbox, Settler } from "./settle.ts";
import type { Sleepers } from "./sleepers.ts";
import { checkpointsOf } from "./slots.ts";

export type { Located, NewSandbox };

interface Parts extends Pick<Booter, "discover"> {
  settler: Settler;
  backend: Pick<Backend, "checkpoints">;
  channels: Pick<Channels, "keep" | "save">;
  checkpoints: Pick<Checkpoints, "retire">;
  directory: Pick<Directory, "held" | "known">;
  history: Pick<History, "heardOf">;
  sleepers: Pick<Sleepers, "before">;
  rules: RepositoryRules;
  clock: Clock;
  currentName: CurrentName;
}

export type Locator = ReturnType<typeof createLocator>;

/** Finds a repository's one sandbox: known, discovered, restored or new. */
export function createLocator(parts: Parts) {
  const { backend, channels, directory, history, rules, clock, discover, currentName } = parts;
  const { start, mark, hold, settle, sortOut, settled } = parts.settler;
  /** By the keys of former names. */
  const newNames = new Map<string, Repository>();
  const searches = new Map<string, { result: Promise<Located>; mayCreate: boolean }>();

  async function search(repository: Repository, newSandbox: NewSandbox | undefined): Promise<Located> {
    const live = await discover(repository);
    if (live) return settle(repository, live, newSandbox);
    const all = await backend.checkpoints();
    const renamed = await followRename(repository, all, newSandbox);
    return renamed ?? settle(repository, await start(repository, all, newSandbox), newSandbox);
  }

  /** A renamed repository keeps its sandbox, which takes the new name when that is first used. */
  async function followRename(repository: Repository, all: CheckpointInfo[], newSandbox?: NewSandbox) {
    const now = await currentName(repository);
    if (now.key !== repository.key) {
      const allowed = allowedRepository(now.url, rules);
      newNames.set(repository.key, now);
      if (checkpointsOf(repository, all).length > 0) history.heardOf(repository);
      return locate(allowed, newSandbox);
    }
    if (!repository.onGitHub || checkpointsOf(repository, all).length > 0) return undefined;
    const asleep = await parts.sleepers.before(repository, all);
    const former = await findFormerName(repository, [...directory.held(), ...asleep], currentName);
    if (!former) return undefined;
    const live = await discover(former);
    // The sandbox that was known under the former name may have ended unsaved.
    const found = live ?? (checkpointsOf(former, all).length > 0 && (await start(former, all, newSandbox)));
    if (!found) return undefined;
    const { info, options } = await settle(former, found, newSandbox);
    await mark(info, { repository, options, marked: false });
    newNames.set(former.key, repository);
    await channels.save(info.id);
    await parts.checkpoints.retire(former, repository);
    return hold(repository, info, options);
  }

  function current(repository: Repository): Located | undefined {
    return settled((newNames.get(repository.key) ?? repository).key);
  }

  function share(key: string, searching: Promise<Located>, mayCreate: boolean): Promise<Located> {
    const result = searching.finally(() => searches.delete(key));
    searches.set(key, { result, mayCreate });
    return result;
  }

  /** Concurrent callers share one search. */
  async function locate(repository: Repository, newSandbox?: NewSandbox): Promise<Located> {
    const { key } = repository;
    // Another repository may have taken the former name since.
    if (newSandbox) newNames.delete(key);
    const known = current(repository);
    if (known) return known;
    const running = searches.get(key);
    if (!running) return share(key, search(repository, newSandbox), newSandbox !== undefined);
    if (running.mayCreate || !newSandbox) return running.result;
    return running.result.catch((error) => {
      if (!hasCode(error, "gone")) throw error;
      return locate(repository, newSandbox);
    });
  }

  /** Looks after the repository's sandbox among `candidates` from now on, and saves what no checkpoint holds. */
  async function takeOver(repository: Repository, candidates: Candidate[]): Promise<void> {
    const found = choose(candidates, repository.key, clock.now());
    if (found.kind !== "found" || searches.has(repository.key) || !directory.known(found.info.id)) return;
    const { id, createdAt } = found.info;
    // One with no marker is left to the replica that is making it.
    if (!found.assignment.marked && clock.now() - createdAt < STARTING_MS) return;
    if (settled(repository.key)?.info.id === id) {
      channels.keep(found.info);
      return sortOut(found);
    }
    const searching = needsLastSave(found) ? search(repository, undefined) : settle(repository, found);
    await channels.save((await share(repository.key, searching, false)).info.id);
  }

  return { locate, current, takeOver };
}
