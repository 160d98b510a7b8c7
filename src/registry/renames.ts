import { parseRepository, type Repository } from "../repository.ts";
import type { CheckpointInfo } from "../sandbox/backend.ts";
import { checkpointsOf, labelOf } from "./slots.ts";

const AT_ONCE = 10;

/** The repository as GitHub names it now. It is the same one when GitHub cannot say. */
export type CurrentName = (repository: Repository) => Promise<Repository>;

/**
 * The repository whose automatic checkpoint this is. It can have several. A long name is cut short in there, and
 * cannot be read back, but `name` can be tried in its place.
 */
export function repositoryOfCheckpoint(checkpoint: CheckpointInfo, serverUrl: string, name?: string) {
  const [, owner, rest] = /^([\w-]+)\.(\.*[\w-][\w.-]*)?$/.exec(labelOf(checkpoint) ?? "") ?? [];
  const tried = name ?? rest;
  const repository = owner && tried ? parseRepository(`${serverUrl}/${owner}/${tried}.git`, serverUrl) : undefined;
  return repository && checkpointsOf(repository, [checkpoint]).length > 0 ? repository : undefined;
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
