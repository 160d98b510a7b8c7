import { hasCode } from "../errors.ts";
import type { Backend, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Sighting } from "./choose.ts";
import type { Identity, Notary } from "./marker.ts";

const AT_ONCE = 6;
/** By this age a live sandbox is in every listing. */
const LISTED_MS = 10 * 60_000;
const GONE_KEPT = 1000;

interface Parts {
  backend: Backend;
  channels: Channels;
  notary: Notary;
  /** Shared with whoever must answer for a sandbox without waiting. */
  identities: Map<string, Identity>;
}

export type Directory = ReturnType<typeof createDirectory>;

/** Whose each live sandbox is. Reading one wakes it and costs a request, so each is read once. */
export function createDirectory({ backend, channels, notary, identities }: Parts) {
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
        .then(({ reply, info }) => remember(notary.identify(reply, info, ownClaim)))
        .finally(() => reading.delete(id));
    reading.set(id, identity);
    return identity;
  }

  /** What is known stands, unless it is an open question about the repository `key`. */
  async function sight(info: SandboxInfo, key: string | undefined): Promise<Sighting | undefined> {
    if (info.status === "creating") return { info };
    const known = identities.get(info.id);
    const unmarked = known?.tenant?.marked === false && known.tenant.repository.key === key;
    if (known && !unmarked && (key === undefined || known.disputed !== key)) return known;
    return read(info.id).catch((failure) => {
      if (hasCode(failure, "gone")) return undefined;
      unreadable.add(info.id);
      return { info, failure };
    });
  }

  async function survey(live: SandboxInfo[], key?: string): Promise<Sighting[]> {
    const sightings: Sighting[] = [];
    const queue = live.values();
    const work = async () => {
      for (const info of queue) {
        const sighting = await sight(info, key);
        if (sighting) sightings.push(sighting);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    return sightings;
  }

  return {
    remember,
    forget,
    read,
    survey,
    /** For a listing, which can do without one that has failed before. */
    glance: (live: SandboxInfo[]) => survey(live.filter(({ id }) => !unreadable.has(id))),
    known: (id: string) => identities.get(id),
    async identify(id: string): Promise<Identity> {
      const known = identities.get(id);
      return known && known.tenant?.marked !== false ? known : read(id);
    },
    async live(): Promise<SandboxInfo[]> {
      const live = (await backend.list()).filter(({ id }) => !gone.has(id));
      const listed = new Set(live.map(({ id }) => id));
      for (const [id, { info, tenant }] of identities) {
        // A repository's sandbox is forgotten when a call finds it gone.
        if (!tenant && !listed.has(id) && Date.now() - info.createdAt > LISTED_MS) identities.delete(id);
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
