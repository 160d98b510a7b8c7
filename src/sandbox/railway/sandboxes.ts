import { type ConnectOptions, type SandboxInfo as Described, Sandbox, SandboxNotFoundError } from "railway";
import * as v from "valibot";
import { hasCode, UserError } from "../../errors.ts";
import type { SandboxInfo } from "../backend.ts";
import type { Interceptor } from "./api.ts";
import { gone, Refusal, refused } from "./failures.ts";
import { createPoller } from "./polls.ts";
import type { Timing } from "./timing.ts";

/** The SDK's options for one environment. */
export type Options = (intercept?: Interceptor) => Promise<ConnectOptions>;

export type Sandboxes = ReturnType<typeof createSandboxes>;

/** Taken when Railway does not know a time-out: the shortest of any plan, since too long a guess would lose work. */
const SHORTEST_IDLE_MINUTES = 5;

const MorePages = v.object({
  sandboxes: v.object({ pageInfo: v.object({ hasNextPage: v.literal(true), endCursor: v.string() }) }),
});

/** The SDK drops the page cursor. Destroyed sandboxes are listed too, so an old live one could be on a later page. */
async function listAll(options: Options): Promise<Described[]> {
  const all: Described[] = [];
  // A set's loop reaches what is added meanwhile, and never the same cursor twice.
  const cursors = new Set<string | undefined>([undefined]);
  const watched = await options(async (_, send) => {
    const data = await send();
    if (v.is(MorePages, data)) cursors.add(data.sandboxes.pageInfo.endCursor);
    return data;
  });
  for (const after of cursors) all.push(...(await Sandbox.list({ ...watched, after })));
  return all;
}

function infoOf(sandbox: Described): SandboxInfo {
  return {
    id: sandbox.id,
    status: sandbox.status === "RUNNING" ? "running" : "creating",
    createdAt: Date.parse(sandbox.createdAt),
    idleTimeoutMinutes: Math.max(0, sandbox.idleTimeoutMinutes ?? SHORTEST_IDLE_MINUTES),
    network: sandbox.networkIsolation,
    region: sandbox.region,
    previewUrls: sandbox.domains.map(({ domain }) => `https://${domain}`),
  };
}

const isLive = ({ status }: Described) => status === "RUNNING" || status === "CREATING";
const isMissing = (error: unknown) => error instanceof SandboxNotFoundError || refused(error, /sandbox not found/i);

/** The sandboxes of one environment, and what Railway last said of the live ones. */
export function createSandboxes(options: Options, timing: Timing) {
  const known = new Map<string, SandboxInfo>();

  function forget(id: string): UserError {
    known.delete(id);
    return gone(id);
  }

  function note(sandbox: Described): SandboxInfo {
    if (!isLive(sandbox)) throw forget(sandbox.id);
    const info = infoOf(sandbox);
    known.set(info.id, info);
    return info;
  }

  async function lookUp(id: string): Promise<SandboxInfo> {
    try {
      return note((await Sandbox.connect(id, await options())).toJSON());
    } catch (error) {
      throw isMissing(error) ? forget(id) : error;
    }
  }

  /** Spends one request to learn whether a failure means that the sandbox is gone. */
  async function diagnose(id: string, failure: UserError): Promise<UserError> {
    try {
      await lookUp(id);
    } catch (error) {
      if (hasCode(error, "gone")) return gone(id);
    }
    return failure;
  }

  return {
    note,
    forget,
    diagnose,

    async list(): Promise<SandboxInfo[]> {
      const before = [...known.keys()];
      const live = (await listAll(options)).filter(isLive);
      for (const id of before) known.delete(id);
      return live.map(note);
    },

    /** Waits for a sandbox that is starting, since an exec in one can silently run nothing. */
    async running(id: string): Promise<SandboxInfo> {
      const last = known.get(id);
      let info = last?.status === "running" ? last : await lookUp(id);
      const poll = createPoller(timing.bootPoll);
      const deadline = Date.now() + timing.request;
      while (info.status !== "running") {
        if (Date.now() > deadline) throw new UserError(`Sandbox ${id} is still starting. Try again soon.`, "pending");
        info = await poll(() => lookUp(id), 0);
      }
      return info;
    },

    /** Railway lists a domain only once its route is published. One that takes too long shows in a later listing. */
    async published(created: SandboxInfo, domains: number): Promise<SandboxInfo> {
      const poll = createPoller(timing.bootPoll);
      const deadline = Date.now() + timing.domains;
      let info = created;
      try {
        while (info.previewUrls.length < domains && Date.now() < deadline) info = await poll(() => lookUp(info.id));
      } catch (error) {
        // The sandbox runs, so failing its create would leave it billed and unknown.
        if (!(error instanceof UserError) || hasCode(error, "gone")) throw error;
      }
      return info;
    },

    /** Acts on a sandbox. The SDK's object needs only its id, so `connect` is answered here, with no request. */
    async use<T>(
      id: string,
      act: (sandbox: Sandbox) => Promise<T>,
      { intercept, webSocketImpl }: { intercept?: Interceptor; webSocketImpl?: ConnectOptions["webSocketImpl"] } = {},
    ): Promise<T> {
      let connected = false;
      const given = await options(async (operation, send) => {
        if (!connected) return { sandbox: { id } };
        return intercept ? intercept(operation, send) : send();
      });
      const sandbox = await Sandbox.connect(id, { ...given, webSocketImpl });
      connected = true;
      try {
        return await act(sandbox);
      } catch (error) {
        if (isMissing(error)) throw forget(id);
        throw error instanceof Refusal ? await diagnose(id, error) : error;
      }
    },
  };
}
