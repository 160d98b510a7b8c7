import { hasCode, UserError } from "../errors.ts";
import type { Log } from "../log.ts";
import type { Attachment, Operation, Requests } from "../runner/messages.ts";
import type { Packet } from "../runner/wire/peer.ts";
import type { Backend, SandboxInfo } from "./backend.ts";
import { type CallOptions, type Channel, openChannel } from "./channel.ts";
import { deliver } from "./deliver.ts";
import { createKeeper, type Keeper } from "./keeper.ts";

const HOUSEKEEPING_MS = 60_000;
/** How long a channel that was opened only for a look waits to be used. */
const PEEK_LINGER_MS = 10_000;

/** What the layer above knows of a sandbox. */
export interface Owner {
  attachment(id: string): Attachment;
  checkpointName(id: string): string | undefined;
  relay(id: string, packet: Packet): Promise<Packet>;
}

interface Parts {
  backend: Backend;
  runner: string;
  owner: Owner;
  log: Log;
  minuteMs: number;
}

interface Entry {
  opening?: Promise<Channel> | undefined;
  attaching?: Promise<Channel> | undefined;
  /** Set once the channel is open and attached. */
  ready?: Channel | undefined;
  keeper?: Keeper;
  linger?: NodeJS.Timeout;
  trouble?: string | undefined;
}

export type Sandboxes = ReturnType<typeof createSandboxes>;

/** One channel for each sandbox in use, opened on demand and again after a drop. */
export function createSandboxes({ backend, runner, owner, log, minuteMs }: Parts) {
  const entries = new Map<string, Entry>();
  const housekeeping = () => ({ deadline: Date.now() + HOUSEKEEPING_MS });

  function entryOf(id: string): Entry {
    const entry = entries.get(id) ?? {};
    entries.set(id, entry);
    return entry;
  }

  function release(id: string): void {
    const entry = entries.get(id);
    entries.delete(id);
    entry?.keeper?.stop();
    clearTimeout(entry?.linger);
    entry?.opening?.then((channel) => channel.close()).catch(() => {});
  }

  function open(id: string, entry: Entry): Promise<Channel> {
    const onClose = () => {
      entry.opening = entry.attaching = entry.ready = undefined;
    };
    entry.opening ??= openChannel(id, { backend, runner, onRelay: (packet) => owner.relay(id, packet), onClose }).then(
      (channel) => {
        entry.keeper?.opened();
        return channel;
      },
      (error) => {
        onClose();
        if (entries.get(id) === entry && (hasCode(error, "gone") || !entry.keeper)) release(id);
        throw error;
      },
    );
    return entry.opening;
  }

  function keep(info: SandboxInfo, entry: Entry): Keeper {
    const { id } = info;
    clearTimeout(entry.linger);
    entry.keeper ??= createKeeper({
      info,
      backend,
      minuteMs,
      call(name, request) {
        const options = housekeeping();
        return deliver(name, options.deadline, async () => {
          const channel = await attach(id, entry);
          return () => channel.call(name, request, options);
        });
      },
      checkpointName: () => owner.checkpointName(id),
      onTrouble(text) {
        if (text && text !== entry.trouble) log("warn", text, { sandbox: id });
        entry.trouble = text;
      },
      onIdle: () => entries.get(id) === entry && release(id),
    });
    return entry.keeper;
  }

  async function attach(id: string, entry: Entry): Promise<Channel> {
    if (entry.ready) return entry.ready;
    if (entries.get(id) !== entry) throw new UserError(`Sandbox ${id} was let go. Try again.`, "gone");
    entry.attaching ??= open(id, entry).then(async (channel) => {
      keep(channel.info, entry);
      await channel.call("attach", owner.attachment(id), housekeeping()).catch((error) => {
        entry.attaching = undefined;
        throw error;
      });
      entry.ready = channel;
      return channel;
    });
    return entry.attaching;
  }

  return {
    release,

    call<Name extends Operation>(id: string, name: Name, request: Requests[Name], options: CallOptions) {
      return deliver(name, options.deadline, async () => {
        const entry = entryOf(id);
        const channel = await attach(id, entry);
        return () => keep(channel.info, entry).during(channel.call(name, request, options));
      });
    },

    /** For finding out whose a sandbox is. It sets nothing up there, and does not keep it awake. */
    async peek<Name extends Operation>(id: string, name: Name, request: Requests[Name]) {
      const options = housekeeping();
      clearTimeout(entries.get(id)?.linger);
      try {
        return await deliver(name, options.deadline, async () => {
          const channel = await open(id, entryOf(id));
          return async () => ({ reply: await channel.call(name, request, options), info: channel.info });
        });
      } finally {
        const entry = entries.get(id);
        clearTimeout(entry?.linger);
        if (entry && !entry.keeper) entry.linger = setTimeout(release, PEEK_LINGER_MS, id).unref();
      }
    },

    /** Makes the next call send the attachment again, after it has changed. */
    reattach(id: string): void {
      const entry = entries.get(id);
      if (entry) entry.attaching = entry.ready = undefined;
    },

    /** Checkpoints the sandbox now if it is at risk, and looks after it from then on. */
    async save(id: string): Promise<void> {
      const entry = entryOf(id);
      await keep((await attach(id, entry)).info, entry).save();
    },

    trouble: (id: string) => entries.get(id)?.trouble,

    saveAll: () => Promise.all([...entries.values()].map((entry) => entry.keeper?.save())),

    releaseAll(): void {
      for (const id of entries.keys()) release(id);
    },
  };
}
