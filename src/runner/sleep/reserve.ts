// A sleep and the wake after it each write a small file, and a sandbox with a full disk must still stop billing.
import { rmSync, statSync, writeFileSync } from "node:fs";
import { hasCode } from "../../errors.ts";
import { STATE_DIR } from "../../protocol/messages.ts";
import { freeBytes, isDiskFull } from "../state.ts";

const RESERVE = `${STATE_DIR}/reserve`;
const RESERVE_BYTES = 128 * 1024;

/** Sets room aside. On a disk that is nearly full, it takes half of what there is. */
export function keepReserve(): void {
  const held = statSync(RESERVE, { throwIfNoEntry: false })?.size ?? 0;
  const wanted = Math.min(RESERVE_BYTES, Math.floor((held + freeBytes()) / 2));
  try {
    if (wanted > held) writeFileSync(RESERVE, Buffer.alloc(wanted - held), { flag: "a" });
  } catch (error) {
    // The next use tries again.
    if (!hasCode(error, "ENOSPC") && !hasCode(error, "ENOENT")) throw error;
  }
}

export function spendReserveIfFull(): void {
  if (isDiskFull()) rmSync(RESERVE, { force: true });
}
