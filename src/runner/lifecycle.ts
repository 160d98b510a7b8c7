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
import { endTurn, isUntended, lastUse, recordUse, takeTurn } from "./sleep/board.ts";
import { spendReserveIfFull } from "./sleep/reserve.ts";
import { createSleep, forgetSleep, isRenewing } from "./sleep/sleep.ts";
import { watchForVisitors } from "./sleep/visitors.ts";
import { HOME, MARKER, markChanged, markSaved, readIfThere, replaceFile, unsavedVersion } from "./state.ts";

interface Parts {
  /** The variables that the sandbox was created with. */
  own: Environment;
  jobs: Jobs;
  /** Resolves once the file changes and job starts that are under way, in any runner, are over. */
  drain(deadline: number): Promise<void>;
}

export function createLifecycle({ own, jobs, drain }: Parts): Handlers<keyof LifecycleRequests> {
  const isVisited = watchForVisitors();
  return {
    ...createSleep({ jobs, drain }),
    ping: () => null,
    identify: () => ({
      marker: readIfThere(MARKER)?.slice(0, 8192) ?? null,
      claim: own[CLAIM_VARIABLE] ?? null,
      untended: isUntended(),
    }),
    writeMarker(text) {
      spendReserveIfFull();
      replaceFile(MARKER, text);
      markChanged();
      return null;
    },
    async seal(sealed, { deadline }) {
      setSealed("destroy", sealed);
      // Its checkpoint is about to go, so it needs a new one if it lives on.
      markChanged();
      if (sealed) await drain(deadline);
      return jobs.working().map(summarise);
    },
    activity({ now, usedAt = 0, thorough, ports = [] }) {
      const busy = jobs.working().length > 0;
      if (busy || (thorough && jobIds().length > 0 && !isSealed())) markChanged();
      // With no use on record, the idle time starts now.
      recordUse(isVisited(ports) || busy || lastUse() === 0 ? now : usedAt);
      return { busy, unsaved: isSealed() ? null : unsavedVersion(), usedAt: lastUse(), renewing: isRenewing() };
    },
    takeTurn(now) {
      const isOurs = takeTurn(now);
      if (isOurs) forgetSleep();
      return isOurs;
    },
    endTurn() {
      endTurn();
      return null;
    },
    sync: () => promisify(execFile)("sync", ["--file-system", HOME]).then(() => null),
    markSaved(version) {
      markSaved(version);
      return null;
    },
  };
}
