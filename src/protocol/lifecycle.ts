import * as v from "valibot";

/**
 * What the server asks of a sandbox as a whole: whose it is, whether it is in use, and what a checkpoint holds. Every
 * time is by the servers' clock, so the sandbox's own never matters.
 */
export interface LifecycleRequests {
  ping: null;
  /** Changes nothing, so it is safe in a stranger's sandbox. */
  identify: null;
  writeMarker: string;
  /** Records a use at this time, which calls off any sleep that is not sealed yet. */
  use: number;
  /**
   * `usedAt` is this server's last use, and a new connection to one of `ports` is a use too. With `thorough`, what
   * background processes may have written is unsaved.
   */
  activity: { now: number; usedAt?: number; thorough?: boolean; ports?: number[] | undefined };
  /** Refuses changes for a minute, or no longer. It answers with the running jobs that are not services. */
  seal: boolean;
  /** Only the server whose turn it is touches the sandbox's checkpoints. It takes the time, and may answer no. */
  takeTurn: number;
  endTurn: null;
  /** Flushes the disk, ahead of a checkpoint. */
  sync: null;
  /** Records the `unsaved` version that a checkpoint holds. */
  markSaved: string;
  /** Stops services and background processes, unless there was a use since `usedAt`. `nonce` names this sleep. */
  windDown: { usedAt: number; nonce: string };
  /** Adds a digest of each file of the worktrees to the record of the sleep. */
  recordFiles: null;
  /** Names what differs from the record of the sleep with this nonce, or answers null if that is missing. */
  compareFiles: string;
  /** The point of no return. It answers no if the sandbox was used since `usedAt`, or its disk is not at `version`. */
  sealForSleep: { usedAt: number; version: string };
  /** How the sandbox before this one ended. It takes this one's id. */
  lastEnding: string;
  /** Says that it was woken only to renew the checkpoint of `savedAt`. That holds, through sleeps, until its next use. */
  markRenewal: { id: string; savedAt: number };
}

/** `compareFiles` names no more than this. */
export const MOST_DIFFERENCES = 1000;

export const Nothing = v.null();
export const Short = v.pipe(v.string(), v.maxLength(8192));

export const LIFECYCLE_REPLIES = {
  ping: Nothing,
  /** `untended` means that no server has ever had a turn in it. */
  identify: v.object({ marker: v.nullable(Short), claim: v.nullable(Short), untended: v.optional(v.boolean()) }),
  writeMarker: Nothing,
  /** `leaving` means too late. `stopped` names, once, what was stopped for a sleep that did not happen. */
  use: v.object({ leaving: v.boolean(), stopped: v.array(Short) }),
  /**
   * `busy` means a running job that is not a service. `unsaved` is the disk's version, if no checkpoint holds it.
   * `usedAt` is the last use through any server. `renewing` means none since `markRenewal`.
   */
  activity: v.object({ busy: v.boolean(), unsaved: v.nullable(Short), usedAt: v.number(), renewing: v.boolean() }),
  seal: v.array(Short),
  takeTurn: v.boolean(),
  endTurn: Nothing,
  sync: Nothing,
  markSaved: Nothing,
  windDown: v.boolean(),
  recordFiles: Nothing,
  compareFiles: v.nullable(v.array(Short)),
  sealForSleep: v.boolean(),
  /**
   * `usedAt` is its last use, if the checkpoint was taken for a sleep. `ended` names the processes that it had.
   * `savedAt` is the time of that checkpoint, if renewals have replaced it since.
   */
  lastEnding: v.object({ usedAt: v.nullable(v.number()), ended: v.array(Short), savedAt: v.optional(v.number()) }),
  markRenewal: Nothing,
} satisfies Record<keyof LifecycleRequests, v.GenericSchema>;
