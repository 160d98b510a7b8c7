import { existsSync, rmSync } from "node:fs";
import { MOST_DIFFERENCES } from "../../protocol/lifecycle.ts";
import { STATE_DIR } from "../../protocol/messages.ts";
import type { Replies } from "../../protocol/replies.ts";
import type { Handlers } from "../handlers.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { summarise } from "../jobs/show.ts";
import { isSealed, isSealedFor, setSealed } from "../seal.ts";
import { freeBytes, HOME, markChanged, readJson, replaceFile, unsavedVersion } from "../state.ts";
import { BOARD, lastUse, recordCall, recordUse, wasCalled } from "./board.ts";
import { type Digests, differingPaths, digestTree, fitting } from "./digests.ts";
import { jobsWithProcesses } from "./leftovers.ts";
import { keepReserve, spendReserveIfFull } from "./reserve.ts";

/** Only the checkpoint that is taken for a sleep holds it. */
const RECORD = `${STATE_DIR}/sleep.json`;
/** How the last sandbox that anyone used ended. It is on the disk, so that renewals hand it on. */
const RENEWAL = `${STATE_DIR}/renewal.json`;
const STOPPED = `${BOARD}/stopped.json`;
const ENDING = `${BOARD}/ending.json`;

interface SleepRecord {
  nonce: string;
  usedAt: number;
  stopped: string[];
  files?: Digests;
}

interface Parts {
  jobs: Jobs;
  drain(deadline: number): Promise<void>;
}

type Operations = "use" | "windDown" | "recordFiles" | "compareFiles" | "sealForSleep" | "lastEnding" | "markRenewal";
type Ending = Replies["lastEnding"];

const writeJson = (path: string, value: object) => replaceFile(path, `${JSON.stringify(value)}\n`);
const stoppedSoFar = () => readJson<{ stopped: string[] }>(STOPPED)?.stopped ?? [];

export const isRenewing = () => existsSync(RENEWAL);
const endRenewal = () => rmSync(RENEWAL, { force: true });
export const forgetSleep = () => rmSync(RECORD, { force: true });

/** The sandbox's side of going to sleep. `use` and `sealForSleep` each write before they read, so one sees the other. */
export function createSleep({ jobs, drain }: Parts): Handlers<Operations> {
  const isUnusedSince = (usedAt: number) => lastUse() === usedAt && jobs.working().length === 0;

  function lastEnding(id: string): Ending {
    const told = readJson<Ending>(ENDING);
    if (told) return told;
    const record = readJson<SleepRecord>(RECORD);
    const ended = [...(record?.stopped ?? []), ...jobs.lostTo(id)];
    const ending = readJson<Ending>(RENEWAL) ?? { usedAt: record?.usedAt ?? null, ended };
    writeJson(ENDING, ending);
    return ending;
  }

  return {
    lastEnding,

    use(now) {
      recordUse(now);
      recordCall(now);
      endRenewal();
      if (isSealedFor("sleep")) return { leaving: true, stopped: [] };
      keepReserve();
      const stopped = stoppedSoFar();
      rmSync(STOPPED, { force: true });
      return { leaving: false, stopped };
    },

    async windDown({ usedAt, nonce }, context) {
      // Listed before the check, so that nothing is stopped which a later call starts.
      const running = [...new Map([...jobs.services(), ...jobsWithProcesses()].map((job) => [job.id, job])).values()];
      if (isSealed() || !isUnusedSince(usedAt)) return false;
      const stopped = [...new Set([...stoppedSoFar(), ...running.map(summarise)])];
      writeJson(STOPPED, { stopped });
      await Promise.all(running.map((job) => jobs.stop(job, context)));
      spendReserveIfFull();
      writeJson(RECORD, { nonce, usedAt, stopped } satisfies SleepRecord);
      markChanged();
      return true;
    },

    async recordFiles() {
      // The wake needs room too.
      const files = fitting(await digestTree(`${HOME}/workspaces`), freeBytes() / 2);
      writeJson(RECORD, { ...readJson<SleepRecord>(RECORD), files });
      return null;
    },

    async compareFiles(nonce) {
      const record = readJson<SleepRecord>(RECORD);
      if (record?.nonce !== nonce) return null;
      return (await differingPaths(record.files ?? {})).slice(0, MOST_DIFFERENCES);
    },

    async sealForSleep({ usedAt, version }, { deadline }) {
      let isSafe = false;
      setSealed("sleep", true);
      try {
        await drain(deadline);
        isSafe = isUnusedSince(usedAt) && unsavedVersion() === version;
        return isSafe;
      } finally {
        if (!isSafe) setSealed("sleep", false);
      }
    },

    markRenewal({ id, savedAt }) {
      writeJson(RENEWAL, { savedAt, ...lastEnding(id) });
      // Checked after the write, so that a call through another runner is never missed.
      if (wasCalled()) endRenewal();
      return null;
    },
  };
}
