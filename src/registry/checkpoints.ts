import type { Clock } from "../clock.ts";
import type { Repository } from "../repository.ts";
import type { Backend, CheckpointInfo } from "../sandbox/backend.ts";
import { Outage, QUOTA, refused } from "../sandbox/railway/failures.ts";
import { checkpointsOf, isSpare, newestFirst, nextName, type Occasion } from "./slots.ts";

/** The pauses before each look for a checkpoint whose request got no answer. Each look is a request. */
const CONFIRM_MS = [0, 15_000, 45_000, 120_000];

interface Parts {
  backend: Pick<Backend, "checkpoints" | "checkpoint" | "deleteCheckpoint">;
  clock: Clock;
}

export interface Saved {
  name: string;
  /** False if only the list shows it, where it could also be an earlier capture that finished late. */
  wasAnswered: boolean;
  /** Whether it took more requests than usual. */
  wasCostly: boolean;
  /** The repository's older checkpoints that are still there. */
  older: CheckpointInfo[];
}

export type Checkpoints = ReturnType<typeof createCheckpoints>;

const isSame = (a: CheckpointInfo, b: CheckpointInfo) => a.name === b.name && a.createdAt === b.createdAt;

/** Takes and deletes checkpoints, through answers that get lost and a quota that fills up. */
export function createCheckpoints({ backend, clock }: Parts) {
  /** What renamed repositories left under their former names, by their new keys. */
  const inherited = new Map<string, CheckpointInfo[]>();

  const inheritedBy = ({ key }: Repository, all: CheckpointInfo[]) =>
    all.filter((checkpoint) => inherited.get(key)?.some((other) => isSame(checkpoint, other)));

  /** Oldest first, so that whatever a failure leaves is the newest. */
  async function remove(checkpoints: CheckpointInfo[]): Promise<void> {
    for (const { name } of checkpoints.toSorted(newestFirst).reverse()) await backend.deleteCheckpoint(name);
  }

  /** A capture can outlast Railway's proxy, and still succeed. It then has a time that it did not have before. */
  async function appears(name: string, before: CheckpointInfo[]): Promise<boolean> {
    for (const pause of CONFIRM_MS) {
      await clock.wait(pause);
      const now = (await backend.checkpoints().catch(() => [])).find((checkpoint) => checkpoint.name === name);
      if (now && !before.some((earlier) => isSame(earlier, now))) return true;
    }
    return false;
  }

  /** `all` is a fresh list. Resolves to whether the request was answered. */
  async function capture(id: string, name: string, all: CheckpointInfo[]): Promise<boolean> {
    try {
      await backend.checkpoint(id, name);
      return true;
    } catch (error) {
      if (error instanceof Outage && (await appears(name, all))) return false;
      const spare = all.filter(isSpare).sort(newestFirst).at(-1);
      if (!spare || !refused(error, QUOTA)) throw error;
      await backend.deleteCheckpoint(spare.name);
      return capture(
        id,
        name,
        all.filter((checkpoint) => checkpoint !== spare),
      );
    }
  }

  /** Call it in the sandbox's turn. It keeps the checkpoint before this one, whose name the next one takes. */
  async function save(id: string, repository: Repository, occasion: Occasion): Promise<Saved> {
    const all = await backend.checkpoints();
    const own = checkpointsOf(repository, all);
    const wanted = nextName(repository, occasion, own[0]);
    let name = wanted;
    let wasFull = false;
    const wasAnswered = await capture(id, name, all).catch(async (error) => {
      // With no room for another, an older one gives way. The only one is replaced, which is better than no save.
      const [newest, ...older] = own.filter((checkpoint) => !isSpare(checkpoint));
      if (!newest || !refused(error, QUOTA)) throw error;
      wasFull = true;
      if (older.length > 0) await remove(older);
      else if (newest.name === wanted || occasion === "spare") throw error;
      else name = newest.name;
      return capture(id, name, own);
    });
    const others = own.filter((checkpoint) => checkpoint.name !== name);
    const older = occasion === "awake" ? others.slice(0, 1) : others;
    // What cannot be deleted now is met again by the next save.
    await remove([...others.slice(older.length), ...inheritedBy(repository, all)]).catch(() => {});
    return { name, wasAnswered, wasCostly: !wasAnswered || wasFull, older };
  }

  return {
    capture,
    save,
    remove,

    async removeAll(repository: Repository): Promise<void> {
      const all = await backend.checkpoints();
      await remove([...checkpointsOf(repository, all), ...inheritedBy(repository, all)]);
    },

    /** Deletes the checkpoints of a repository's former name, as soon as its new name has one. */
    async retire(former: Repository, repository: Repository): Promise<void> {
      const all = await backend.checkpoints();
      inherited.set(repository.key, checkpointsOf(former, all));
      if (checkpointsOf(repository, all).length > 0) await remove(inheritedBy(repository, all));
    },
  };
}
