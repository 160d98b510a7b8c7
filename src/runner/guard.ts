import { existsSync } from "node:fs";
import { UserError } from "../errors.ts";
import { type Place, STATE_DIR } from "../protocol/messages.ts";
import { checkUnsealed } from "./seal.ts";
import { readIfThere } from "./state.ts";

export const JOURNAL = `${STATE_DIR}/journal`;

/** Call it under the lock that the change takes. */
export function checkWritable(place: Place | undefined): void {
  checkUnsealed();
  checkBranch(place);
}

export const isSwitching = (place: Place | undefined) => place?.branch !== undefined && existsSync(JOURNAL);

/** Keeps two chats from writing on each other's branch. */
export function checkBranch(place: Place | undefined): void {
  if (place?.branch === undefined) return;
  if (isSwitching(place)) {
    throw new UserError("A branch switch was cut short. The work is safe: call repository_prepare to finish it.");
  }
  const prepared = readIfThere(`${STATE_DIR}/branch`)?.replace(/\n$/, "");
  if (prepared === place.branch) return;
  if (!prepared) throw new UserError("The repository is not prepared yet. Call repository_prepare first.");
  throw new UserError(
    `Nothing was done: the worktree has since been prepared for the branch ${prepared}. The work on ${place.branch} ` +
      `is safe. If you made that switch, use the handle that ends in #${prepared}. If not, another chat may be at ` +
      "work here, so ask the user before you switch back with repository_prepare.",
  );
}
