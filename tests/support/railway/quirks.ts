import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runSteps } from "./image.ts";
import { createMachine } from "./machine.ts";
import { ApiError, isLive } from "./platform.ts";

/** Switches for what Railway may do, and nobody has seen. All are off by default. The platform has more, for checkpoints. */
export const QUIRKS = {
  /** "debian" or "ubuntu": the template's steps really run, against a stand-in for its package manager and mise. */
  image: undefined,
  /** With an `image`: apt and mise can download nothing. */
  mirrorDown: false,
  /** Whether a sandbox from a template fails to start, though one from the plain image starts. */
  failTemplateBoots: false,
  /**
   * `{ ms, at, code }`: execs are turned away for `ms` from a sandbox's first. `at` is "token", "hello", "command",
   * or "exit" (it reports 0, and runs nothing), and `code` closes the socket.
   */
  turnAway: undefined,
  /** How long the proxy takes to answer `exec_hello`, and to start a command. */
  routeMs: 0,
  dialBackMs: 0,
  /** What becomes of variables named RAILWAY_*: "kept", "dropped" or "refused". */
  reservedNames: "kept",
  /** Whether execs go without the variables of the sandbox's creation. */
  dropVariables: false,
  /** How long after its creation a sandbox's domains are first listed. */
  domainsMs: 0,
  /** The most sandboxes in one page of a listing. */
  pageSize: Number.POSITIVE_INFINITY,
  /** Whether `sandboxes(active: true)` leaves the destroyed ones out. */
  activeFilters: true,
  /** Whether listings are empty, whatever runs. */
  emptyListings: false,
  /** How many destroys report success, and leave the sandbox running. */
  ignoredDestroys: 0,
  /** How long after an exec is dropped every process in its sandbox is killed, if at all. */
  killAllAfterMs: undefined,
  /** Whether a capture under a name that is taken reports success, and keeps the old disk. */
  keepOldCheckpoints: false,
};

export const NOT_RUNNING = "Sandbox is not running (status: CREATING)";

/** Whether the gateway turns this exec away at this point. */
export function turnsAway({ turnAway }, sandbox, point) {
  if (turnAway?.at !== point || !isLive(sandbox)) return false;
  sandbox.firstExecAt ??= Date.now();
  return Date.now() - sandbox.firstExecAt < turnAway.ms;
}

/** The variables of its creation that a sandbox's commands get. */
export function variablesOf({ reservedNames, dropVariables }, { input }) {
  const isDropped = (name) => dropVariables || (reservedNames === "dropped" && name.startsWith("RAILWAY_"));
  return Object.fromEntries(Object.entries(input.variables ?? {}).filter(([name]) => !isDropped(name)));
}

/** The platform's operations, with the switches applied. */
export function withQuirks(platform, options) {
  async function stepsPass(instructions) {
    const machine = await createMachine(mkdtempSync(join(tmpdir(), "fake-build-")), options);
    return runSteps(machine, instructions).finally(machine.destroy);
  }

  return {
    async build(environmentId, input) {
      const passes = !options.image || (await stepsPass(input.instructions));
      return passes ? platform.build(environmentId, input) : { id: "failed", status: "FAILED", environmentId };
    },

    async create(input) {
      const reserved = Object.keys(input.variables ?? {}).find((name) => name.startsWith("RAILWAY_"));
      if (reserved && options.reservedNames === "refused") throw new ApiError(`The name ${reserved} is reserved`);
      const sandbox = await platform.create(input);
      const instructions = input.template?.instructions;
      // A build keeps no disk here, so each sandbox from it runs the steps again.
      if (instructions && options.image) await runSteps(sandbox.machine, instructions);
      if (instructions && options.failTemplateBoots) await platform.destroy(sandbox, "FAILED");
      if (options.domainsMs) {
        const domains = sandbox.domains.splice(0);
        setTimeout(() => sandbox.domains.push(...domains), options.domainsMs).unref();
      }
      return sandbox;
    },

    async checkpoint(environmentId, id, name) {
      const old = platform.checkpoints.get(`${environmentId}/${name}`);
      if (old && options.keepOldCheckpoints) return old;
      return platform.checkpoint(environmentId, id, name);
    },

    async destroy(sandbox) {
      if (options.ignoredDestroys > 0) options.ignoredDestroys--;
      else await platform.destroy(sandbox);
    },

    list({ environmentId, after, active }) {
      const all = platform.inEnvironment(platform.sandboxes, environmentId);
      const shown = active && options.activeFilters ? all.filter(isLive) : all;
      if (options.emptyListings) return { page: [], pageInfo: { hasNextPage: false, endCursor: null } };
      const start = shown.findIndex(({ id }) => id === after) + 1;
      const page = shown.slice(start, start + options.pageSize);
      return {
        page,
        pageInfo: { hasNextPage: start + page.length < shown.length, endCursor: page.at(-1)?.id ?? null },
      };
    },
  };
}
