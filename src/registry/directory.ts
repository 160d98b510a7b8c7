import { hasCode } from "../errors.ts";
import type { Backend, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Candidate } from "./choose.ts";
import type { Identity, Markers } from "./marker.ts";

const AT_ONCE = 6;
/** By this age a live sandbox is in every listing. */
const LISTED_MS = 10 * 60_000;
const GONE_KEPT = 1000;

interface Parts {
  backend: Backend;
  channels: Channels;
  markers: Markers;
  /** Shared with whoever must answer for a sandbox without waiting. */
  identities: Map<string, Identity>;
}

export type Directory = ReturnType<typeof createDirectory>;

/** Whose each live sandbox is. Reading one wakes it and costs a request, so each is read once. */
export function createDirectory({ backend, channels, markers, identities }: Parts) {
  const reading = new Map<string, Promise<Identity>>();
  /** A listing can lag behind a sandbox's end. */
  const gone = new Set<string>();
  const unreadable = new Set<string>();

  function remember(identity: Identity): Identity {
    const { id } = identity.info;
    channels.reattach(id);
    identities.set(id, identity);
    return identity;
  }

  function forget(id: string): void {
    identities.delete(id);
    unreadable.delete(id);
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

  /** What is known stands, unless it is an open question about the repository `key`. */
  async function examine(info: SandboxInfo, key: string | undefined): Promise<Candidate | undefined> {
    if (info.status === "creating") return { info };
    const known = identities.get(info.id);
    const unmarked = known?.assignment?.marked === false && known.assignment.repository.key === key;
    if (known && !unmarked && (key === undefined || known.disputed !== key)) return known;
    return read(info.id).catch((failure) => {
      if (hasCode(failure, "gone")) return undefined;
      unreadable.add(info.id);
      return { info, failure };
    });
  }

  async function identifyAll(live: SandboxInfo[], key?: string): Promise<Candidate[]> {
    const candidates: Candidate[] = [];
    const queue = live.values();
    const work = async () => {
      for (const info of queue) {
        const candidate = await examine(info, key);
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
    /** For a listing, which can do without one that has failed before. */
    identifyReadable: (live: SandboxInfo[]) => identifyAll(live.filter(({ id }) => !unreadable.has(id))),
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
      for (const [id, { info, assignment }] of identities) {
        // A repository's sandbox is forgotten when a call finds it gone.
        if (!assignment && !listed.has(id) && Date.now() - info.createdAt > LISTED_MS) identities.delete(id);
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
