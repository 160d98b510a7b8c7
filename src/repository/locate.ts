import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, messageOf, UserError } from "../errors.ts";
import { showDuration } from "../report.ts";
import { CLAIM_VARIABLE } from "../runner/messages.ts";
import type { Backend, CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import { differing, onRestore } from "../sandbox/options.ts";
import { type Choice, choose } from "./choose.ts";
import type { Directory } from "./directory.ts";
import { checkpointNameOf, type Identity, type Notary, type Tenant } from "./marker.ts";
import type { Repository } from "./name.ts";
import type { WorkspaceSettings } from "./settings.ts";

/** A checkpoint may have to boot twice, since the options to boot it with are inside it. */
const MOST_REBOOTS = 2;
const NEWS_MS = 15 * 60_000;

interface Parts {
  backend: Backend;
  channels: Channels;
  directory: Directory;
  notary: Notary;
  settings: WorkspaceSettings;
  /** Leaves a notice for the sandbox's next result. */
  tell(id: string, notice: string): void;
}

/** Permission to make a new sandbox, when the repository has neither one nor a checkpoint. */
export interface Founding {
  options: CreationOptions;
  /** The last chance to refuse before anything is billed. */
  check(): Promise<unknown>;
}

export interface Located {
  info: SandboxInfo;
  options: CreationOptions;
  /** Whether this very search made it, empty. */
  fresh: boolean;
}

type Found = Extract<Choice, { kind: "found" }> & { fresh?: boolean };

/** Finds a repository's one sandbox: known, discovered, restored or new. */
export function createLocator({ backend, channels, directory, notary, settings, tell }: Parts) {
  const located = new Map<string, Located>();
  const searches = new Map<string, { result: Promise<Located>; founds: boolean }>();

  /** `own` is a sandbox that was just made, which a listing may not show yet. */
  async function discover({ key }: Repository, own?: Identity): Promise<Found | undefined> {
    for (let pause = 1000; ; pause = Math.min(2 * pause, 20_000)) {
      const others = (await directory.live()).filter(({ id }) => id !== own?.info.id);
      const choice = choose([...(await directory.survey(others, key)), ...(own ? [own] : [])], key, Date.now());
      if (choice.kind === "found") return choice;
      if (choice.kind === "none") return undefined;
      if (choice.kind !== "starting") throw refusal(choice, key);
      await sleep(pause);
    }
  }

  /** `inherited` is known once a first boot has shown the checkpoint's marker. */
  async function boot(repository: Repository, founding: Founding | undefined, inherited: CreationOptions = {}) {
    const name = checkpointNameOf(repository);
    const checkpoint = (await backend.checkpoints()).find((candidate) => candidate.name === name);
    if (!checkpoint && !founding) {
      throw new UserError(`${repository.key} has no sandbox and no checkpoint. Call repository_prepare.`, "gone");
    }
    if (!checkpoint) await founding?.check();
    const asked = founding?.options ?? {};
    const options = checkpoint ? onRestore(inherited, asked, settings.allowPrivateNetwork) : asked;
    const claim = notary.claim(repository, options, checkpoint?.createdAt);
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

  async function mark({ id }: SandboxInfo, { repository, options, checkpointAt }: Tenant): Promise<void> {
    const { info } = await channels.peek(id, "writeMarker", notary.marker(repository, id, options));
    directory.remember({ info, tenant: { repository, options, checkpointAt, marked: true } });
  }

  /** Every replica tells of a recent restore, since the one that made it may never be called again. */
  async function announce({ id, createdAt }: SandboxInfo, checkpointAt: number | undefined): Promise<void> {
    if (checkpointAt === undefined || Date.now() - createdAt > NEWS_MS) return;
    const lost = await channels.peek(id, "lostJobs", id).catch(() => undefined);
    tell(id, restoreNotice(checkpointAt, lost?.reply ?? []));
  }

  async function search(repository: Repository, founding: Founding | undefined): Promise<Located> {
    let found = (await discover(repository)) ?? (await boot(repository, founding));
    for (let reboots = 0; found; reboots++) {
      const { info, tenant, spares, fresh = false } = found;
      // One that cannot be destroyed now is met again by the next search.
      await Promise.allSettled(spares.map(directory.destroy));
      const wanted = tenant.inherited && onRestore(tenant.inherited, tenant.options, settings.allowPrivateNetwork);
      if (wanted && differing(wanted, tenant.options).length > 0 && reboots < MOST_REBOOTS) {
        await directory.destroy(info.id);
        found = await boot(repository, founding, wanted);
        continue;
      }
      if (!tenant.marked) await mark(info, tenant);
      await announce(info, tenant.checkpointAt);
      located.set(repository.key, { info, options: tenant.options, fresh: false });
      return { info, options: tenant.options, fresh };
    }
    throw new UserError(`The sandbox for ${repository.key} ended as soon as it started. Repeat the call.`);
  }

  function current({ key }: Repository): Located | undefined {
    const seen = located.get(key);
    return seen && directory.known(seen.info.id)?.tenant?.repository.key === key ? seen : undefined;
  }

  /** Concurrent callers share one search. */
  async function locate(repository: Repository, founding?: Founding): Promise<Located> {
    const { key } = repository;
    const known = current(repository);
    if (known) return known;
    const running = searches.get(key);
    if (running && (running.founds || !founding)) return running.result;
    if (running) {
      return running.result.catch((error) => {
        if (!hasCode(error, "gone")) throw error;
        return locate(repository, founding);
      });
    }
    const result = search(repository, founding).finally(() => searches.delete(key));
    searches.set(key, { result, founds: founding !== undefined });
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
