import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Marks the runner's own helpers, which are nobody's work. */
export const RUNNER_VARIABLE = "SANDBOX_RUNNER";

export interface Process {
  pid: number;
  cwd: string;
}

/** The processes in the sandbox that are alive, and where each works. */
export function listProcesses(): Process[] {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      const cwd = unlessEnded(() => readlinkSync(`/proc/${name}/cwd`));
      return cwd === undefined ? [] : { pid: Number(name), cwd };
    });
}

const readProcess = (pid: number, file: string) => unlessEnded(() => readFileSync(`/proc/${pid}/${file}`, "latin1"));

export const nameOf = ({ pid }: Process) => readProcess(pid, "comm")?.trim() ?? "";

/** The job that started it, unless it has cleared its environment. */
export const jobIdOf = ({ pid }: Process) => /(?:^|\0)SANDBOX_JOB=(\w+)/.exec(readProcess(pid, "environ") ?? "")?.[1];

export const isRunnersOwn = ({ pid }: Process) => readProcess(pid, "environ")?.includes(`${RUNNER_VARIABLE}=`) ?? true;

/** The kernel's counts of what it and its finished children have written, and of their faults, which a `mv` adds to. */
export function writesOf({ pid }: Process): string | undefined {
  const counts = readProcess(pid, "io")?.match(/(?<=^(wchar|write_bytes): )\d+/gm);
  const childFaults = statFields(pid)?.[8];
  return counts ? [...counts, childFaults].join(" ") : undefined;
}

/** From the third on, since the second is a name that may hold anything. */
const statFields = (pid: number) =>
  readProcess(pid, "stat")
    ?.replace(/^.*\) /s, "")
    .split(" ");

/** The inodes of its sockets. */
export function socketsOf({ pid }: Process): string[] {
  const targets = unlessEnded(() => readdirSync(`/proc/${pid}/fd`))?.map((fd) =>
    unlessEnded(() => readlinkSync(`/proc/${pid}/fd/${fd}`)),
  );
  return (targets ?? []).flatMap((target) => /^socket:\[(\d+)\]$/.exec(target ?? "")?.[1] ?? []);
}

/** In epoch milliseconds. The kernel counts from its own start, in hundredths of a second. */
export function startOf({ pid }: Process): number {
  const ticks = Number(statFields(pid)?.[19]);
  return Date.now() - Number.parseFloat(readFileSync("/proc/uptime", "utf8")) * 1000 + ticks * 10;
}

function unlessEnded<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
