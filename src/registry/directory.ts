import type { Clock } from "../clock.ts";
import { hasCode } from "../errors.ts";
import type { Repository } from "../repository.ts";
import type { Backend, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Candidate } from "./choose.ts";
import type { Assignment, Identity, Markers } from "./marker.ts";

const AT_ONCE = 6;
/** By this age a live sandbox is in every listing. */
const LISTED_MS = 10 * 60_000;
const GONE_KEPT = 1000;

interface Parts {
  backend: Backend;
  channels: Channels;
  markers: Markers;
  clock: Clock;
  /** Shared with whoever must answer for a sandbox without waiting. */
  identities: Map<string, Identity>;
}

const isSettled = (assignment: Assignment | undefined) => assignment?.marked && !assignment.untended;

export type Directory = ReturnType<typeof createDirectory>;

/** Whose each live sandbox is. Reading one wakes it and costs a request, so each is read once. */
export function createDirectory({ backend, channels, markers, clock, identities }: Parts) {
  const reading = new Map<string, Promise<Identity>>();
  /** A listing can lag behind a sandbox's end. */
  const gone = new Set<string>();
  /** Since when each has failed to be read. */
  const unreadable = new Map<string, number>();
  /** For an older sandbox of a repository, the one that is in use. */
  const supersededBy = new Map<string, string>();
  const twinsOf = (id: string) => [...supersededBy].flatMap(([twin, holder]) => (holder === id ? twin : []));

  function setTwins(id: string, twins: string[]): void {
    for (const earlier of [id, ...twinsOf(id)]) supersededBy.delete(earlier);
    for (const twin of twins) supersededBy.set(twin, id);
  }

  /** The repository whose one sandbox this is. */
  function heldBy(id: string): Repository | undefined {
    const assignment = identities.get(id)?.assignment;
    return isSettled(assignment) && !supersededBy.has(id) ? assignment?.repository : undefined;
  }

  function remember(identity: Identity): Identity {
    const { id } = identity.info;
    channels.reattach(id);
    unreadable.delete(id);
    identities.set(id, identity);
    return identity;
  }

  function forget(id: string): void {
    identities.delete(id);
    unreadable.delete(id);
    setTwins(id, []);
    channels.release(id);
    gone.add(id);
    for (const oldest of gone) if (gone.size > GONE_KEPT) gone.delete(oldest);
  }

  function read(id: string, ownClaim?: string): Promise<Identity> {
    const identity =
      (ownClaim ? undefined : reading.get(id)) ??
      channels
        .peek(id, "identify", null)
        .then(({ reply, info }) => remember(markers.identify(reply, info, ownClaim)))
        .finally(() => reading.delete(id));
    reading.set(id, identity);
    return identity;
  }

  /** What is known stands, unless it is an open question about a repository that `isAsked` about. */
  async function examine(info: SandboxInfo, isAsked: (key: string) => boolean): Promise<Candidate | undefined> {
    if (info.status === "creating") return { info };
    const known = identities.get(info.id);
    const unsettled = isSettled(known?.assignment) ? undefined : known?.assignment?.repository.key;
    const isOpen = [unsettled, known?.disputed].some((key) => key !== undefined && isAsked(key));
    if (known && !isOpen) return known;
    return read(info.id).catch((failure) => {
      if (hasCode(failure, "gone")) return undefined;
      const failingSince = unreadable.get(info.id) ?? clock.now();
      unreadable.set(info.id, failingSince);
      return { info, failure, failingSince };
    });
  }

  const identifyAll = (live: SandboxInfo[], key?: string) => examineAll(live, (other) => other === key);

  async function examineAll(live: SandboxInfo[], isAsked: (key: string) => boolean): Promise<Candidate[]> {
    const candidates: Candidate[] = [];
    const queue = live.values();
    const work = async () => {
      for (const info of queue) {
        const candidate = await examine(info, isAsked);
        if (candidate) candidates.push(candidate);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    return candidates;
  }

  return {
    remember,
    forget,
    read,
    identifyAll,
    heldBy,
    twinsOf,
    setTwins,
    /** Reads again every sandbox whose repository is an open question. */
    review: (live: SandboxInfo[]) => examineAll(live, () => true),
    /** For a listing, which can do without one that has failed before. */
    identifyReadable: (live: SandboxInfo[]) => identifyAll(live.filter(({ id }) => !unreadable.has(id))),
    failingSince: (id: string) => unreadable.get(id),
    known: (id: string) => identities.get(id),
    /** The repositories of the sandboxes that have been read. */
    held: () => [...identities.values()].flatMap(({ assignment }) => (assignment?.marked ? assignment.repository : [])),
    async identify(id: string): Promise<Identity> {
      const known = identities.get(id);
      return known && known.assignment?.marked !== false ? known : read(id);
    },
    async live(): Promise<SandboxInfo[]> {
      const live = (await backend.list()).filter(({ id }) => !gone.has(id));
      const listed = new Set(live.map(({ id }) => id));
      for (const [id, { info }] of identities) {
        // A repository's sandbox is forgotten when a call finds it gone.
        if (!heldBy(id) && !listed.has(id) && clock.now() - info.createdAt > LISTED_MS) forget(id);
      }
      return live;
    },

    async destroy(id: string): Promise<void> {
      await backend.destroy(id).catch((error) => {
        if (!hasCode(error, "gone")) throw error;
      });
      forget(id);
    },
  };
}
