import { parseRepository, type Repository } from "../repository.ts";
import type { CheckpointInfo } from "../sandbox/backend.ts";
import { CHECKPOINT_PREFIX, checkpointNameOf } from "./marker.ts";

const AT_ONCE = 10;

/** The repository as GitHub names it now. It is the same one when GitHub cannot say. */
export type CurrentName = (repository: Repository) => Promise<Repository>;

/** The repository whose automatic checkpoint this is. A long name is cut short in there, and cannot be read back. */
export function repositoryOfCheckpoint({ name }: CheckpointInfo, serverUrl: string): Repository | undefined {
  const [, owner, rest] = new RegExp(`^${CHECKPOINT_PREFIX}\\w+-([\\w-]+)\\.(\\.*[\\w-][\\w.-]*)$`).exec(name) ?? [];
  const repository = owner && rest ? parseRepository(`${owner}/${rest}.git`, serverUrl) : undefined;
  return repository && checkpointNameOf(repository) === name ? repository : undefined;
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
