import { existsSync } from "node:fs";
import { hasCode } from "../errors.ts";
import type { Attachment } from "../protocol/messages.ts";
import { configureGit } from "./relay/gitconfig.ts";
import { type AskServer, listenForGit } from "./relay/listener.ts";
import { holdSecrets } from "./secrets/held.ts";
import { MARKER, replaceFile } from "./state.ts";

/** Takes the repository's secrets, and keeps the server's files in place: the marker, git's identity and git's way to the relay. */
export function createAttachment(askServer: AskServer) {
  let listening: ReturnType<typeof listenForGit> | undefined;
  let write: (() => void) | undefined;
  let relayFile: string | undefined;
  let canRelay = false;

  /** Call it before each command, since the last may have removed them. */
  function ensure(): void {
    try {
      write?.();
    } catch (error) {
      // The command that makes room must still run.
      if (!hasCode(error, "ENOSPC")) throw error;
    }
  }

  async function attach(attachment: Attachment): Promise<null> {
    const { relay, marker } = attachment;
    holdSecrets(attachment.secrets ?? {});
    if (relay) listening ??= listenForGit(askServer);
    const announce = await listening;
    canRelay = relay !== undefined;
    write = () => {
      if (marker && !existsSync(MARKER)) replaceFile(MARKER, marker);
      configureGit(attachment);
      relayFile = relay && announce?.(relay.patterns);
    };
    ensure();
    return null;
  }

  return { attach, ensure, canRelay: () => canRelay, relayFile: () => relayFile };
}
