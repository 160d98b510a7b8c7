import { findJob, type Job, jobAt } from "../jobs/store.ts";
import { jobIdOf, listProcesses } from "../processes.ts";

const PRUNED = { command: "(no longer on record)", cwd: "/", service: false, interactive: false, startedAt: 0 };

/** The jobs that have a process, be it one that they left in the background when they ended. */
export function jobsWithProcesses(): Job[] {
  const ids = new Set(listProcesses().flatMap((process) => jobIdOf(process) ?? []));
  return [...ids].map((id) => findJob(id) ?? jobAt(id, PRUNED));
}
