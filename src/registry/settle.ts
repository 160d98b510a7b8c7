import { type Clock, MINUTE } from "../clock.ts";
import { UserError } from "../errors.ts";
import type { Repository } from "../repository.ts";
import type { Backend, CheckpointInfo, CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import { differing, onRestore } from "../sandbox/options.ts";
import type { Booter, Found } from "./boot.ts";
import type { Directory } from "./directory.ts";
import type { History } from "./history.ts";
import type { Assignment, Markers } from "./marker.ts";
import { NETWORK_DROPPED_NOTICE, noSandbox, passedOverNotice, restoredNotice, startedAnewNotice } from "./notices.ts";
import { checkpointsOf } from "./slots.ts";

/** A checkpoint may have to boot twice, since the options to boot it with are inside it. */
const MOST_REBOOTS = 2;
const NEWS_MS = 15 * MINUTE;

interface Parts extends Pick<Booter, "boot"> {
  backend: Pick<Backend, "checkpoints">;
  channels: Pick<Channels, "peek" | "keep">;
  directory: Directory;
  history: History;
  markers: Markers;
  clock: Clock;
  sleeps: boolean;
  allowPrivateNetwork: boolean;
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

export type Settler = ReturnType<typeof createSettler>;

/** Starts or restores a repository's sandbox, makes it ready for calls, and says what became of the last one. */
export function createSettler(parts: Parts) {
  const { backend, channels, directory, history, markers, clock, allowPrivateNetwork, boot, tell } = parts;
  const located = new Map<string, Located>();

  /** `inherited` is known once a first boot has shown the checkpoint's marker. */
  async function start(repository: Repository, all: CheckpointInfo[], newSandbox?: NewSandbox, inherited = {}) {
    const [checkpoint] = checkpointsOf(repository, all);
    const asked = newSandbox?.options ?? {};
    if (checkpoint) return boot(repository, onRestore(inherited, asked, allowPrivateNetwork), checkpoint);
    if (!newSandbox) throw noSandbox(repository);
    await newSandbox.check();
    return boot(repository, asked, undefined);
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
      const wanted = inherited ? onRestore(inherited, given, allowPrivateNetwork) : given;
      const fits = differing(parts.forBackend(wanted), given).length === 0;
      if (!fits && reboots < MOST_REBOOTS) {
        await directory.destroy(info.id);
        found = await start(repository, await backend.checkpoints(), newSandbox, wanted);
        continue;
      }
      const options = fits ? wanted : given;
      if (!assignment.marked) await mark(info, { ...assignment, options });
      else directory.remember({ info, assignment: { ...assignment, untended: false } });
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

  /** The sandbox that was settled on for this key, while it still holds that repository. */
  function settled(key: string): Located | undefined {
    const seen = located.get(key);
    return seen && directory.heldBy(seen.info.id)?.key === key ? seen : undefined;
  }

  return { start, mark, hold, settle, sortOut, settled };
}
