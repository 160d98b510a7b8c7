// Worktrees share the sandbox's ports, so a command can reach, or collide with, another branch's server.
import type { Report } from "../../report.ts";
import { ownerOf } from "../git/neighbours.ts";
import { jobIdOf, listProcesses, socketsOf } from "../processes.ts";
import { listSockets } from "../sockets.ts";
import { summarise } from "./show.ts";
import { findJob, type Job } from "./store.ts";

const IN_USE = /EADDRINUSE|(address|port).{0,30}in use/i;

interface Listener {
  port: number;
  job: Job;
}

function listListeners(): Listener[] {
  const ports = new Map(
    listSockets().flatMap(({ listening, inode, port }) => (listening ? [[inode, port] as const] : [])),
  );
  const found = new Map<number, Listener>();
  for (const it of listProcesses()) {
    const job = findJob(jobIdOf(it) ?? "");
    if (!job) continue;
    for (const port of socketsOf(it).flatMap((inode) => ports.get(inode) ?? [])) found.set(port, { port, job });
  }
  return [...found.values()].sort((a, b) => a.port - b.port);
}

/** A worktree can pass to another name with its jobs still running. */
const branchOf = (job: Job) => (job.branch === undefined ? undefined : (ownerOf(job.cwd) ?? job.branch));
const isAnothers = (other: Job, own: Job) =>
  other.branch !== undefined && other.branch !== own.branch && branchOf(other) !== own.branch;

/** The other branches' ports that the job names, or all of them if it only says that one is taken. */
function concerning(job: Job, output: string, listeners: Listener[]): Listener[] {
  const others = listeners.filter((listener) => isAnothers(listener.job, job));
  const isNamed = ({ port }: Listener) =>
    new RegExp(`(:|port\\D{0,3}|-p ?)${port}\\b`, "i").test(`${job.command}\n${output}`);
  const named = others.filter(isNamed);
  return named.length === 0 && IN_USE.test(output) ? others : named;
}

/** Adds the ports that a service listens on, and says when a port is another branch's. */
export function withPorts(report: Report, job: Job, running: Job[]): Report {
  const output = report.body ?? "";
  // Reading the kernel's tables takes milliseconds, which most commands are spared.
  if (!job.service && !running.some((other) => other.service && isAnothers(other, job)) && !IN_USE.test(output))
    return report;
  const listeners = listListeners();
  const own = listeners.filter((listener) => job.service && listener.job.id === job.id).map(({ port }) => port);
  const taken = concerning(job, output, listeners).map(
    ({ port, job: holder }) => `Port ${port} belongs to the branch ${branchOf(holder)} (job ${summarise(holder)}).`,
  );
  const advice =
    "Branches share ports and databases, and that may be another chat's: use another port, and leave it running.";
  const fields = {
    ports: own.join(" ") || undefined,
    sharedPorts: taken.length > 0 ? [...taken, advice].join(" ") : undefined,
  };
  return { ...report, fields: { ...report.fields, ...fields } };
}
