// Undo puts files back and leaves git's state alone. A merge whose files it took back is therefore still open, and to
// conclude it would record the other side's commits without their changes.
import { rmSync, statSync, writeFileSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { type Operation, signOf } from "./head.ts";

const markOf = (gitDir: string) => `${gitDir}/sandbox-undone`;

export function describeUndone(operation: Operation): string {
  const end = { merge: "git reset", conflict: "git reset", bisect: "git bisect reset" };
  const command = new Map(Object.entries(end)).get(operation) ?? `git ${operation} --abort`;
  const after = command === "git reset" ? "which keeps these files" : "then undo again";
  return `The ${operation} that began since then is still open, though its changes are undone. End it with \`${command}\`, ${after}.`;
}

export function markUndone(gitDir: string, isUndone: boolean): void {
  if (isUndone) writeFileSync(markOf(gitDir), "");
  else rmSync(markOf(gitDir), { force: true });
}

/** A mark that is older than the operation is an earlier one's. */
export function refuseUndone(gitDir: string, operation: Operation | undefined): void {
  const timeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sign = signOf(gitDir);
  if (!operation || !sign || timeOf(markOf(gitDir)) < timeOf(`${gitDir}/${sign[0]}`)) return;
  throw new UserError(`Nothing was committed, since that would revert the other side. ${describeUndone(operation)}`);
}
