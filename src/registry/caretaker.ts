import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE } from "../clock.ts";
import { hasCode, messageOf, UserError } from "../errors.ts";
import type { Log } from "../log.ts";
import type { Repository } from "../repository.ts";
import type { Ask, Caretaker } from "../sandbox/keeper.ts";
import type { Directory } from "./directory.ts";
import type { History } from "./history.ts";
import type { Markers } from "./marker.ts";
import { stoppedNotice, twinNotice } from "./notices.ts";
import { createPresence } from "./presence.ts";
import { createRetry } from "./retry.ts";
import { putToSleep, type SleepParts } from "./sleep.ts";

/** A save takes two requests, so constant changes take 40 of the Free plan's 100 an hour. */
const SAVE_EVERY_MS = 3 * MINUTE;
/** Nothing shows when a background process writes, so the disk is saved this often all the same. */
const THOROUGH_EVERY_MS = 30 * MINUTE;
/** The idle time of a sandbox that was woken only to renew its checkpoint, whatever its own is. */
const RENEWAL_IDLE_MS = MINUTE;
const TURN_WAIT_MS = 5 * MINUTE;
const TURN_POLL_MS = 200;

export interface CaretakerParts extends SleepParts {
  directory: Directory;
  history: History;
  markers: Markers;
  log: Log;
  /** 0 is never. */
  sleepMinutes(id: string): number;
  tell(id: string, notice: string): void;
}

