import { lstatSync, readlinkSync } from "node:fs";
import { messageOf, UserError } from "../../errors.ts";
import { findProgram, run, runOrThrow } from "./host.ts";

const INSTALL =
  "Install your system's bubblewrap package (on Debian or Ubuntu: sudo apt-get install bubblewrap), or start the server with scripts/start.";
const USE_RAILWAY = "set RAILWAY_TOKEN and RAILWAY_ENVIRONMENT_ID to run sandboxes on Railway";

/** Namespaces, no capabilities, and the system's programs read-only. The network is left to the caller. */
export function confinement(): string[] {
  const system = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"].flatMap((path) =>
    lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
      ? ["--symlink", readlinkSync(path), path]
      : ["--ro-bind-try", path, path],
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

/**
 * The copy is confined too: a running sandbox could swap a folder for a link while `cp` walks it. The capability,
 * which counts only for the server's own files, lets it read those whose mode forbids that.
 */
export async function copyDisk(bwrap: string, from: string, to: string): Promise<void> {
  const { exitCode, errors } = await run(bwrap, [
    ...confinement(),
    ...["--unshare-net", "--cap-add", "CAP_DAC_OVERRIDE", "--ro-bind", from, "/from", "--bind", to, "/to"],
    ...["cp", "-a", "/from/.", "/to"],
  ]);
  if (exitCode === 0) return;
  // A running sandbox may delete a file before its turn comes. Then cp exits with 1, having copied the rest.
  const failure = errors.split("\n").find((line) => !/^cp: .*'\/from\/.*: No such file or directory$/.test(line));
  if (failure !== undefined || exitCode !== 1) throw new Error(failure || "the copy was interrupted");
}
