import { isWithin } from "../git/paths.ts";
import { isRunnersOwn, jobIdOf, listProcesses, type Process } from "../processes.ts";
import { findJob, type Job } from "./store.ts";

/** The jobs that were started in a folder or have moved into it. */
export function jobsIn(folder: string, jobs: Job[]): Job[] {
  if (jobs.every((job) => isWithin(job.cwd, folder))) return jobs;
  const inside = listProcesses().filter(({ cwd }) => isWithin(cwd, folder));
  const visitors = new Set(inside.map(jobIdOf));
  return jobs.filter((job) => isWithin(job.cwd, folder) || visitors.has(job.id));
}

function anyProcess(folder: string, counts: (job: Job) => boolean): boolean {
  const matches = (it: Process) => {
    if (isWithin(it.cwd, folder)) return !isRunnersOwn(it);
    const job = findJob(jobIdOf(it) ?? "");
    return job !== undefined && counts(job);
  };
  return listProcesses().some(matches);
}

/** Whether a process works in the folder, or was started there. What a finished job left behind counts. */
export const hasProcesses = (folder: string) => anyProcess(folder, (job) => isWithin(job.cwd, folder));

/** Whether a process may still write there: one in the folder, one of the branch's, or one that reaches out. */
export function mayBeWritten(folder: string, branch: string): boolean {
  return anyProcess(folder, (job) => job.reachesOut === true || job.branch === branch);
}