/** Saves a repository's sandbox after changes, and puts it to sleep. One that is not its sole holder is only kept. */
export function createCaretaker(id: string, ask: Ask, parts: CaretakerParts): Caretaker {
  const { directory, checkpoints, history, markers, clock, log } = parts;
  const announce = createPresence({ ask, clock, onStopped: (jobs) => parts.tell(id, stoppedNotice(jobs)) });
  const reaching = createRetry(clock, MINUTE, 15 * MINUTE);
  const saving = createRetry(clock, SAVE_EVERY_MS, 4 * SAVE_EVERY_MS);
  const sleeping = createRetry(clock, 15 * MINUTE, 120 * MINUTE);
  let thoroughAt = clock.now();
  let savedBlind = false;
  let stopped = false;
  /** A look or a save. They never overlap. */
  let work: Promise<void> | undefined;
  let turn: Promise<unknown> | undefined;

  const held = () => (stopped ? undefined : directory.heldBy(id));
  const idleMs = () => parts.sleepMinutes(id) * MINUTE || Number.POSITIVE_INFINITY;

  /** Runs a step, and puts its failure down for later. */
  async function attempt<Result>(retry: typeof saving, step: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await step();
    } catch (error) {
      if (hasCode(error, "gone")) directory.forget(id);
      else if (!stopped) {
        retry.failed(messageOf(error));
        log("warn", trouble(), { sandbox: id });
      }
      return undefined;
    }
  }

  function trouble(): string {
    const unsaved = saving.failure() ?? reaching.failure();
    const twins = directory.twinsOf(id);
    const troubles = [
      unsaved && `The automatic checkpoint failed, so the sandbox alone holds recent changes. Push them. ${unsaved}`,
      sleeping.failure() &&
        `The sandbox could not be put to sleep safely, so it was kept and is still billed. Tell the user. ${sleeping.failure()}`,
      twins.length > 0 && twinNotice(twins),
    ];
    return troubles.filter(Boolean).join(" ");
  }

  async function readActivity(usedAt: number, thorough: boolean) {
    try {
      const ports = directory.known(id)?.assignment?.options.ports;
      const activity = await ask("activity", { now: clock.now(), usedAt, thorough, ports });
      if (thorough) thoroughAt = clock.now();
      savedBlind = false;
      reaching.succeeded();
      return activity;
    } catch (error) {
      // A checkpoint needs no runner. One is enough, since no call can change anything meanwhile.
      const repository = held();
      if (repository && !savedBlind && !hasCode(error, "gone")) await checkpoints.save(id, repository, "awake");
      savedBlind = true;
      throw error;
    }
  }

  /** Another replica may have renamed the repository, a command may have spoilt the marker, or a token has changed. */
  async function refreshMarker(): Promise<Repository> {
    const reply = await ask("identify", null);
    const known = directory.known(id);
    const read = known && markers.identify(reply, known.info);
    const assignment = read?.assignment?.marked ? read.assignment : known?.assignment;
    if (!known || !assignment) throw new UserError(`Sandbox ${id} no longer holds a repository.`);
    const { repository, options } = assignment;
    if (repository.key !== known.assignment?.repository.key) directory.remember({ info: known.info, assignment });
    const marker = markers.marker(repository, id, options);
    if (marker !== reply.marker) await ask("writeMarker", marker);
    return repository;
  }

  /** Does nothing if another replica keeps the turn for longer than `waitMs`. */
  async function inTurn(waitMs: number, step: (repository: Repository) => Promise<void>): Promise<void> {
    const deadline = Date.now() + waitMs;
    while (!(await ask("takeTurn", clock.now()))) {
      if (Date.now() >= deadline) return;
      await sleep(TURN_POLL_MS);
    }
    try {
      turn = refreshMarker().then(step);
      await turn;
    } finally {
      turn = undefined;
      await ask("endTurn", null).catch(() => {});
    }
  }

  async function saveChanges(repository: Repository): Promise<void> {
    const { unsaved } = await ask("activity", { now: clock.now() });
    if (!unsaved) return;
    await ask("sync", null);
    const { wasCostly } = await checkpoints.save(id, repository, "awake");
    saving.succeeded(wasCostly ? 2 * SAVE_EVERY_MS : SAVE_EVERY_MS);
    await ask("markSaved", unsaved);
  }

  async function look(ownUse: number): Promise<void> {
    const thorough = clock.now() - thoroughAt >= THOROUGH_EVERY_MS;
    const activity = await attempt(reaching, () => readActivity(ownUse, thorough));
    if (!activity) return;
    const { busy, unsaved, usedAt, renewing } = activity;
    if (!unsaved && saving.failure()) saving.succeeded();
    const isIdle = !busy && clock.now() - usedAt >= (renewing ? RENEWAL_IDLE_MS : idleMs());
    if (isIdle && sleeping.isDue() && directory.twinsOf(id).length === 0) {
      const goToSleep = async (repository: Repository) => {
        const isRetry = sleeping.failure() !== undefined;
        const isAsleep = await putToSleep({ id, repository, usedAt, isRetry, ask }, parts);
        if (isAsleep) log("info", "asleep", { sandbox: id, repository: repository.key });
        else sleeping.succeeded(SAVE_EVERY_MS);
      };
      await attempt(sleeping, () => inTurn(0, goToSleep));
    } else if (unsaved && saving.isDue()) await attempt(saving, () => inTurn(0, saveChanges));
  }

  async function save(): Promise<void> {
    const activity = await attempt(reaching, () => readActivity(0, true));
    if (activity) await attempt(saving, () => inTurn(TURN_WAIT_MS, saveChanges));
  }

  function begin(task: () => Promise<void>): Promise<void> {
    work = task().finally(() => {
      work = undefined;
    });
    return work;
  }

  return {
    async admit() {
      const repository = held();
      // Even if this server does not look after the sandbox, another may, and must hear of the use.
      await announce(idleMs(), turn);
      if (repository) history.awake(repository, clock.now());
      reaching.hurry();
    },
    async look(ownUse) {
      if (!work && held() && reaching.isDue()) await begin(() => look(ownUse));
    },
    async save() {
      while (work) await work;
      if (held()) await begin(save);
    },
    trouble: () => trouble() || undefined,
    stop() {
      stopped = true;
    },
  };
}
