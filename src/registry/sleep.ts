import { randomUUID } from "node:crypto";
import type { Clock } from "../clock.ts";
import { hasCode } from "../errors.ts";
import { type Repository, worktreeOf } from "../repository.ts";
import type { Ask } from "../sandbox/keeper.ts";
import { Refusal } from "../sandbox/railway/failures.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { SCAN_MS } from "./copies.ts";
import type { Directory } from "./directory.ts";
import type { History } from "./history.ts";
import type { Proof } from "./proof.ts";

export interface SleepParts {
  checkpoints: Pick<Checkpoints, "save" | "remove" | "removeAll">;
  proof: Proof;
  directory: Pick<Directory, "destroy">;
  history: Pick<History, "endedEmpty">;
  clock: Clock;
}

interface Sleeper {
  id: string;
  repository: Repository;
  /** Its last use. */
  usedAt: number;
  /** Whether an earlier try failed. */
  isRetry: boolean;
  ask: Ask;
}

/**
 * Checkpoints an idle sandbox, and only then destroys it. Call it in the sandbox's turn. Until the seal, nothing holds
 * a call up: any use calls the sleep off, and this resolves to false.
 */
export async function putToSleep(sleeper: Sleeper, parts: SleepParts): Promise<boolean> {
  const { id, repository, usedAt, isRetry, ask } = sleeper;
  const { checkpoints, proof, directory, history, clock } = parts;
  const nonce = randomUUID();
  if (!(await ask("windDown", { usedAt, nonce }))) return false;

  // What cannot be looked through counts as work.
  const work = await ask("unsavedWork", worktreeOf(repository), SCAN_MS).catch(() => undefined);
  const hasWork = work?.length !== 0;
  const needsProof = hasWork && !proof.hasPassed();
  if (needsProof) await ask("recordFiles", null, SCAN_MS);

  const { unsaved: version, ...activity } = await ask("activity", { now: clock.now() });
  if (!version || activity.usedAt !== usedAt) return false;
  await ask("sync", null);
  const saved = await checkpoints.save(id, repository, hasWork ? "asleep" : "spare").catch((error) => {
    // One lost request is not worth a database outside the worktrees, or the installed dependencies.
    const isLasting = isRetry || error instanceof Refusal;
    if (hasWork || !isLasting || hasCode(error, "gone")) throw error;
  });
  if (saved && hasWork && (needsProof || !saved.wasAnswered)) await proof.run(saved.name, nonce, ask);

  // A turn ends with its channel, which may have dropped during the capture.
  if (!(await ask("takeTurn", clock.now()))) return false;
  // An older checkpoint would bring back work that has since been pushed or discarded.
  await (saved ? checkpoints.remove(saved.older) : checkpoints.removeAll(repository));
  if (!(await ask("sealForSleep", { usedAt, version }))) return false;
  // If this fails it may still take effect, so the seal is left to run out.
  await directory.destroy(id);
  if (!hasWork) history.endedEmpty(repository);
  return true;
}
