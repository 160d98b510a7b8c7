import { join } from "node:path";
import { confinement } from "./bubblewrap.ts";
import { FIND_FORMAT, parseListing, planCatchUp } from "./changes.ts";
import { whileFrozen } from "./freeze.ts";
import { run } from "./host.ts";
import { findProcesses, sharedMappings } from "./proc.ts";

/** The coarsest clock that a file system keeps. */
const TICK_SECONDS = 2;

const COPY_ALL = ["cp", "-a", "/from/.", "/to"];
const LIST = ["find", ".", "-printf", FIND_FORMAT];
const REMOVE_NAMED = ["xargs", "-0", "-r", "rm", "-rf"];
const PACK = "tar -c --format=posix --xattrs --sparse --warning=no-file-ignored --no-recursion --null -T -";
const UNPACK = "tar -x -C /to -p --xattrs --no-same-owner --warning=no-timestamp --delay-directory-restore";
const COPY_NAMED = ["bash", "--norc", "-o", "pipefail", "-c", `${PACK} | ${UNPACK}`];

interface Step {
  cwd?: "/from" | "/to";
  /** Given as its input. */
  paths?: string[];
  /** Files come and go under it, so it may miss some, and exit with 1. */
  inUse?: boolean;
}

/**
 * The copy is confined too: a running sandbox could swap a folder for a link while `cp` walks it. The capability,
 * which counts only for the server's own files, lets it read those whose mode forbids that.
 */
function confinedTo(bwrap: string, from: string, to: string) {
  const view = ["--unshare-net", "--cap-add", "CAP_DAC_OVERRIDE", "--ro-bind", from, "/from", "--bind", to, "/to"];
  return async (command: string[], { cwd = "/from", paths = [], inUse = false }: Step = {}): Promise<string> => {
    const input = Buffer.from(paths.map((path) => `${path}\0`).join(""), "latin1");
    const args = [...confinement(), ...view, "--chdir", cwd, ...command];
    const { exitCode, output, errors } = await run(bwrap, args, { input });
    if (exitCode === 0 || (inUse && exitCode === 1)) return output.toString("latin1");
    throw new Error(errors.split("\n")[0] || "the copy was interrupted");
  };
}

/** For a disk that nothing writes to. */
export async function copyDisk(bwrap: string, from: string, to: string): Promise<void> {
  await confinedTo(bwrap, from, to)(COPY_ALL);
}

/**
 * Copies a sandbox's disk as it is at one instant. Most of it is copied while the sandbox runs, so that the sandbox is
 * frozen only to catch up with what has changed since.
 */
export async function copySandboxDisk(bwrap: string, folder: string, to: string): Promise<void> {
  const confined = confinedTo(bwrap, join(folder, "disk"), to);
  const list = async (step: Step) => parseListing(await confined(LIST, step));
  const mappedNow = () => findProcesses(folder).inside.flatMap(({ pid }) => sharedMappings(pid));

  const recent = Date.now() / 1000 - TICK_SECONDS;
  const mappedBefore = mappedNow();
  const before = await list({ inUse: true });
  await confined(COPY_ALL, { inUse: true });
  const copy = await list({ cwd: "/to" });

  await whileFrozen(folder, async () => {
    const mapped = new Set([...mappedBefore, ...mappedNow()]);
    const { remove, recopy } = planCatchUp({ before, copy, now: await list({}), recent, mapped });
    if (remove.length > 0) await confined(REMOVE_NAMED, { cwd: "/to", paths: remove });
    if (recopy.length > 0) await confined(COPY_NAMED, { paths: recopy });
  });
}
