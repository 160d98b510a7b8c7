import { lstatSync, readlinkSync } from "node:fs";
import { messageOf, UserError } from "../../errors.ts";
import { findProgram, runOrThrow } from "./host.ts";

const INSTALL =
  "Install your system's bubblewrap package (on Debian or Ubuntu: sudo apt-get install bubblewrap), or start the server with scripts/start.";
const USE_RAILWAY = "set RAILWAY_TOKEN and RAILWAY_ENVIRONMENT_ID to run sandboxes on Railway";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

const isLink = (path: string) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();

/** Those that are mounted. The others are links, inside as on the host. */
export const systemFolders = () => SYSTEM.filter((path) => !isLink(path));

/** Namespaces, no capabilities, and the system's programs read-only. The network is left to the caller. */
export function confinement(): string[] {
  const system = SYSTEM.flatMap((path) =>
    isLink(path) ? ["--symlink", readlinkSync(path), path] : ["--ro-bind-try", path, path],
  );
  return [
    ...["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    ...["--uid", "0", "--gid", "0", "--cap-drop", "ALL", "--new-session", "--die-with-parent"],
    ...system,
    // The host's root needs no capability to change kernel settings, or the modes of /proc's files, for everyone.
    ...["--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"],
  ];
}

/** Resolves to the path of a bubblewrap that has just confined a command. */
export async function findBubblewrap(path: string, platform: string): Promise<string> {
  if (platform !== "linux") {
    throw new UserError(`Local sandboxes need bubblewrap, which runs only on Linux and WSL 2. Here, ${USE_RAILWAY}.`);
  }
  const bwrap = findProgram("bwrap", path);
  if (!bwrap) {
    throw new UserError(`Local sandboxes need bubblewrap, and bwrap is not on PATH. ${INSTALL} Or ${USE_RAILWAY}.`);
  }
  await runOrThrow(bwrap, [...confinement(), "--unshare-net", "true"]).catch((error) => {
    throw new UserError(
      `${bwrap} cannot make the namespaces of a sandbox (${messageOf(error)}). ${INSTALL} If this machine or container forbids user namespaces, allow them, or ${USE_RAILWAY}.`,
    );
  });
  return bwrap;
}
