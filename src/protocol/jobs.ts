import { randomInt } from "node:crypto";

/** Begins with the time, so that ids sort by age. */
export const newJobId = () => Date.now().toString(36) + randomInt(36 ** 4, 36 ** 5).toString(36);

export interface JobRequests {
  /** Sent again with the same `jobId`, it joins the job instead of starting another. */
  exec: {
    jobId: string;
    command: string;
    /** Shell of the runner's own, which goes before the command and is not shown. */
    prelude?: string | undefined;
    cwd?: string | undefined;
    env?: Record<string, string> | undefined;
    stdin?: string | undefined;
    interactive?: boolean | undefined;
    service?: boolean | undefined;
    timeoutSeconds?: number | undefined;
    waitSeconds: number;
  };
  jobOutput: { jobId: string; cursor?: number | undefined; waitSeconds: number };
  jobControl: {
    jobId: string;
    input?: string | undefined;
    closeInput?: boolean | undefined;
    stop?: boolean | undefined;
    cursor?: number | undefined;
  };
  listJobs: null;
}
