import { existsSync } from "node:fs";
import { hasCode } from "../../errors.ts";
import type { Attachment } from "../messages.ts";
import { configureGit } from "./gitconfig.ts";
import { type AskServer, listenForGit } from "./listener.ts";

/** Gives the sandbox's git its identity and its way to the relay. */
export function createGitSetup(askServer: AskServer) {
  let listening: ReturnType<typeof listenForGit> | undefined;
  let write: (() => string | undefined) | undefined;
  let written: { relayFile: string | undefined } | undefined;

  /** Writes the files if they are missing, as after a full disk or a clean-up. Returns this runner's relay file. */
  function ensure(): string | undefined {
    if (written && (!written.relayFile || existsSync(written.relayFile))) return written.relayFile;
    try {
      written = { relayFile: write?.() };
    } catch (error) {
      // The command that makes room must still run.
      if (!hasCode(error, "ENOSPC")) throw error;
    }
    return written?.relayFile;
  }

  async function attach(attachment: Attachment): Promise<null> {
    const { relay } = attachment;
    if (relay) listening ??= listenForGit(askServer);
    const announce = await listening;
    write = () => {
      configureGit(attachment);
      return relay && announce?.(relay.patterns);
    };
    written = undefined;
    ensure();
    return null;
  }

  return { attach, ensure };
}
