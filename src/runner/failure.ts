import { hasCode, messageOf, UserError } from "../errors.ts";

export const DISK_FULL = "The sandbox's disk is full. Delete files with sandbox_exec (du -sh finds them), then retry.";

export const isNoSpace = (error: unknown) => hasCode(error, "ENOSPC") || hasCode(error, "EDQUOT");

/** Words for an error that no operation expected. Node's own message names the call and the path. */
export function explainFailure(error: unknown): UserError {
  if (error instanceof UserError) return error;
  if (isNoSpace(error)) return new UserError(DISK_FULL);
  if (hasCode(error, "EROFS"))
    return new UserError(`${messageOf(error)}. Write under /root or /tmp; a path in the worktree has no leading /.`);
  if (hasCode(error, "E2BIG")) return new UserError("The command and its env are too long. Put them in a script file.");
  return new UserError(`The sandbox answered: ${messageOf(error)}. Look with sandbox_list_files or sandbox_exec.`);
}
