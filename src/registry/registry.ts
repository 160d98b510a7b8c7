import type { Clock } from "../clock.ts";
import type { Log } from "../log.ts";
import type { Attachment } from "../protocol/messages.ts";
import type { Packet } from "../protocol/peer.ts";
import { allowedRepository, type Repository } from "../repository.ts";
import type { Backend, CreationOptions } from "../sandbox/backend.ts";
import { createChannels } from "../sandbox/channels.ts";
import type { Ask, Caretaker } from "../sandbox/keeper.ts";
import { adopt } from "./adopt.ts";
import { createBooter } from "./boot.ts";
import { createCaretaker } from "./caretaker.ts";
import { createCheckpoints } from "./checkpoints.ts";
import { createCopies } from "./copies.ts";
import { createDirectory } from "./directory.ts";
import { createHistory } from "./history.ts";
import { createLocator } from "./locate.ts";
import { createMarkers, type Identity } from "./marker.ts";
import { createPatrol } from "./patrol.ts";
import { createProof } from "./proof.ts";
import type { CurrentName } from "./renames.ts";
import type { RegistrySettings } from "./settings.ts";
import { createSettler } from "./settle.ts";
import { createSleepers } from "./sleepers.ts";

const DEFAULT_SLEEP_MINUTES = 30;

interface Parts {
  backend: Backend;
  runner: string;
  settings: RegistrySettings;
  log: Log;
  clock: Clock;
  /** False where a sandbox costs nothing and keeps its disk: it then needs neither sleep nor checkpoints. */
  sleeps: boolean;
  /** A second secret that signs markers, so that either can change. */
  otherSecret: string | undefined;
  currentName: CurrentName;
  /** Git's identity, its way to GitHub and the variables, in a sandbox that holds this repository or none. */
  attachmentFor(repository: Repository | undefined): Omit<Attachment, "marker">;
  relay(id: string, repository: Repository | undefined, packet: Packet): Promise<Packet>;
}

export type Registry = ReturnType<typeof createRegistry>["registry"];

/** Which sandbox holds which repository, in one backend or Railway environment. All that it remembers is a cache. */
export function createRegistry(parts: Parts) {
  const { backend, runner, settings, log, clock, sleeps, currentName, attachmentFor, relay } = parts;
  const identities = new Map<string, Identity>();
  const notices = new Map<string, Set<string>>();
  const markers = createMarkers(settings.secret, settings.rules.serverUrl, parts.otherSecret);
  const assignmentOf = (id: string) => identities.get(id)?.assignment;

  function attachment(id: string): Attachment {
    const assignment = assignmentOf(id);
    const marker = assignment?.marked ? markers.marker(assignment.repository, id, assignment.options) : undefined;
    return { ...attachmentFor(assignment?.repository), marker };
  }

  function caretaker(id: string, ask: Ask): Caretaker | undefined {
    const { assignment, disputed } = identities.get(id) ?? {};
    return sleeps && (assignment || disputed) ? createCaretaker(id, ask, { ...shared, proof }) : undefined;
  }

  function sleepMinutes(id: string): number {
    if (!sleeps || !directory.heldBy(id)) return 0;
    return assignmentOf(id)?.options.idleTimeoutMinutes ?? settings.idleMinutes ?? DEFAULT_SLEEP_MINUTES;
  }

  /** The time-out is the server's to keep. A backend with no sleep gets it, and refuses it. */
  const forBackend = (options: CreationOptions) => (sleeps ? { ...options, idleTimeoutMinutes: undefined } : options);

  function tell(id: string, notice: string | undefined): void {
    if (notice) notices.set(id, new Set(notices.get(id)).add(notice));
  }

  const owner = {
    attachment,
    caretaker,
    relay: (id: string, packet: Packet) => relay(id, assignmentOf(id)?.repository, packet),
  };
  const channels = createChannels({ backend, runner, clock, owner });
  const directory = createDirectory({ backend, channels, markers, identities, clock });
  const checkpoints = createCheckpoints({ backend, clock });
  const history = createHistory();
  const shared = { backend, channels, directory, checkpoints, history, markers, clock, log, sleepMinutes, tell };
  const askCopy = createCopies(shared);
  const proof = createProof(askCopy);
  const sleepers = createSleepers({ history, markers, askCopy, serverUrl: settings.rules.serverUrl });
  const { rules, allowPrivateNetwork } = settings;
  const { discover, boot } = createBooter({ ...shared, settings, forBackend });
  const settler = createSettler({ ...shared, boot, sleeps, allowPrivateNetwork, forBackend });
  const locator = createLocator({ ...shared, settler, discover, sleepers, rules, currentName });
  const patrol = createPatrol({ ...shared, locator, sleepers, rules });

  const registry = {
    locate: locator.locate,
    current: locator.current,
    discover,
    live: directory.live,
    known: directory.known,
    remember: directory.remember,
    forget: directory.forget,
    identifyReadable: directory.identifyReadable,
    capture: checkpoints.capture,
    /** The idle time after which the server puts this sandbox to sleep. It is 0 if it never does. */
    sleepMinutes,
    adopt: (id: string, name: string) => adopt({ directory, mark: settler.mark, rules }, id, name),

    /**
     * For a sandbox whose disk nobody wants. Its repository's checkpoints go first, or a call that finds it gone would
     * restore one. They are not its to take along if it is not the `holder`.
     */
    async destroy(id: string, { holder = true } = {}): Promise<void> {
      const repository = holder && sleeps ? assignmentOf(id)?.repository : undefined;
      if (repository) await checkpoints.removeAll(repository);
      await directory.destroy(id);
      if (repository) history.endedEmpty(repository);
    },

    /** A sandbox that is named by its id is still subject to `ALLOWED_REPOSITORIES`. */
    async identify(id: string): Promise<Identity> {
      const identity = await directory.identify(id);
      const key = identity.assignment?.repository.key ?? identity.disputed;
      if (key) allowedRepository(key, settings.rules);
      return identity;
    },

    /** What the next result must say besides its own news. A restore is told once, trouble for as long as it lasts. */
    takeNotice(id: string): string | undefined {
      const notice = [...(notices.get(id) ?? []), channels.trouble(id)].filter(Boolean).join(" ");
      notices.delete(id);
      return notice || undefined;
    },

    /** Takes over the sandboxes that other servers have left, now and every hour. It fails if one could not be read. */
    rescue: async () => (sleeps ? patrol.run() : undefined),

    close(): void {
      patrol.stop();
      channels.releaseAll();
    },
  };

  return { registry, channels };
}
