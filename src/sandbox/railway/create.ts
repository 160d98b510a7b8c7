import { type CreateOptions, Sandbox, SandboxFailedError, SandboxNotFoundError, SandboxTimeoutError } from "railway";
import * as v from "valibot";
import { hasCode, messageOf, UserError } from "../../errors.ts";
import type { Creation, SandboxInfo } from "../backend.ts";
import type { Interceptor } from "./api.ts";
import type { Builds } from "./builds.ts";
import { FULL, IDLE, Outage, refused } from "./failures.ts";
import type { Gateway } from "./gateway.ts";
import { createPoller } from "./polls.ts";
import type { Options, Sandboxes } from "./sandboxes.ts";
import type { Timing } from "./timing.ts";
import { PLAIN_VARIABLE } from "./toolchain.ts";
import { withoutReservedNames } from "./variables.ts";

const Created = v.object({ sandboxCreate: v.object({ id: v.string() }) });

const NO_TEMPLATE = /template|checkpoint|snapshot/i;

/** Railway itself reported that the sandbox failed. */
class BootFailure extends UserError {}

interface Parts {
  options: Options;
  sandboxes: Sandboxes;
  builds: Builds;
  gateway: Gateway;
  timing: Timing;
}

export function createCreator({ options, sandboxes, builds, gateway, timing }: Parts) {
  /** What to ask for in place of each time-out that the plan has refused. Undefined takes the plan's default. */
  const allowedMinutes = new Map<number | undefined, number | undefined>();

  /** Sends one create, and waits for its sandbox. One that never runs is destroyed, so that it is not billed. */
  async function boot(start: (intercept: Interceptor) => Promise<Sandbox>): Promise<Sandbox> {
    let id: string | undefined;
    let poll: ReturnType<typeof createPoller> | undefined;
    try {
      return await start(async (operation, send) => {
        if (operation === "RailwaySandboxTemplateBuild") return { sandboxTemplateBuild: { status: "READY" } };
        if (poll) return poll(send);
        const data = await send();
        if (!v.is(Created, data)) throw new Outage("Railway's answer named no sandbox");
        id = data.sandboxCreate.id;
        poll = createPoller(timing.bootPoll);
        return data;
      });
    } catch (error) {
      if (id === undefined) throw error instanceof Outage ? unknownOutcome(error) : error;
      throw neverRan(id, error, await gateway.discard(id));
    }
  }

  const bare = (wanted: CreateOptions) =>
    boot(async (intercept) => Sandbox.create({ ...(await options(intercept)), ...wanted }));

  /** The first server to use this sandbox runs the template's steps in it, as a job. */
  const fromPlainImage = (wanted: CreateOptions) => bare({ ...wanted, env: { ...wanted.env, [PLAIN_VARIABLE]: "1" } });

  async function fromTemplate(wanted: CreateOptions, rebuild = true): Promise<Sandbox> {
    const region = wanted.region ?? "";
    const build = await builds.get(region);
    if ("trouble" in build) return fromPlainImage(wanted);
    const { template } = build;
    try {
      return await boot(async (intercept) => Sandbox.create(template, { ...(await options(intercept)), ...wanted }));
    } catch (error) {
      if (refused(error, IDLE) || refused(error, FULL)) throw error;
      // Railway drops a build after about a week. Whichever way it says so, the next create asks for it again.
      builds.forget(region);
      if (refused(error, NO_TEMPLATE)) return rebuild ? fromTemplate(wanted, false) : fromPlainImage(wanted);
      if (error instanceof BootFailure) return fromPlainImage(wanted);
      throw error;
    }
  }

  async function from(source: Creation["source"], wanted: CreateOptions): Promise<Sandbox> {
    if (!source) return fromTemplate(wanted);
    // Finding out the token's kind comes first, so that its failure is not taken for the create's.
    await options();
    if ("forkOf" in source)
      return boot((intercept) => sandboxes.use(source.forkOf, (it) => it.fork(wanted), { intercept }));
    return boot(async (intercept) => Sandbox.create(source.checkpoint, { ...(await options(intercept)), ...wanted }));
  }

  /** Cuts the preferred time-out to what the plan allows. */
  function withinPlan(creation: Creation, wanted: CreateOptions): Promise<Sandbox> {
    const preferred = creation.preferredIdleMinutes;
    const attempt = (idleTimeoutMinutes: number | undefined) =>
      from(creation.source, { ...wanted, idleTimeoutMinutes });
    if (creation.options.idleTimeoutMinutes !== undefined) return attempt(creation.options.idleTimeoutMinutes);
    return attempt(allowedMinutes.has(preferred) ? allowedMinutes.get(preferred) : preferred).catch((error) => {
      if (!refused(error, IDLE)) throw error;
      allowedMinutes.set(preferred, Number(refused(error, /between \d+ and (\d+)/)?.[1]) || undefined);
      return attempt(allowedMinutes.get(preferred));
    });
  }

  return {
    /** From the plain image, with nothing added or renamed. */
    bare,

    async create(creation: Creation): Promise<SandboxInfo> {
      const wanted = sdkOptions(creation);
      const info = sandboxes.note((await withinPlan(creation, wanted)).toJSON());
      gateway.created(info.id);
      return sandboxes.published(info, wanted.domains?.length ?? 0);
    },
  };
}

function sdkOptions({ options, variables }: Creation): CreateOptions {
  const { networkIsolation, cpu, memoryGB, ports = [] } = options;
  const region = options.region?.trim().toLowerCase() || undefined;
  // The region becomes part of the template, where Railway would expand a reference to a secret.
  if (region && !/^[a-z0-9-]+$/.test(region)) {
    throw new UserError("region must be the id of a Railway region, such as us-west2.");
  }
  if (ports.length > 0 && networkIsolation !== "PRIVATE") {
    throw new UserError('Railway publishes ports only with networkIsolation "PRIVATE". Add that, or leave out ports.');
  }
  if ([cpu, memoryGB].some((size) => size !== undefined && !(size > 0))) {
    throw new UserError("cpu and memoryGB must be more than 0. Leave them out for the plan's default.");
  }
  return {
    networkIsolation,
    region,
    resources: cpu || memoryGB ? { cpu, memoryGB } : undefined,
    domains: ports.length > 0 ? [...new Set(ports)].map((port) => ({ port })) : undefined,
    env: withoutReservedNames(variables),
  };
}

function unknownOutcome({ what }: Outage): UserError {
  return new UserError(
    `${what}, so it is unknown whether the sandbox was created, and the request was not repeated. ` +
      "Look in sandbox_list for a new sandbox, and use or destroy it, before you try again.",
  );
}

function neverRan(id: string, error: unknown, rest: string): UserError {
  const failed = error instanceof SandboxFailedError || error instanceof SandboxNotFoundError;
  let why = messageOf(error);
  if (failed || hasCode(error, "gone")) why = "It failed to start. Try again.";
  if (error instanceof SandboxTimeoutError) why = "It was still starting after five minutes. Try again.";
  const message = `Railway created sandbox ${id}, but it was not seen to run. ${why} ${rest}`;
  return error instanceof SandboxFailedError ? new BootFailure(message) : new UserError(message);
}
