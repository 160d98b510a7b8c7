import * as v from "valibot";

/** What the server asks of a sandbox as a whole: whose it is, whether it is in use, and what a checkpoint holds. */
export interface LifecycleRequests {
  ping: null;
  /** Changes nothing, so it is safe in a stranger's sandbox. */
  identify: null;
  writeMarker: string;
  /** In the `last` look before the server lets go, what services and background processes may have written is unsaved. */
  activity: { last: boolean };
  /** Refuses changes for a minute, or no longer. It answers with the running jobs that are not services. */
  seal: boolean;
  /** Flushes the disk, ahead of a checkpoint. */
  sync: null;
  /** Records the `unsaved` version that a checkpoint holds. */
  markSaved: string;
  /** Names the jobs that were cut off by the restore which made the sandbox with this id. */
  lostJobs: string;
}

export const Nothing = v.null();
export const Short = v.pipe(v.string(), v.maxLength(8192));

export const LIFECYCLE_REPLIES = {
  ping: Nothing,
  identify: v.object({ marker: v.nullable(Short), claim: v.nullable(Short) }),
  writeMarker: Nothing,
  /** `busy` means a running job that is not a service. `unsaved` is the disk's version, if no checkpoint holds it. */
  activity: v.object({ busy: v.boolean(), unsaved: v.nullable(Short) }),
  seal: v.array(Short),
  sync: Nothing,
  markSaved: Nothing,
  lostJobs: v.array(Short),
} satisfies Record<keyof LifecycleRequests, v.GenericSchema>;
