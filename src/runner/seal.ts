import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { UserError } from "../errors.ts";

/** In memory, so that no checkpoint or fork holds them. */
const SEALS = { destroy: "/dev/shm/sandbox-seal", sleep: "/dev/shm/sandbox-sleep-seal" };
/** A seal runs out, in case its server dies before the sandbox does. */
const SEAL_MS = 60_000;

type Purpose = keyof typeof SEALS;

export function isSealedFor(purpose: Purpose): boolean {
  const sealedAt = statSync(SEALS[purpose], { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return Date.now() - sealedAt < SEAL_MS;
}

export const isSealed = () => isSealedFor("destroy") || isSealedFor("sleep");

export function setSealed(purpose: Purpose, sealed: boolean): void {
  mkdirSync("/dev/shm", { recursive: true });
  if (sealed) writeFileSync(SEALS[purpose], "");
  else rmSync(SEALS[purpose], { force: true });
}

/** Every change calls this first, under the lock that it takes. */
export function checkUnsealed(): void {
  if (isSealedFor("destroy")) {
    throw new UserError("Nothing was done: a call to destroy the sandbox is under way.", "pending");
  }
  if (isSealedFor("sleep")) {
    throw new UserError("Nothing was done: the sandbox was just going to sleep. Repeat the call, which wakes it.");
  }
}
