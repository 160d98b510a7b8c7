import type { Repository } from "../repository.ts";
import type { CheckpointInfo } from "../sandbox/backend.ts";
import type { AskCopy } from "./copies.ts";
import type { History } from "./history.ts";
import type { Markers } from "./marker.ts";
import { repositoryOfCheckpoint } from "./renames.ts";
import { checkpointsOf, isCutShortFor, isSpare } from "./slots.ts";

interface Parts {
  history: History;
  markers: Pick<Markers, "repositoryIn">;
  askCopy: AskCopy;
  serverUrl: string;
}

export type Sleepers = ReturnType<typeof createSleepers>;

/** Tells whose an automatic checkpoint is, even if its name does not say. The hash in the name checks each answer. */
export function createSleepers({ history, markers, askCopy, serverUrl }: Parts) {
  /** `name` is one more to try under the checkpoint's owner. */
  function guess(checkpoint: CheckpointInfo, name?: string): Repository | undefined {
    const seen = history.repositories().find((repository) => checkpointsOf(repository, [checkpoint]).length > 0);
    return seen ?? repositoryOfCheckpoint(checkpoint, serverUrl) ?? repositoryOfCheckpoint(checkpoint, serverUrl, name);
  }

  /** Costs a boot, once, if no guess is right. */
  async function whose(checkpoint: CheckpointInfo): Promise<Repository | undefined> {
    const guessed = guess(checkpoint);
    if (guessed) return guessed;
    const named = markers.repositoryIn((await askCopy(checkpoint.name, "identify", null)).marker);
    if (named) history.heardOf(named);
    return guess(checkpoint);
  }

  return {
    whose,

    /** The repositories with a checkpoint that `wanted` could once have been, by a rename or a transfer. */
    async before(wanted: Repository, all: CheckpointInfo[]): Promise<Repository[]> {
      const found: Repository[] = [];
      for (const checkpoint of all) {
        const isWorthBoot = isCutShortFor(wanted.owner, checkpoint) && !isSpare(checkpoint);
        const guessed = guess(checkpoint, wanted.name);
        const repository = guessed ?? (isWorthBoot ? await whose(checkpoint).catch(() => undefined) : undefined);
        if (repository) found.push(repository);
      }
      return found;
    },
  };
}
