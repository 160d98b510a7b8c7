import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import type { Job } from "./store.ts";

/** The jobs that were started in a folder or have moved into it. */
export function jobsIn(folder: string, jobs: Job[]): Job[] {
  const inside = (path: string) => `${path}/`.startsWith(`${folder}/`);
  if (jobs.every((job) => inside(job.cwd))) return jobs;
  const visitors = new Set<string | undefined>();
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    try {
      if (!inside(readlinkSync(`/proc/${pid}/cwd`))) continue;
      visitors.add(/(?:^|\0)SANDBOX_JOB=(\w+)/.exec(readFileSync(`/proc/${pid}/environ`, "latin1"))?.[1]);
    } catch {
      // The process has ended.
    }
  }
  return jobs.filter((job) => inside(job.cwd) || visitors.has(job.id));
}
