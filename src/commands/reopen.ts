import { CHECKPOINT_PREFIX } from "../registry/slots.ts";
import type { Backend } from "../sandbox/backend.ts";
import type { Product } from "./assemble.ts";

async function isInUse(backend: Backend): Promise<boolean> {
  if ((await backend.list()).length > 0) return true;
  return (await backend.checkpoints()).some(({ name }) => name.startsWith(CHECKPOINT_PREFIX));
}

/**
 * Opens the project's environments that have something to look after, which no call may name for a long time.
 * The rest stay closed, since an open one costs requests every hour.
 */
export async function reopenProject({ railway, environment }: Product, projectId: string): Promise<void> {
  if (!railway) return;
  for (const environmentId of await railway.environmentsOf(projectId)) {
    if (await isInUse(railway.backend(environmentId))) await environment({ environmentId });
  }
}
