import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { UserError } from "../errors.ts";

/** In memory, so that no checkpoint or fork holds it. */
const SEAL = "/dev/shm/sandbox-seal";
/** A seal runs out, in case its server dies before the sandbox does. */
const SEAL_MS = 60_000;

export const isSealed = () => Date.now() - (statSync(SEAL, { throwIfNoEntry: false })?.mtimeMs ?? 0) < SEAL_MS;

export function setSealed(sealed: boolean): void {
  mkdirSync("/dev/shm", { recursive: true });
  if (sealed) writeFileSync(SEAL, "");
  else rmSync(SEAL, { force: true });
}

/** Every change calls this first, under the lock that it takes. */
export function checkUnsealed(): void {
  if (!isSealed()) return;
  throw new UserError("Nothing was done: the sandbox is being destroyed. See sandbox_list in a minute.");
}
