import { type Clock, MINUTE } from "../clock.ts";
import { hasCode, UserError } from "../errors.ts";
import { allowedRepository, type Repository } from "../repository.ts";
import type { Backend, CheckpointInfo, CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import { differing, onRestore } from "../sandbox/options.ts";
import type { Booter, Found } from "./boot.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { type Candidate, choose, STARTING_MS } from "./choose.ts";
import type { Directory } from "./directory.ts";
import type { History } from "./history.ts";
import type { Assignment, Markers } from "./marker.ts";
import { NETWORK_DROPPED_NOTICE, noSandbox, passedOverNotice, restoredNotice, startedAnewNotice } from "./notices.ts";
import { type CurrentName, findFormerName } from "./renames.ts";
import type { RegistrySettings } from "./settings.ts";
import type { Sleepers } from "./sleepers.ts";
import { checkpointsOf } from "./slots.ts";

/** A checkpoint may have to boot twice, since the options to boot it with are inside it. */
const MOST_REBOOTS = 2;
const NEWS_MS = 15 * MINUTE;

interface Parts extends Booter {
  backend: Pick<Backend, "checkpoints">;
  channels: Channels;
  checkpoints: Pick<Checkpoints, "retire">;
  directory: Directory;
  history: History;
  markers: Markers;
  sleepers: Pick<Sleepers, "before">;
  settings: RegistrySettings;
  clock: Clock;
  sleeps: boolean;
  currentName: CurrentName;
  forBackend(options: CreationOptions): CreationOptions;
  sleepMinutes(id: string): number;
  /** Leaves a notice for the sandbox's next result. */
  tell(id: string, notice: string | undefined): void;
}

/** Permission to make a new sandbox, when the repository has neither one nor a checkpoint. */
export interface NewSandbox {
  options: CreationOptions;
  /** The last chance to refuse before anything is billed. */
  check(): Promise<unknown>;
}

export interface Located {
  /** Its `idleTimeoutMinutes` is the time until it sleeps, which is all that a user meets of a time-out. */
  info: SandboxInfo;
  /** Under the name that its marker has, which after a rename is not the one that was asked for. */
  repository: Repository;
  options: CreationOptions;
  /** Whether this very search made it, empty. */
  fresh: boolean;
}

export type Locator = ReturnType<typeof createLocator>;

/** Finds a repository's one sandbox: known, discovered, restored or new. */
export function createLocator(parts: Parts) {
  const { backend, channels, directory, history, markers, settings, clock, discover, currentName, tell } = parts;
  const located = new Map<string, Located>();
  /** By the keys of former names. */
  const newNames = new Map<string, Repository>();
  const searches = new Map<string, { result: Promise<Located>; mayCreate: boolean }>();

  /** `inherited` is known once a first boot has shown the checkpoint's marker. */
  async function start(repository: Repository, all: CheckpointInfo[], newSandbox?: NewSandbox, inherited = {}) {
    const [checkpoint] = checkpointsOf(repository, all);
    const asked = newSandbox?.options ?? {};
    if (checkpoint)
      return parts.boot(repository, onRestore(inherited, asked, settings.allowPrivateNetwork), checkpoint);
    if (!newSandbox) throw noSandbox(repository, history.of(repository));
    await newSandbox.check();
    return parts.boot(repository, asked, undefined);
  }

  async function mark({ id }: SandboxInfo, { repository, options, checkpointAt }: Assignment): Promise<void> {
    const { info } = await channels.peek(id, "writeMarker", markers.marker(repository, id, options));
    directory.remember({ info, assignment: { repository, options, checkpointAt, marked: true } });
  }

  /** Every replica tells of a recent restore, since the one that made it may never be called again. */
  async function announce({ info: { id, createdAt }, assignment, passedOver }: Found): Promise<void> {
    const { repository, checkpointAt, marked } = assignment;
    const past = history.of(repository);
    if (passedOver.length > 0) tell(id, passedOverNotice(passedOver));
    if (checkpointAt === undefined) {
      // A replica that knew an earlier sandbox tells of the loss too, however long ago another made this one.
      const isNews = !marked || (past && past.usedAt > 0 && past.usedAt < createdAt);
      if (parts.sleeps && isNews) tell(id, startedAnewNotice(repository, past));
    } else if (!marked || clock.now() - createdAt <= NEWS_MS) {
      const ending = await channels.peek(id, "lastEnding", id).catch(() => undefined);
      tell(id, restoredNotice(checkpointAt, clock.now(), ending?.reply, past));
      if (assignment.networkDropped) tell(id, NETWORK_DROPPED_NOTICE);
    }
  }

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
      const allowed = allowedRepository(now.url, settings.rules);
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

  function hold(repository: Repository, backendInfo: SandboxInfo, options: CreationOptions): Located {
    const info = { ...backendInfo, idleTimeoutMinutes: parts.sleepMinutes(backendInfo.id) };
    const held = { info, repository, options, fresh: false };
    located.set(repository.key, held);
    history.awake(repository);
    return held;
  }

  /** Makes the sandbox that was found the repository's only one, with its marker and the options that it had. */
  async function settle(repository: Repository, first: Found | undefined, newSandbox?: NewSandbox): Promise<Located> {
    let found = first;
    for (let reboots = 0; found; reboots++) {
      const { info, assignment, fresh = false } = found;
      await sortOut(found);
      const { inherited, options: given } = assignment;
      const wanted = inherited ? onRestore(inherited, given, settings.allowPrivateNetwork) : given;
      const fits = differing(parts.forBackend(wanted), given).length === 0;
      if (!fits && reboots < MOST_REBOOTS) {
        await directory.destroy(info.id);
        found = await start(repository, await backend.checkpoints(), newSandbox, wanted);
        continue;
      }
      const options = fits ? wanted : given;
      if (!assignment.marked) await mark(info, { ...assignment, options });
      await announce(found);
      if (parts.sleeps) channels.keep(info);
      return { ...hold(repository, info, options), fresh };
    }
    throw new UserError(`The sandbox for ${repository.key} ended as soon as it started. Repeat the call.`);
  }

  /** Deals with the repository's other sandboxes. A spare that cannot be destroyed now is met again. */
  async function sortOut({ info, spares, twins }: Found): Promise<void> {
    await Promise.allSettled(spares.map(directory.destroy));
    const kept = twins.filter(({ id }) => !spares.includes(id));
    directory.setTwins(
      info.id,
      kept.map(({ id }) => id),
    );
    if (parts.sleeps) kept.forEach(channels.keep);
  }

  function current(repository: Repository): Located | undefined {
    const { key } = newNames.get(repository.key) ?? repository;
    const seen = located.get(key);
    return seen && directory.heldBy(seen.info.id)?.key === key ? seen : undefined;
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
    // One with no marker is left to the replica that is making it, and one that may have a rival to a full search.
    if (!found.assignment.marked && (clock.now() - createdAt < STARTING_MS || found.passedOver.length > 0)) return;
    if (current(repository)?.info.id === id) {
      channels.keep(found.info);
      return sortOut(found);
    }
    const { info } = await share(repository.key, settle(repository, found), false);
    await channels.save(info.id);
  }

  return { locate, current, mark, takeOver };
}
