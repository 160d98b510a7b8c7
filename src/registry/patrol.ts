import { type Clock, MINUTE } from "../clock.ts";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import { isAllowed, type RepositoryRules } from "../repository.ts";
import type { Backend, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import type { Directory } from "./directory.ts";
import type { Locator } from "./locate.ts";
import type { Sleepers } from "./sleepers.ts";
import { isSpare, restorePoints, wasAwake } from "./slots.ts";

const EVERY_MS = 60 * MINUTE;
const GIVE_UP_MS = 60 * MINUTE;
/** Railway does not say whether checkpoints expire. Its templates are checkpoints too, and seem to last a week. */
const RENEW_MS = 5 * 24 * 60 * MINUTE;

interface Parts {
  directory: Directory;
  locator: Pick<Locator, "takeOver" | "locate">;
  backend: Pick<Backend, "checkpoints">;
  sleepers: Pick<Sleepers, "whose">;
  rules: RepositoryRules;
  channels: Pick<Channels, "keep" | "peek">;
  clock: Clock;
  log: Log;
}

/** Finds the sandboxes that no server looks after, as when theirs was killed. They would idle out unsaved, or never. */
export function createPatrol({ directory, locator, backend, sleepers, rules, channels, clock, log }: Parts) {
  let cancel: (() => void) | undefined;
  let renewals = 0;
  let stopped = false;

  const withoutSandbox = async () => restorePoints(await backend.checkpoints(), directory.held());

  /** Each try to read a sandbox resets its time-out, so a stranger's that can never be read would never end. */
  async function worthReading(live: SandboxInfo[]): Promise<SandboxInfo[]> {
    const failingMs = (id: string) => clock.now() - (directory.failingSince(id) ?? clock.now());
    const hopeless = live.filter(({ id, idleTimeoutMinutes }) => idleTimeoutMinutes > 0 && failingMs(id) >= GIVE_UP_MS);
    if (hopeless.length === 0) return live;
    const awake = (await withoutSandbox()).filter(wasAwake);
    const mayBeOurs = ({ createdAt }: SandboxInfo) => awake.some((checkpoint) => checkpoint.createdAt > createdAt);
    return live.filter((info) => !hopeless.includes(info) || mayBeOurs(info));
  }

  async function round(): Promise<void> {
    const candidates = await directory.review(await worthReading(await directory.live()));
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

  /** Wakes one repository whose work is in an old checkpoint. It takes a new one when it goes back to sleep. */
  async function renewOne(): Promise<void> {
    const aged = (await withoutSandbox()).filter(
      (checkpoint) => !isSpare(checkpoint) && clock.now() - checkpoint.createdAt > RENEW_MS,
    );
    // In turn, so that one which cannot wake does not hold up the rest.
    const checkpoint = aged[renewals++ % aged.length];
    const repository = checkpoint && (await sleepers.whose(checkpoint));
    if (!repository || !isAllowed(repository, rules)) return;
    const { id } = (await locator.locate(repository)).info;
    await channels.peek(id, "markRenewal", { id, savedAt: checkpoint.createdAt });
  }

  async function again(): Promise<void> {
    const complain = (error: unknown) =>
      log("warn", "Not every sandbox was looked after.", { error: messageOf(error) });
    cancel = undefined;
    await run().catch(complain);
    if (!stopped) await renewOne().catch(complain);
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
