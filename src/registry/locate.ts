import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, messageOf, UserError } from "../errors.ts";
import { CLAIM_VARIABLE } from "../protocol/messages.ts";
import { showDuration } from "../report.ts";
import { allowedRepository, type Repository } from "../repository.ts";
import type { Backend, CheckpointInfo, CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import { differing, onRestore } from "../sandbox/options.ts";
import { type Choice, choose } from "./choose.ts";
import type { Directory } from "./directory.ts";
import { type Assignment, checkpointNameOf, type Identity, type Markers } from "./marker.ts";
import { type CurrentName, findFormerName, repositoryOfCheckpoint } from "./renames.ts";
import type { RegistrySettings } from "./settings.ts";

/** A checkpoint may have to boot twice, since the options to boot it with are inside it. */
const MOST_REBOOTS = 2;
const NEWS_MS = 15 * 60_000;

interface Parts {
  backend: Backend;
  channels: Channels;
  directory: Directory;
  markers: Markers;
  settings: RegistrySettings;
  currentName: CurrentName;
  /** Leaves a notice for the sandbox's next result. */
  tell(id: string, notice: string): void;
}

/** Permission to make a new sandbox, when the repository has neither one nor a checkpoint. */
export interface NewSandbox {
  options: CreationOptions;
  /** The last chance to refuse before anything is billed. */
  check(): Promise<unknown>;
}

export interface Located {
  info: SandboxInfo;
  /** Under the name that its marker has, which after a rename is not the one that was asked for. */
  repository: Repository;
  options: CreationOptions;
  /** Whether this very search made it, empty. */
  fresh: boolean;
}

type Found = Extract<Choice, { kind: "found" }> & { fresh?: boolean };

/** Finds a repository's one sandbox: known, discovered, restored or new. */
export function createLocator({ backend, channels, directory, markers, settings, currentName, tell }: Parts) {
  const located = new Map<string, Located>();
  /** By the keys of former names. */
  const newNames = new Map<string, Repository>();
  const searches = new Map<string, { result: Promise<Located>; mayCreate: boolean }>();

  /** `own` is a sandbox that was just made, which a listing may not show yet. */
  async function discover({ key }: Repository, own?: Identity): Promise<Found | undefined> {
    for (let pause = 1000; ; pause = Math.min(2 * pause, 20_000)) {
      const others = (await directory.live()).filter(({ id }) => id !== own?.info.id);
      const choice = choose([...(await directory.identifyAll(others, key)), ...(own ? [own] : [])], key, Date.now());
      if (choice.kind === "found") return choice;
      if (choice.kind === "none") return undefined;
      if (choice.kind !== "starting") throw refusal(choice, key);
      await sleep(pause);
    }
  }

  /** `inherited` is known once a first boot has shown the checkpoint's marker. */
  async function boot(
    repository: Repository,
    checkpoints: CheckpointInfo[],
    newSandbox?: NewSandbox,
    inherited: CreationOptions = {},
  ) {
    const name = checkpointNameOf(repository);
    const checkpoint = checkpoints.find((candidate) => candidate.name === name);
    if (!checkpoint && !newSandbox) {
      throw new UserError(`${repository.key} has no sandbox and no checkpoint. Call repository_prepare.`, "gone");
    }
    if (!checkpoint) await newSandbox?.check();
    const asked = newSandbox?.options ?? {};
    const options = checkpoint ? onRestore(inherited, asked, settings.allowPrivateNetwork) : asked;
    const claim = markers.claim(repository, options, checkpoint?.createdAt);
    try {
      const { id } = await backend.create({
        source: checkpoint && { checkpoint: name },
        options,
        preferredIdleMinutes: settings.idleMinutes ?? 0,
        variables: { ...settings.variables, [CLAIM_VARIABLE]: claim },
      });
      const found = await discover(repository, await directory.read(id, claim));
      return found && { ...found, fresh: !checkpoint && found.info.id === id };
    } catch (error) {
      // The sandbox may exist all the same, or a rival's may have won. Either shows by its claim.
      const found = await discover(repository).catch(() => undefined);
      if (!found) throw error;
      return found;
    }
  }

  async function mark({ id }: SandboxInfo, { repository, options, checkpointAt }: Assignment): Promise<void> {
    const { info } = await channels.peek(id, "writeMarker", markers.marker(repository, id, options));
    directory.remember({ info, assignment: { repository, options, checkpointAt, marked: true } });
  }

  /** Every replica tells of a recent restore, since the one that made it may never be called again. */
  async function announce({ id, createdAt }: SandboxInfo, checkpointAt: number | undefined): Promise<void> {
    if (checkpointAt === undefined || Date.now() - createdAt > NEWS_MS) return;
    const lost = await channels.peek(id, "lostJobs", id).catch(() => undefined);
    tell(id, restoreNotice(checkpointAt, lost?.reply ?? []));
  }

  async function search(repository: Repository, newSandbox: NewSandbox | undefined): Promise<Located> {
    const live = await discover(repository);
    if (live) return settle(repository, live, newSandbox);
    const checkpoints = await backend.checkpoints();
    const renamed = await followRename(repository, checkpoints, newSandbox);
    return renamed ?? settle(repository, await boot(repository, checkpoints, newSandbox), newSandbox);
  }

  /** A renamed repository keeps its sandbox, which takes the new name when that is first used. */
  async function followRename(repository: Repository, checkpoints: CheckpointInfo[], newSandbox?: NewSandbox) {
    const now = await currentName(repository);
    if (now.key !== repository.key) {
      const found = await locate(allowedRepository(now.url, settings.rules), newSandbox);
      newNames.set(repository.key, now);
      return found;
    }
    const asleep = checkpoints.flatMap((one) => repositoryOfCheckpoint(one, settings.rules.serverUrl) ?? []);
    if (!repository.onGitHub || asleep.some(({ key }) => key === repository.key)) return undefined;
    const former = await findFormerName(repository, [...directory.held(), ...asleep], currentName);
    if (!former) return undefined;
    const { info, options } = await settle(former, (await discover(former)) ?? (await boot(former, checkpoints)));
    await mark(info, { repository, options, marked: false });
    await channels.save(info.id);
    if (!channels.trouble(info.id)) await backend.deleteCheckpoint(checkpointNameOf(former));
    located.set(repository.key, { info, repository, options, fresh: false });
    return located.get(repository.key);
  }

  /** Makes the sandbox that was found the repository's only one, with its marker and the options that it had. */
  async function settle(repository: Repository, first: Found | undefined, newSandbox?: NewSandbox): Promise<Located> {
    let found = first;
    for (let reboots = 0; found; reboots++) {
      const { info, assignment, spares, fresh = false } = found;
      // One that cannot be destroyed now is met again by the next search.
      await Promise.allSettled(spares.map(directory.destroy));
      const wanted =
        assignment.inherited && onRestore(assignment.inherited, assignment.options, settings.allowPrivateNetwork);
      if (wanted && differing(wanted, assignment.options).length > 0 && reboots < MOST_REBOOTS) {
        await directory.destroy(info.id);
        found = await boot(repository, await backend.checkpoints(), newSandbox, wanted);
        continue;
      }
      if (!assignment.marked) await mark(info, assignment);
      await announce(info, assignment.checkpointAt);
      located.set(repository.key, { info, repository, options: assignment.options, fresh: false });
      return { info, repository, options: assignment.options, fresh };
    }
    throw new UserError(`The sandbox for ${repository.key} ended as soon as it started. Repeat the call.`);
  }

  function current(repository: Repository): Located | undefined {
    const { key } = newNames.get(repository.key) ?? repository;
    const seen = located.get(key);
    return seen && directory.known(seen.info.id)?.assignment?.repository.key === key ? seen : undefined;
  }

  /** Concurrent callers share one search. */
  async function locate(repository: Repository, newSandbox?: NewSandbox): Promise<Located> {
    const { key } = repository;
    // Another repository may have taken the former name since.
    if (newSandbox) newNames.delete(key);
    const known = current(repository);
    if (known) return known;
    const running = searches.get(key);
    if (running && (running.mayCreate || !newSandbox)) return running.result;
    if (running) {
      return running.result.catch((error) => {
        if (!hasCode(error, "gone")) throw error;
        return locate(repository, newSandbox);
      });
    }
    const result = search(repository, newSandbox).finally(() => searches.delete(key));
    searches.set(key, { result, mayCreate: newSandbox !== undefined });
    return result;
  }

  return { locate, current, discover, mark };
}

function refusal(choice: Extract<Choice, { id: string }>, key: string): UserError {
  if (choice.kind === "disputed") {
    return new UserError(
      `Sandbox ${choice.id} says that it holds ${key}, but not with this server's signature, as happens after ` +
        `MCP_AUTH_TOKEN changes. If it is trusted, the operator can run: railway-sandbox-mcp adopt ${choice.id} ${key}`,
    );
  }
  return new UserError(
    `Sandbox ${choice.id} could not be read, and it may hold ${key}, so no other was made. ${messageOf(choice.failure)} ` +
      "If that lasts, ask the user whose it is. If nobody needs it, sandbox_destroy with discardWork removes it.",
  );
}

function restoreNotice(checkpointAt: number, lostJobs: string[]): string {
  const jobs = lostJobs.length > 0 ? ` These ended with it: ${lostJobs.slice(0, 10).join("; ")}.` : "";
  return (
    `The sandbox had ended, and was restored from its checkpoint of ${showDuration(Date.now() - checkpointAt)} ago ` +
    `(${new Date(checkpointAt).toISOString()}). Any change made after that is gone.${jobs}`
  );
}
