import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { LifecycleRequests } from "../protocol/lifecycle.ts";
import { CLAIM_VARIABLE } from "../protocol/messages.ts";
import type { Environment } from "./environment.ts";
import type { Handlers } from "./handlers.ts";
import type { Jobs } from "./jobs/jobs.ts";
import { summarise } from "./jobs/show.ts";
import { jobIds } from "./jobs/store.ts";
import { isSealed, setSealed } from "./seal.ts";
import { HOME, MARKER, markChanged, markSaved, readIfThere, replaceFile, unsavedVersion } from "./state.ts";

interface Parts {
  /** The variables that the sandbox was created with. */
  own: Environment;
  jobs: Jobs;
  /** Resolves once the file changes and job starts that are under way, in any runner, are over. */
  drain(deadline: number): Promise<void>;
}

export function createLifecycle({ own, jobs, drain }: Parts): Handlers<keyof LifecycleRequests> {
  return {
    ping: () => null,
    identify: () => ({ marker: readIfThere(MARKER)?.slice(0, 8192) ?? null, claim: own[CLAIM_VARIABLE] ?? null }),
    writeMarker(text) {
      replaceFile(MARKER, text);
      markChanged();
      return null;
    },
    async seal(sealed, { deadline }) {
      setSealed(sealed);
      // Its checkpoint is about to go, so it needs a new one if it lives on.
      markChanged();
      if (sealed) await drain(deadline);
      return jobs.working().map(summarise);
    },
    activity({ last }) {
      const busy = jobs.working().length > 0;
      if (busy || (last && jobIds().length > 0)) markChanged();
      return { busy, unsaved: isSealed() ? null : unsavedVersion() };
    },
    sync: () => promisify(execFile)("sync", ["--file-system", HOME]).then(() => null),
    markSaved(version) {
      markSaved(version);
      return null;
    },
    lostJobs: jobs.lostTo,
  };
}
