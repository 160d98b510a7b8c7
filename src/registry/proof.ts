import { MINUTE } from "../clock.ts";
import { UserError } from "../errors.ts";
import { MOST_DIFFERENCES } from "../protocol/lifecycle.ts";
import type { Backend } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Ask } from "../sandbox/keeper.ts";
import type { Directory } from "./directory.ts";

/** For what reads every file of the worktrees. */
export const SCAN_MS = 5 * MINUTE;
/** If the server dies meanwhile, Railway ends the copy after this long. Every plan allows it. */
const COPY_IDLE_MINUTES = 5;

interface Parts {
  backend: Pick<Backend, "create">;
  channels: Pick<Channels, "peek">;
  directory: Pick<Directory, "destroy">;
}

export type Proof = ReturnType<typeof createProof>;

/** Shows that a checkpoint comes back whole, by booting a copy from it while the original still runs. */
export function createProof({ backend, channels, directory }: Parts) {
  let hasPassed = false;

  async function differencesInCopy(checkpoint: string, nonce: string): Promise<string[] | null> {
    const creation = { source: { checkpoint }, options: {}, preferredIdleMinutes: COPY_IDLE_MINUTES, variables: {} };
    const { id } = await backend.create(creation);
    try {
      return (await channels.peek(id, "compareFiles", nonce, SCAN_MS)).reply;
    } finally {
      await directory.destroy(id).catch(() => {});
    }
  }

  return {
    /** Whether this server has seen every file of a checkpoint come back. */
    hasPassed: () => hasPassed,

    /** `original` reaches the sandbox that the checkpoint was taken of, for the sleep that `nonce` names. */
    async run(checkpoint: string, nonce: string, original: Ask): Promise<void> {
      const differences = await differencesInCopy(checkpoint, nonce);
      if (!differences) throw new UserError("A trial restore of its checkpoint lacked the last changes.");
      // A daemon that the server could not stop may have changed a file in the original too.
      const isExplicable = differences.length > 0 && differences.length < MOST_DIFFERENCES;
      const moving = isExplicable ? await original("compareFiles", nonce, SCAN_MS) : [];
      const damaged = differences.find((path) => !moving?.includes(path));
      if (damaged)
        throw new UserError(`A trial restore of its checkpoint did not bring back ${damaged.slice(0, 200)}.`);
      hasPassed = true;
    },
  };
}
