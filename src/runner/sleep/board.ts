import { existsSync, mkdirSync, readdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { hasCode } from "../../errors.ts";

/** Where replicas leave word for each other. It is in memory, so no checkpoint or fork holds it. */
export const BOARD = "/dev/shm/sandbox-board";
/** Longer than the slowest checkpoint and its proof. */
const TURN_MS = 15 * 60_000;
const OWN_TURN = `turn-${process.pid}`;

/** A symlink holds the time without a block of its own, so this works when memory for files is used up. */
function post(name: string, time: number): void {
  const draft = `${BOARD}/draft-${process.pid}`;
  mkdirSync(BOARD, { recursive: true });
  rmSync(draft, { force: true });
  symlinkSync(String(time), draft);
  renameSync(draft, `${BOARD}/${name}`);
}

function timeOf(name: string): number {
  try {
    return Number(readlinkSync(`${BOARD}/${name}`)) || 0;
  } catch (error) {
    if (hasCode(error, "ENOENT")) return 0;
    throw error;
  }
}

/** The last use through any server, or 0 if none is on record. */
export const lastUse = () => timeOf("used");

export function recordUse(time: number): void {
  if (time > lastUse()) post("used", time);
}

/** Whether a call has come. `lastUse` cannot tell, since it also holds the start of the idle time. */
export const wasCalled = () => timeOf("called") > 0;
export const recordCall = (time: number) => post("called", time);

/** A turn ends with its runner, and so with its server. */
function othersTurns(): string[] {
  const isHeld = (name: string) => name.startsWith("turn-") && existsSync(`/proc/${name.slice("turn-".length)}`);
  return readdirSync(BOARD).filter((name) => name !== OWN_TURN && isHeld(name));
}

export const isUntended = () => timeOf("tended") === 0;
export const endTurn = () => rmSync(`${BOARD}/${OWN_TURN}`, { force: true });

/** Each posts before it looks, so two that ask at once never both get it. */
export function takeTurn(now: number): boolean {
  post(OWN_TURN, now);
  const isTaken = othersTurns().some((name) => now - timeOf(name) < TURN_MS);
  if (isTaken) endTurn();
  else post("tended", now);
  return !isTaken;
}
