import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import type { Environment } from "./environment.ts";
import { HOME } from "./state.ts";

const PROFILES = [".profile", ".bash_profile", ".bash_login", ".bashrc"];
const ASK_MS = 3000;

/** Git's filters and signing programs must be found as a command finds them, so this follows the login profile's PATH. */
export function createLoginPath(env: Environment) {
  const readStamp = () =>
    PROFILES.map((name) => statSync(`${HOME}/${name}`, { throwIfNoEntry: false })?.mtimeMs).join("");
  let stamp = "";
  let path = env.PATH;
  return {
    current: () => path,
    refresh(): void {
      if (readStamp() === stamp) return;
      stamp = readStamp();
      const options = { env, cwd: HOME, encoding: "utf8", timeout: ASK_MS, killSignal: "SIGKILL" } as const;
      const { output } = spawnSync("bash", ["-lc", 'printf %s "$PATH" >&3'], {
        ...options,
        stdio: ["ignore", "ignore", "ignore", "pipe"],
      });
      // Ours comes first, so that the profile cannot take git itself away.
      path = [env.PATH, output?.[3]].filter(Boolean).join(":");
    },
  };
}
