import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Reader } from "./reader.ts";

export type LocalConfig = ReturnType<typeof readLocal>;

/** The local backend's settings. */
export function readLocal(read: Reader) {
  const usualDataDir = join(read.text("XDG_DATA_HOME") ?? join(homedir(), ".local/share"), "railway-sandbox-mcp");
  return { dataDir: resolve(read.text("DATA_DIR")?.replace(/^~(?=\/|$)/, homedir) ?? usualDataDir) };
}
