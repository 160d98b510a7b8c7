import { Readable } from "node:stream";
import * as v from "valibot";
import { UserError } from "../errors.ts";
import type { Attachment, RelayResponse } from "../protocol/messages.ts";
import type { Packet } from "../protocol/peer.ts";
import type { Repository } from "../repository.ts";
import { admit, admitLfs, type LfsCall, type RelaySettings, readablePatterns } from "./policy.ts";
import { parseUpdates, type Update } from "./updates.ts";
import type { Upstream } from "./upstream.ts";

const AT_ONCE = 32;
const UNREADABLE = "The relay could not read that request.";

const Header = v.optional(v.pipe(v.string(), v.regex(/^[ -~]{0,200}$/)));
/** No other header of the sandbox's goes upstream. */
const RelayRequest = v.object({
  method: v.string(),
  path: v.string(),
  headers: v.object({
    accept: Header,
    "accept-encoding": Header,
    "content-type": Header,
    "content-encoding": Header,
    "git-protocol": Header,
  }),
});

interface Grant extends Update {
  id: string;
}

type Reply = Packet & { value: RelayResponse };

export type Relay = ReturnType<typeof createRelay>;

/** The server's end of the git relay: it decides what passes, and adds the credential. */
export function createRelay(upstream: Upstream, settings: RelaySettings) {
  const grants = new Set<Grant>();
  const active = new Map<string, number>();

  function count(id: string, step: number): void {
    const total = (active.get(id) ?? 0) + step;
    if (total > 0) active.set(id, total);
    else active.delete(id);
  }

  /** Holds a push back until its updates are known. Undefined is git's probe before a large push, which has none. */
  async function guardPush(id: string, body: Readable): Promise<Readable | undefined> {
    let head = Buffer.alloc(0);
    let updates: Update[] | undefined;
    for await (const chunk of body.iterator({ destroyOnReturn: false })) {
      head = Buffer.concat([head, chunk]);
      updates = parseUpdates(head);
      if (updates) break;
    }
    if (updates?.length === 0) return void body.resume();
    const [update, ...others] = updates ?? [];
    const grant = [...grants].find((it) => it.id === id && it.ref === update?.ref && it.commit === update.commit);
    if (!grant || others.length > 0) throw new UserError("repository_push allows one update of its own branch only.");
    grants.delete(grant);
    return Readable.from(
      (async function* () {
        yield head;
        yield* body;
      })(),
    );
  }

  /** The push that is under way, without which nothing is written. */
  function requireGrant(id: string, own: Repository, target: Repository): Grant {
    const grant = [...grants].find((it) => it.id === id);
    if (grant && target.key === own.key) return grant;
    throw new UserError("A sandbox cannot push by itself. Use the repository_push tool.");
  }

  async function forwardLfs(id: string, own: Repository, call: LfsCall, body: Readable | undefined): Promise<Reply> {
    const { repository, operation, object } = call;
    const value = { status: 200, headers: {} };
    if ((operation === "upload") !== (body !== undefined)) throw new UserError(UNREADABLE);
    if (!body) return { value, body: await upstream.lfs.download(repository, object) };
    await upstream.lfs.upload(repository, object, requireGrant(id, own, repository).ref, body);
    return { value };
  }

  async function forward(id: string, own: Repository, packet: Packet): Promise<Reply> {
    const parsed = v.safeParse(RelayRequest, packet.value);
    if (!parsed.success) throw new UserError(UNREADABLE);
    const { method, path, headers } = parsed.output;
    const lfsCall = admitLfs(method, path, own, settings);
    if (lfsCall) return forwardLfs(id, own, lfsCall, packet.body);
    const call = admit(method, path, own, settings);
    let { body } = packet;
    if (call.advertisement !== (body === undefined)) throw new UserError(UNREADABLE);
    if (call.service === "receive-pack") {
      requireGrant(id, own, call.repository);
      if (headers["content-encoding"]) throw new UserError("The relay does not take a compressed push.");
      body &&= await guardPush(id, body);
      if (!body && !call.advertisement) return { value: { status: 200, headers: {} } };
    }
    const response = await upstream.exchange(call, { headers, body });
    const { "content-type": type = "", "content-encoding": encoding } = response.headers;
    const passed = { "content-type": type, ...(encoding && { "content-encoding": encoding }) };
    return { value: { status: 200, headers: passed }, body: response };
  }

  return {
    /** What the runner needs to send a repository's git here. */
    route(own: Repository | undefined): Attachment["relay"] {
      if (!own?.onGitHub) return undefined;
      return { serverUrl: settings.rules.serverUrl, originUrl: own.url, patterns: readablePatterns(own, settings) };
    },

    /** `own` is the repository that the server has verified the sandbox to hold. */
    async carry(id: string, own: Repository | undefined, packet: Packet): Promise<Packet> {
      if (!own?.onGitHub) throw new UserError("This sandbox has no repository that the relay serves.");
      if ((active.get(id) ?? 0) >= AT_ONCE) throw new UserError(`More than ${AT_ONCE} git requests are under way.`);
      count(id, 1);
      let reply: Packet | undefined;
      try {
        reply = await forward(id, own, packet);
        return reply;
      } finally {
        if (reply?.body) reply.body.once("close", () => count(id, -1));
        else count(id, -1);
      }
    },

    /** Lets the sandbox make that one update, for as long as `push` takes. */
    async allowing<Result>(id: string, update: Update, push: () => Promise<Result>): Promise<Result> {
      if (/^0+$/.test(update.commit)) throw new UserError("There is no commit to push. Call repository_commit first.");
      const grant = { id, ...update };
      grants.add(grant);
      return push().finally(() => grants.delete(grant));
    },
  };
}
