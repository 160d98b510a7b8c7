import { setTimeout as sleep } from "node:timers/promises";
import type { Clock } from "../clock.ts";
import { messageOf, UserError } from "../errors.ts";
import { CLAIM_VARIABLE } from "../protocol/messages.ts";
import { showDuration } from "../report.ts";
import type { Repository } from "../repository.ts";
import type { Backend, CheckpointInfo, CreationOptions } from "../sandbox/backend.ts";
import { type Choice, choose, needsLastSave } from "./choose.ts";
import type { Directory } from "./directory.ts";
import type { Identity, Markers } from "./marker.ts";
import type { RegistrySettings } from "./settings.ts";
import { lastSaveOf } from "./slots.ts";

interface Parts {
  backend: Backend;
  directory: Directory;
  markers: Markers;
  settings: Pick<RegistrySettings, "variables">;
  clock: Clock;
  /** The part of a repository's options that is for the backend. */
  forBackend(options: CreationOptions): CreationOptions;
}

/** `fresh` means that this very search made it, empty. */
export type Found = Extract<Choice, { kind: "found" }> & { fresh?: boolean };

export type Booter = ReturnType<typeof createBooter>;

/** Looks for a repository among the live sandboxes, and makes one for it that replicas agree on. */
export function createBooter({ backend, directory, markers, settings, clock, forBackend }: Parts) {
  /** `own` is a sandbox that was just made, which a listing may not show yet. */
  async function discover(repository: Repository, own?: Identity): Promise<Found | undefined> {
    const { key } = repository;
    for (let pause = 1000; ; pause = Math.min(2 * pause, 20_000)) {
      const others = (await directory.live()).filter(({ id }) => id !== own?.info.id);
      const candidates = [...(await directory.identifyAll(others, key)), ...(own ? [own] : [])];
      let choice = choose(candidates, key, clock.now());
      if (needsLastSave(choice)) {
        choice = choose(candidates, key, clock.now(), lastSaveOf(repository, await backend.checkpoints()));
      }
      if (choice.kind === "found") return choice;
      if (choice.kind === "none") return undefined;
      if (choice.kind !== "starting") throw refusal(choice, key);
      await sleep(pause);
    }
  }

  async function boot(repository: Repository, options: CreationOptions, checkpoint: CheckpointInfo | undefined) {
    const claim = markers.claim(repository, options, checkpoint?.createdAt, clock.now());
    try {
      const { id } = await backend.create({
        source: checkpoint && { checkpoint: checkpoint.name },
        options: forBackend(options),
        // The server ends it, after a checkpoint. The backend's own time-out would take the disk unsaved.
        preferredIdleMinutes: 0,
        variables: { ...settings.variables, [CLAIM_VARIABLE]: claim },
      });
      const found = await discover(repository, await directory.read(id, claim));
      if (!found || found.info.id === id) return found && { ...found, fresh: !checkpoint };
      const isUnused = directory.known(id)?.assignment?.marked === false;
      return isUnused ? { ...found, spares: [...new Set([...found.spares, id])] } : found;
    } catch (error) {
      // The sandbox may exist all the same, or a rival's may have won. Either shows by its claim.
      const found = await discover(repository).catch(() => undefined);
      if (!found) throw error;
      return found;
    }
  }

  return { discover, boot };
}

function refusal(choice: Extract<Choice, { id: string }>, key: string): UserError {
  if (choice.kind === "disputed") {
    return new UserError(
      `Sandbox ${choice.id} says that it holds ${key}, but not with this server's signature, as can happen after ` +
        `its tokens change. If it is trusted, the operator can run: railway-sandbox-mcp adopt ${choice.id} ${key}`,
    );
  }
  const next = Number.isFinite(choice.waitMs)
    ? `Repeat the call in ${showDuration(choice.waitMs)}: if it is still unreadable then, it is left alone.`
    : "The repository's sandbox never went to sleep, so this is likely to be it, with its work. Try again later, and " +
      "if that lasts, ask the user to look at it on Railway.";
  return new UserError(
    `Sandbox ${choice.id} could not be read, and it may hold ${key}, so no other was made. ` +
      `${messageOf(choice.failure)} ${next}`,
  );
}
