import { existsSync } from "node:fs";
import { hasCode } from "../errors.ts";
import type { Attachment } from "../protocol/messages.ts";
import { configureGit } from "./relay/gitconfig.ts";
import { type AskServer, listenForGit } from "./relay/listener.ts";
import { MARKER, replaceFile } from "./state.ts";

/** Keeps the server's files in place: the marker, git's identity and git's way to the relay. */
export function createAttachment(askServer: AskServer) {
  let listening: ReturnType<typeof listenForGit> | undefined;
  let write: (() => string | undefined) | undefined;

  /** Call it before each command, since the last may have removed them. Returns this runner's relay file. */
  function ensure(): string | undefined {
    try {
      return write?.();
    } catch (error) {
      // The command that makes room must still run.
      if (hasCode(error, "ENOSPC")) return undefined;
      throw error;
    }
  }

  async function attach(attachment: Attachment): Promise<null> {
    const { relay, marker } = attachment;
    if (relay) listening ??= listenForGit(askServer);
    const announce = await listening;
    write = () => {
      if (marker && !existsSync(MARKER)) replaceFile(MARKER, marker);
      configureGit(attachment);
      return relay && announce?.(relay.patterns);
    };
    ensure();
    return null;
  }

  return { attach, ensure };
}
