import { UserError } from "../errors.ts";
import type { Replies } from "../protocol/replies.ts";
import { showDuration } from "../report.ts";
import type { Repository } from "../repository.ts";
import type { Past } from "./history.ts";

const listed = (jobs: string[]) => jobs.slice(0, 10).join("; ");

export function restoredNotice(at: number, now: number, ending: Replies["lastEnding"] | undefined, past?: Past) {
  const savedAt = Math.min(at, Math.max(0, ending?.savedAt ?? at));
  const when = `${showDuration(now - savedAt)} ago (${new Date(savedAt).toISOString()})`;
  const jobs = ending?.ended.length ? ` These ended with it: ${listed(ending.ended)}.` : "";
  // A sandbox that woke and was then lost is restored from the checkpoint of its sleep once more.
  const hadSlept = ending?.usedAt && ending.usedAt >= (past?.usedAt ?? 0);
  // Only a server that saw it in use can tell.
  const doubt = past?.usedAt ? "" : " If you expected changes from after that, tell the user that they are gone.";
  return hadSlept
    ? `The sandbox was asleep, and was restored from its checkpoint of ${when}, with its files as they were then.${doubt}${jobs}`
    : `The sandbox had ended, and was restored from its checkpoint of ${when}. Any change made after that is gone.${jobs}`;
}

export const stoppedNotice = (jobs: string[]) => `These were stopped, because the sandbox was idle: ${listed(jobs)}.`;

/** No server can be sure that nothing was lost: another may have had a sandbox since, or before it started. */
export function startedAnewNotice({ key }: Repository, past: Past | undefined): string {
  return past && !past.endedEmpty
    ? `The earlier sandbox of ${key} no longer exists, nor does a checkpoint of it, so whatever was not pushed is ` +
        "gone. This one has only what the remote has. Tell the user."
    : "This sandbox is new. If you expected unpushed work from before, tell the user that it is gone.";
}

export function noSandbox({ key }: Repository): UserError {
  const loss = "If it had work that was not pushed, that is gone: tell the user.";
  return new UserError(`${key} has no sandbox and no checkpoint. ${loss} Call repository_prepare.`, "gone");
}

export const passedOverNotice = (ids: string[]) =>
  `These sandboxes could not be read, and were left alone as someone else's: ${ids.join(", ")}.`;

export const twinNotice = (ids: string[]) =>
  `An older sandbox also holds this repository (${ids.join(", ")}), and neither sleeps while both exist. ` +
  "Use its id to take over any work that it has, then call sandbox_destroy with that id.";

export const NETWORK_DROPPED_NOTICE =
  "It had a PRIVATE network, on the word of a signature that this server cannot check, and is now ISOLATED.";
