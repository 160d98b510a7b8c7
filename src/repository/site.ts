import type { Log } from "../log.ts";
import type { Attachment } from "../runner/messages.ts";
import type { Backend } from "../sandbox/backend.ts";
import { createChannels } from "../sandbox/channels.ts";
import type { Sighting } from "./choose.ts";
import { createDirectory } from "./directory.ts";
import { createLocator } from "./locate.ts";
import { checkpointNameOf, createNotary, type Identity } from "./marker.ts";
import { readablePatterns } from "./relay/policy.ts";
import { createRelay } from "./relay/relay.ts";
import type { Upstream } from "./relay/upstream.ts";
import type { WorkspaceSettings } from "./settings.ts";

interface Parts {
  backend: Backend;
  upstream: Upstream;
  runner: string;
  settings: WorkspaceSettings;
  log: Log;
  minuteMs: number;
  /** Whether a live sandbox costs money. */
  billed: boolean;
}

export type Site = ReturnType<typeof createSite>;

/** The sandboxes of one backend or Railway environment, and all that the server remembers of them, which is a cache. */
export function createSite({ backend, upstream, runner, settings, log, minuteMs, billed }: Parts) {
  const identities = new Map<string, Identity>();
  const notices = new Map<string, string>();
  const relay = createRelay(upstream, settings);
  const notary = createNotary(settings.secret, settings.rules.serverUrl);
  const tenantOf = (id: string) => identities.get(id)?.tenant;

  function attachment(id: string): Attachment {
    const { author, rules } = settings;
    const tenant = tenantOf(id);
    if (!tenant) return { author };
    const { repository, options, marked } = tenant;
    const relay = {
      serverUrl: rules.serverUrl,
      originUrl: repository.url,
      patterns: readablePatterns(repository, settings),
    };
    return {
      author,
      marker: marked ? notary.marker(repository, id, options) : undefined,
      relay: repository.onGitHub ? relay : undefined,
    };
  }

  function checkpointName(id: string): string | undefined {
    const tenant = tenantOf(id);
    return tenant?.marked ? checkpointNameOf(tenant.repository) : undefined;
  }

  const channels = createChannels({
    backend,
    runner,
    log,
    minuteMs,
    owner: { attachment, checkpointName, relay: (id, packet) => relay.carry(id, tenantOf(id)?.repository, packet) },
  });
  const directory = createDirectory({ backend, channels, notary, identities });
  const tell = (id: string, notice: string) => void notices.set(id, notice);
  const locator = createLocator({ backend, channels, directory, notary, settings, tell });

  return {
    settings,
    billed,
    backend,
    channels,
    directory,
    locator,
    relay,
    upstream,

    /** What the next result must say besides its own news. A restore is told once, trouble for as long as it lasts. */
    takeNotice(id: string): string | undefined {
      const notice = [notices.get(id), channels.trouble(id)].filter(Boolean).join(" ");
      notices.delete(id);
      return notice || undefined;
    },

    /** A server that was killed may have left changes that no checkpoint holds, in sandboxes that will idle out. */
    async rescue(): Promise<void> {
      const mortal = (await directory.live()).filter((info) => info.idleTimeoutMinutes > 0);
      const save = async ({ info, tenant, failure }: Sighting) => {
        if (failure) throw failure;
        if (tenant?.marked) await channels.save(info.id);
      };
      await Promise.all((await directory.survey(mortal)).map(save));
    },
  };
}
