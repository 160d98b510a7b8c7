import { parseRepository, type Repository } from "../repository.ts";
import type { CheckpointInfo } from "../sandbox/backend.ts";
import { CHECKPOINT_PREFIX, checkpointsOf } from "./slots.ts";

const AT_ONCE = 10;

/** The repository as GitHub names it now. It is the same one when GitHub cannot say. */
export type CurrentName = (repository: Repository) => Promise<Repository>;

const LABEL = new RegExp(`^${CHECKPOINT_PREFIX}\\w+-([\\w-]+)\\.(\\.*[\\w-][\\w.-]*)?$`);

/** `name` stands in for the repository's name that the checkpoint's has. */
function guess(checkpoint: CheckpointInfo, serverUrl: string, name?: string): Repository | undefined {
  const [, owner, rest] = LABEL.exec(checkpoint.name) ?? [];
  const tried = name ?? rest;
  const repository = owner && tried ? parseRepository(`${serverUrl}/${owner}/${tried}.git`, serverUrl) : undefined;
  return repository && checkpointsOf(repository, [checkpoint]).length > 0 ? repository : undefined;
}

/**
 * The repository whose automatic checkpoint this is. It can have several. A long name is cut short in there, and
 * cannot be read back.
 */
export const repositoryOfCheckpoint = (checkpoint: CheckpointInfo, serverUrl: string) => guess(checkpoint, serverUrl);

/**
 * The repositories that have a checkpoint. One whose name is cut short is found if it is among `hints`, or has the
 * name of `wanted` under another owner, as before a transfer.
 */
export function sleepersIn(all: CheckpointInfo[], wanted: Repository, hints: Repository[], serverUrl: string) {
  const read = all.flatMap((one) => guess(one, serverUrl) ?? guess(one, serverUrl, wanted.name) ?? []);
  return [...read, ...hints.filter((hint) => checkpointsOf(hint, all).length > 0)];
}

/** The one among `held` that has since been renamed to `repository`. */
export async function findFormerName(
  repository: Repository,
  held: Repository[],
  currentName: CurrentName,
): Promise<Repository | undefined> {
  const others = [...new Map(held.map((other) => [other.key, other])).values()];
  for (let start = 0; start < others.length; start += AT_ONCE) {
    const batch = others.slice(start, start + AT_ONCE);
    const names = await Promise.all(batch.map(currentName));
    const former = batch[names.findIndex(({ key }) => key === repository.key)];
    if (former) return former;
  }
  return undefined;
}
