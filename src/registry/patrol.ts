import { type Clock, MINUTE } from "../clock.ts";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Directory } from "./directory.ts";
import type { Locator } from "./locate.ts";

const EVERY_MS = 60 * MINUTE;

interface Parts {
  directory: Directory;
  locator: Pick<Locator, "takeOver">;
  channels: Pick<Channels, "keep">;
  clock: Clock;
  log: Log;
}

/** Finds the sandboxes that no server looks after, as when theirs was killed. They would idle out unsaved, or never. */
export function createPatrol({ directory, locator, channels, clock, log }: Parts) {
  let cancel: (() => void) | undefined;
  let stopped = false;

  async function round(): Promise<void> {
    const candidates = await directory.review(await directory.live());
    for (const { info, assignment, disputed } of candidates) {
      if (!disputed || assignment) continue;
      channels.keep(info);
      const advice = `If it is trusted, run: railway-sandbox-mcp adopt ${info.id} ${disputed}`;
      log("warn", `A sandbox with an unsigned marker is kept awake, and is not checkpointed. ${advice}`);
    }
    const repositories = new Map(candidates.flatMap(({ assignment: it }) => (it ? [[it.repository.key, it]] : [])));
    const takings = [...repositories.values()].map(({ repository }) => locator.takeOver(repository, candidates));
    await Promise.allSettled(takings);
    await Promise.all(takings);
    const unread = candidates.find(({ failure }) => failure);
    if (unread) throw unread.failure;
  }

  function again(): Promise<void> {
    cancel = undefined;
    return run().catch((error) => log("warn", "Not every sandbox could be looked after.", { error: messageOf(error) }));
  }

  /** Makes a round now, and one every hour from then on. It fails if a sandbox could not be read. */
  async function run(): Promise<void> {
    if (stopped) return;
    cancel ??= clock.after(EVERY_MS, again);
    await round();
  }

  return {
    run,
    stop(): void {
      stopped = true;
      cancel?.();
    },
  };
}
