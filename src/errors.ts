/**
 * - `gone`: the sandbox does not exist, or no longer does.
 * - `dropped`: the channel closed before the reply came.
 * - `pending`: a slow step is still under way, and nothing else was done.
 * - `empty`: a first fetch failed, so the sandbox holds nothing.
 */
export type ErrorCode = "gone" | "dropped" | "pending" | "empty";

/** Something that a user can fix. The message names the cause and the next step. Any other error is a bug. */
export class UserError extends Error {
  readonly code: ErrorCode | undefined;

  constructor(message: string, code?: ErrorCode) {
    super(message);
    this.code = code;
  }
}

/** Matches our own codes and Node's (`ENOENT`). */
export function hasCode(error: unknown, code: ErrorCode | `E${string}`): boolean {
  return error instanceof Error && "code" in error && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
