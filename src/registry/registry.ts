import type { Log } from "../log.ts";
import type { Attachment } from "../protocol/messages.ts";
import type { Packet } from "../protocol/peer.ts";
import { allowedRepository, type Repository } from "../repository.ts";
import type { Backend } from "../sandbox/backend.ts";
import { createChannels } from "../sandbox/channels.ts";
import { adopt } from "./adopt.ts";
import type { Candidate } from "./choose.ts";
import { createDirectory } from "./directory.ts";
import { createLocator } from "./locate.ts";
import { checkpointNameOf, createMarkers, type Identity } from "./marker.ts";
import type { CurrentName } from "./renames.ts";
import type { RegistrySettings } from "./settings.ts";

interface Parts {
  backend: Backend;
  runner: string;
  settings: RegistrySettings;
  log: Log;
  minuteMs: number;
  currentName: CurrentName;
  /** Git's identity and its way to GitHub, in a sandbox that holds this repository or none. */
  gitSettings(repository: Repository | undefined): Omit<Attachment, "marker">;
  relay(id: string, repository: Repository | undefined, packet: Packet): Promise<Packet>;
}

export type Registry = ReturnType<typeof createRegistry>["registry"];

/** Which sandbox holds which repository, in one backend or Railway environment. All that it remembers is a cache. */
export function createRegistry({ backend, runner, settings, log, minuteMs, currentName, gitSettings, relay }: Parts) {
  const identities = new Map<string, Identity>();
  const notices = new Map<string, string>();
  const markers = createMarkers(settings.secret, settings.rules.serverUrl);
  const assignmentOf = (id: string) => identities.get(id)?.assignment;

  function attachment(id: string): Attachment {
    const assignment = assignmentOf(id);
    const marker = assignment?.marked ? markers.marker(assignment.repository, id, assignment.options) : undefined;
    return { ...gitSettings(assignment?.repository), marker };
  }

  function checkpointName(id: string): string | undefined {
    const assignment = assignmentOf(id);
    return assignment?.marked ? checkpointNameOf(assignment.repository) : undefined;
  }

  const channels = createChannels({
    backend,
    runner,
    log,
    minuteMs,
    owner: { attachment, checkpointName, relay: (id, packet) => relay(id, assignmentOf(id)?.repository, packet) },
  });
  const directory = createDirectory({ backend, channels, markers, identities });
  const tell = (id: string, notice: string) => void notices.set(id, notice);
  const locator = createLocator({ backend, channels, directory, markers, settings, currentName, tell });

  const registry = {
    locate: locator.locate,
    current: locator.current,
    discover: locator.discover,
    live: directory.live,
    known: directory.known,
    remember: directory.remember,
    forget: directory.forget,
    identifyReadable: directory.identifyReadable,
    destroy: directory.destroy,
    adopt: (id: string, name: string) => adopt({ directory, mark: locator.mark, rules: settings.rules }, id, name),

    /** A sandbox that is named by its id is still subject to `ALLOWED_REPOSITORIES`. */
    async identify(id: string): Promise<Identity> {
      const identity = await directory.identify(id);
      const key = identity.assignment?.repository.key ?? identity.disputed;
      if (key) allowedRepository(key, settings.rules);
      return identity;
    },

    /** What the next result must say besides its own news. A restore is told once, trouble for as long as it lasts. */
    takeNotice(id: string): string | undefined {
      const notice = [notices.get(id), channels.trouble(id)].filter(Boolean).join(" ");
      notices.delete(id);
      return notice || undefined;
    },

    /** A server that was killed may have left changes that no checkpoint holds, in sandboxes that will idle out. */
    async rescue(): Promise<void> {
      const expiring = (await directory.live()).filter((info) => info.idleTimeoutMinutes > 0);
      const save = async ({ info, assignment, failure }: Candidate) => {
        if (failure) throw failure;
        if (assignment?.marked) await channels.save(info.id);
      };
      await Promise.all((await directory.identifyAll(expiring)).map(save));
    },
  };

  return { registry, channels };
}
