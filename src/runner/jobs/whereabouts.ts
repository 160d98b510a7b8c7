import { isWithin } from "../git/paths.ts";
import { jobIdOf, listProcesses } from "../processes.ts";
import type { Job } from "./store.ts";

/** The jobs that were started in a folder or have moved into it. */
export function jobsIn(folder: string, jobs: Job[]): Job[] {
  if (jobs.every((job) => isWithin(job.cwd, folder))) return jobs;
  const inside = listProcesses().filter(({ cwd }) => isWithin(cwd, folder));
  const visitors = new Set(inside.map(jobIdOf));
  return jobs.filter((job) => isWithin(job.cwd, folder) || visitors.has(job.id));
}
