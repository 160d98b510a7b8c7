import { readdirSync, readFileSync, statSync } from "node:fs";
import { hasCode } from "../../errors.ts";

// What the host's /proc says of a sandbox. No pid is stored, so this also finds one that an earlier release started.

export interface Process {
  pid: number;
  parent: number;
  /** In clock ticks since boot. */
  startedAt: number;
  /** As `ps` shows it. */
  state: string;
}

/** A process may end at any moment, and another user's may not be looked at. */
const OUT_OF_SIGHT: `E${string}`[] = ["ENOENT", "ESRCH", "EACCES", "EPERM"];

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (OUT_OF_SIGHT.some((code) => hasCode(error, code))) return undefined;
    throw error;
  }
}

/** `path` is the folder of a process or of a thread. */
export function readProcess(path: string): Process | undefined {
  const stat = unlessGone(() => readFileSync(`${path}/stat`, "utf8"));
  if (!stat) return undefined;
  // The name, in brackets, may hold any character.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state = "", parent] = fields;
  return { pid: Number.parseInt(stat, 10), parent: Number(parent), startedAt: Number(fields[19]), state };
}

const pidsIn = (folder: string) => (unlessGone(() => readdirSync(folder)) ?? []).filter((name) => /^\d+$/.test(name));

const readAll = (folder: string, pids = pidsIn(folder)) => pids.flatMap((pid) => readProcess(`${folder}/${pid}`) ?? []);

/** Returns a function that lists the processes which have started in a family since it was last called. */
export function watchBirths(): (isOfFamily: (pid: number) => boolean) => Process[] {
  let known = new Set(pidsIn("/proc"));
  return (isOfFamily) => {
    const all = pidsIn("/proc");
    const unknown = all.filter((pid) => !known.has(pid));
    known = new Set(all);
    const born = new Map<number, Process>();
    for (const process of readAll("/proc", unknown)) {
      if (isOfFamily(process.parent) || born.has(process.parent)) born.set(process.pid, process);
    }
    return [...born.values()];
  };
}

export const threadsOf = (pid: number) => readAll(`/proc/${pid}/task`);

/** The inodes of the files that a process shares with its memory. */
export function sharedMappings(pid: number): string[] {
  const maps = unlessGone(() => readFileSync(`/proc/${pid}/maps`, "latin1")) ?? "";
  return [...maps.matchAll(/^\S+ ...s \S+ \S+ (\d+)/gm)].flatMap(([, inode]) => inode ?? []);
}

function identify(path: string): string | undefined {
  const stats = unlessGone(() => statSync(path, { bigint: true }));
  return stats && `${stats.dev}:${stats.ino}`;
}

/** Each argument is followed by a space. */
const commandOf = (pid: number) =>
  unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")) ?? "";

function isConfined(pid: number): boolean {
  const namespace = identify(`/proc/${pid}/ns/pid`);
  return namespace !== undefined && namespace !== identify("/proc/self/ns/pid");
}

export interface SandboxProcesses {
  /** The init first, then all that descends from it. Empty when the sandbox is not running. */
  inside: Process[];
  /** On the host. */
  slirp: Process[];
}

/** The processes that serve a sandbox from the host are known by their working directory, which is its folder. */
export function findProcesses(folder: string): SandboxProcesses {
  const all = readAll("/proc");
  const children = Map.groupBy(all, ({ parent }) => parent);
  const childrenOf = ({ pid }: Process) => children.get(pid) ?? [];

  const home = identify(folder);
  // The command comes first, since a stranger's working directory may be on a file system that hangs.
  const serving = (command: RegExp) =>
    all.filter(({ pid }) => home && command.test(commandOf(pid)) && identify(`/proc/${pid}/cwd`) === home);

  const launchers = serving(/ sandbox-init /);
  const inside = launchers.flatMap(childrenOf).filter(({ pid }) => isConfined(pid));
  // This visits what it adds, too.
  for (const process of inside) inside.push(...childrenOf(process));
  return { inside, slirp: serving(/ tap0 $/) };
}

/** A process that has ended needs no signal. */
export function signal(pid: number, name: NodeJS.Signals): void {
  unlessGone(() => process.kill(pid, name));
}
