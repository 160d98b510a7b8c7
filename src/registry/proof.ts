import { UserError } from "../errors.ts";
import { MOST_DIFFERENCES } from "../protocol/lifecycle.ts";
import type { Ask } from "../sandbox/keeper.ts";
import { type AskCopy, SCAN_MS } from "./copies.ts";

export type Proof = ReturnType<typeof createProof>;

/** Shows that a checkpoint comes back whole, by booting a copy from it while the original still runs. */
export function createProof(askCopy: AskCopy) {
  let hasPassed = false;

  return {
    /** Whether this server has seen every file of a checkpoint come back. */
    hasPassed: () => hasPassed,

    /** `original` reaches the sandbox that the checkpoint was taken of, for the sleep that `nonce` names. */
    async run(checkpoint: string, nonce: string, original: Ask): Promise<void> {
      const differences = await askCopy(checkpoint, "compareFiles", nonce);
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
