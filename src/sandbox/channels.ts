import type { Clock } from "../clock.ts";
import { hasCode, UserError } from "../errors.ts";
import type { Attachment, Operation, Requests } from "../protocol/messages.ts";
import type { Packet } from "../protocol/peer.ts";
import type { Backend, SandboxInfo } from "./backend.ts";
import { type CallOptions, type Channel, openChannel } from "./channel.ts";
import { deliver } from "./deliver.ts";
import { type Ask, type Caretaker, createKeeper, type Keeper } from "./keeper.ts";

const HOUSEKEEPING_MS = 60_000;
/** Longer than a backend tries to connect, so that a slow way in is not taken for an unreadable sandbox. */
const PEEK_MS = 300_000;
/** How long a channel that was opened only for a look waits to be used. */
const PEEK_LINGER_MS = 10_000;

/** What the layer above knows of a sandbox. */
export interface Owner {
  attachment(id: string): Attachment;
  caretaker(id: string, ask: Ask): Caretaker | undefined;
  relay(id: string, packet: Packet): Promise<Packet>;
}

interface Parts {
  backend: Backend;
  runner: string;
  owner: Owner;
  clock: Clock;
}

/** Dropped whole when its channel closes. */
interface Connection {
  channel: Promise<Channel>;
  attached?: Promise<unknown> | undefined;
}

interface Entry {
  id: string;
  connection?: Connection | undefined;
  keeper?: Keeper;
  linger?: NodeJS.Timeout;
  openedAt?: number;
}

export type Channels = ReturnType<typeof createChannels>;

/** One channel for each sandbox in use, opened on demand and again after a drop. */
export function createChannels({ backend, runner, owner, clock }: Parts) {
  const entries = new Map<string, Entry>();
  let isClosed = false;
  const housekeeping = (ms = HOUSEKEEPING_MS) => ({ deadline: Date.now() + ms });

  const caretakerOf = (id: string) => entries.get(id)?.keeper?.caretaker();

  function entryOf(id: string): Entry {
    const entry = entries.get(id) ?? { id };
    entries.set(id, entry);
    return entry;
  }

  function release(entry: Entry | undefined): void {
    if (!entry || entries.get(entry.id) !== entry) return;
    entries.delete(entry.id);
    entry.keeper?.stop();
    clearTimeout(entry.linger);
    entry.connection?.channel.then((channel) => channel.close()).catch(() => {});
  }

  function checkHeld(entry: Entry): void {
    if (isClosed || entries.get(entry.id) !== entry)
      throw new UserError("The channel was closed. Try again.", "dropped");
  }

  function connect(entry: Entry): Connection {
    checkHeld(entry);
    if (entry.connection) return entry.connection;
    const onClose = () => {
      if (entry.connection === connection) entry.connection = undefined;
    };
    const onRelay = (packet: Packet) => owner.relay(entry.id, packet);
    const connection = { channel: openChannel(entry.id, { backend, runner, onRelay, onClose }) };
    connection.channel.then(
      () => {
        entry.openedAt = clock.now();
        entry.keeper?.opened(entry.openedAt);
      },
      (error) => (hasCode(error, "gone") || !entry.keeper ? release(entry) : onClose()),
    );
    entry.connection = connection;
    return connection;
  }

  function keep(entry: Entry, info: SandboxInfo): Keeper {
    checkHeld(entry);
    clearTimeout(entry.linger);
    if (entry.keeper) return entry.keeper;
    const ask: Ask = (name, request, ms) => send(() => entry, name, request, housekeeping(ms), false);
    const findCaretaker = () => owner.caretaker(entry.id, ask);
    entry.keeper = createKeeper({ info, backend, clock, ask, findCaretaker, onIdle: () => release(entry) });
    entry.keeper.opened(entry.openedAt ?? 0);
    return entry.keeper;
  }

  async function attach(entry: Entry): Promise<{ channel: Channel; keeper: Keeper }> {
    const connection = connect(entry);
    const channel = await connection.channel;
    const keeper = keep(entry, channel.info);
    connection.attached ??= channel.call("attach", owner.attachment(entry.id), housekeeping()).catch((error) => {
      connection.attached = undefined;
      throw error;
    });
    await connection.attached;
    return { channel, keeper };
  }

  function send<Name extends Operation>(
    find: () => Entry,
    name: Name,
    request: Requests[Name],
    options: CallOptions,
    isUse: boolean,
  ) {
    return deliver(name, options.deadline, async () => {
      const entry = find();
      if (isUse) await (entry.keeper ?? (await attach(entry)).keeper).caretaker()?.admit();
      const { channel, keeper } = await attach(entry);
      return () => {
        const reply = channel.call(name, request, options);
        return isUse ? keeper.during(reply) : reply;
      };
    });
  }

  return {
    call: <Name extends Operation>(id: string, name: Name, request: Requests[Name], options: CallOptions) =>
      send(() => entryOf(id), name, request, options, true),

    /** For finding out whose a sandbox is. It sets nothing up there, and does not keep it awake. */
    async peek<Name extends Operation>(id: string, name: Name, request: Requests[Name], ms = PEEK_MS) {
      const options = housekeeping(ms);
      clearTimeout(entries.get(id)?.linger);
      try {
        return await deliver(name, options.deadline, async () => {
          const channel = await connect(entryOf(id)).channel;
          return async () => ({ reply: await channel.call(name, request, options), info: channel.info });
        });
      } finally {
        const entry = entries.get(id);
        clearTimeout(entry?.linger);
        if (entry && !entry.keeper) entry.linger = setTimeout(release, PEEK_LINGER_MS, entry).unref();
      }
    },

    /** Makes the next call send the attachment again, since it may have changed. */
    reattach(id: string): void {
      const connection = entries.get(id)?.connection;
      if (connection) connection.attached = undefined;
    },

    /** Looks after the sandbox from now on, without counting that as use. */
    keep: (info: SandboxInfo) => void (isClosed || keep(entryOf(info.id), info)),
    /** Checkpoints a sandbox that is looked after, if it is at risk. It waits out a checkpoint that is under way. */
    save: async (id: string) => caretakerOf(id)?.save(),
    saveAll: () => Promise.all([...entries.keys()].map((id) => caretakerOf(id)?.save())),
    isConnected: (id: string) => entries.get(id)?.connection?.attached !== undefined,
    trouble: (id: string) => caretakerOf(id)?.trouble(),
    release: (id: string) => release(entries.get(id)),
    /** For good: work that is still under way can open no channel again. */
    releaseAll(): void {
      isClosed = true;
      entries.forEach(release);
    },
  };
}
