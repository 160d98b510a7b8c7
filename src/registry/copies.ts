import { MINUTE } from "../clock.ts";
import { hasCode, UserError } from "../errors.ts";
import type { Operation, Requests } from "../protocol/messages.ts";
import type { Backend } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Directory } from "./directory.ts";

/** For what reads every file of the worktrees. */
export const SCAN_MS = 5 * MINUTE;
/** If the server dies meanwhile, Railway ends the copy after this long. Every plan allows it. */
const IDLE_MINUTES = 5;

interface Parts {
  backend: Pick<Backend, "create">;
  channels: Pick<Channels, "peek">;
  directory: Pick<Directory, "destroy">;
}

export type AskCopy = ReturnType<typeof createCopies>;

/** Looks into a checkpoint, by booting a copy for one call. The copy has no claim, so it is nobody's sandbox. */
export function createCopies({ backend, channels, directory }: Parts) {
  return async function askCopy<Name extends Operation>(checkpoint: string, name: Name, request: Requests[Name]) {
    const creation = { source: { checkpoint }, options: {}, preferredIdleMinutes: IDLE_MINUTES, variables: {} };
    const { id } = await backend.create(creation);
    try {
      return (await channels.peek(id, name, request, SCAN_MS)).reply;
    } catch (error) {
      // The copy's end must not be taken for that of the sandbox which the caller is looking after.
      throw hasCode(error, "gone") ? new UserError("A copy of its checkpoint ended as soon as it started.") : error;
    } finally {
      await directory.destroy(id).catch(() => {});
    }
  };
}
