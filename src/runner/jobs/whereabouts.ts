import { isWithin } from "../git/paths.ts";
import { isRunnersOwn, jobIdOf, listProcesses, type Process, writesOf } from "../processes.ts";
import { findJob, type Job } from "./store.ts";

/** The jobs that were started in a folder or have moved into it. */
export function jobsIn(folder: string, jobs: Job[]): Job[] {
  if (jobs.every((job) => isWithin(job.cwd, folder))) return jobs;
  const inside = listProcesses().filter(({ cwd }) => isWithin(cwd, folder));
  const visitors = new Set(inside.map(jobIdOf));
  return jobs.filter((job) => isWithin(job.cwd, folder) || visitors.has(job.id));
}

function processesOf(folder: string, counts: (job: Job) => boolean): Process[] {
  return listProcesses().filter((it) => {
    if (isWithin(it.cwd, folder)) return !isRunnersOwn(it);
    const job = findJob(jobIdOf(it) ?? "");
    return job !== undefined && counts(job);
  });
}

/** Whether a process works in the folder, or was started there. What a finished job left behind counts. */
export const hasProcesses = (folder: string) => processesOf(folder, (job) => isWithin(job.cwd, folder)).length > 0;

/** The processes that could write in the folder: those in it, the branch's, and those that reach out. */
const writersOf = (folder: string, branch: string) =>
  processesOf(folder, (job) => job.reachesOut === true || job.branch === branch);

export const mayBeWritten = (folder: string, branch: string) => writersOf(folder, branch).length > 0;

/** How much each has written. While this stays the same, a service that is running there has changed no file. */
export function writesIn(folder: string, branch: string): string {
  const writers = writersOf(folder, branch);
  return writers.map((it) => `${it.pid} ${writesOf(it) ?? Date.now()}`).join();
}
