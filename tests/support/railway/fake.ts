import { randomUUID } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { shellWord } from "../../../src/shell.ts";
import { createResolvers, view } from "./graphql.ts";
import { createNetwork } from "./network.ts";
import { createPlatform, isLive } from "./platform.ts";
import { QUIRKS } from "./quirks.ts";
import { intercept, listen } from "./transports.ts";

const DEFAULTS = {
  /** The round trip of every request, handshake and frame. `set` cannot change it. */
  latencyMs: 0,
  /** The length of a minute of idle time. */
  minuteMs: 60_000,
  /** "free", "hobby", "pro" (the one that may never idle), or an object like those of `PLANS`. */
  plan: "pro",
  /** Which token the environment variables hold: "project" or "account". */
  tokenKind: "project",
  /** How long a sandbox is CREATING, and a template BUILDING. */
  bootMs: 0,
  buildMs: 0,
  failBoots: false,
  failBuilds: false,
  deadToken: false,
  /** Where an exec in a destroyed sandbox fails: "token", "socket", or "exit" (it reports 0, and runs nothing). */
  goneAt: "token",
  /** Whether line ends in output arrive as CRLF. */
  crlf: false,
  /** Shell text that each login shell of a new sandbox runs, such as `echo Welcome`. */
  profile: "",
  /** The size of a new sandbox's /root, if it is to be limited. */
  diskBytes: undefined,
  /** Whether to keep what is sent into sandboxes, for `received`. */
  record: false,
  ...QUIRKS,
};

/** The settings of `createRailway` that the variables from `intercept` or `listen` stand for. */
export function settingsOf(env) {
  return {
    token: env.RAILWAY_TOKEN,
    environmentId: env.RAILWAY_ENVIRONMENT_ID,
    graphqlEndpoint: env.RAILWAY_GRAPHQL_ENDPOINT,
    wsEndpoint: env.RAILWAY_TCP_PROXY_WS_ENDPOINT,
    packages: [],
    allowedProjects: [],
  };
}

/** Railway's API and exec proxy, with sandboxes in which commands really run. */
export function createFakeRailway(given = {}) {
  const options = { ...DEFAULTS, ...given };
  const tokens = { project: randomUUID(), account: randomUUID() };
  const projects = [];
  const grants = new Map();
  const transports = [];

  /** The first environment is the primary one, unless `primary` is false. */
  function addProject({ names = ["production", "staging"], primary = true } = {}) {
    const environments = names.map((name) => ({ id: randomUUID(), name }));
    projects.push({ id: randomUUID(), environments, primaryEnvironmentId: primary ? environments[0].id : null });
    return projects.at(-1);
  }

  const project = addProject();
  const environmentId = project.environments[0].id;
  const platform = createPlatform(mkdtempSync(join(tmpdir(), "fake-railway-")), options);
  const resolve = createResolvers({ platform, projects, tokens, grants, options });
  const network = createNetwork({ platform, resolve, grants, options });
  const connectionsOf = (id) => [...network.connections].filter(({ sandbox }) => !id || sandbox.id === id);

  function serve(transport) {
    transports.push(transport);
    return {
      RAILWAY_TOKEN: tokens[options.tokenKind],
      RAILWAY_ENVIRONMENT_ID: environmentId,
      RAILWAY_GRAPHQL_ENDPOINT: `http://${transport.host}/graphql/v2`,
      RAILWAY_TCP_PROXY_WS_ENDPOINT: `ws://${transport.host}/ws/exec`,
    };
  }

  return {
    /** Both resolve to a server's environment variables. One fake at a time can intercept, with more msw handlers. */
    intercept: async (...handlers) => serve(await intercept(network, handlers)),
    listen: async () => serve(await listen(network)),

    tokens,
    /** The project token's project and environment. */
    project,
    environmentId,
    addProject,
    /** Changes options from now on: `set({ deadToken: true })`. */
    set: (changes) => void Object.assign(options, changes),

    /** The operation of each API request so far, such as "sandboxCreate". `splice(0)` takes them and starts anew. */
    requests: network.requests,
    /** Every byte sent into one sandbox, or into all. */
    received(id) {
      if (!options.record) throw new Error("Create the fake with `record: true`");
      return Buffer.concat(id ? (network.received.get(id) ?? []) : [...network.received.values()].flat());
    },
    /** The live sandboxes, oldest first, each with the `input` that created it. */
    sandboxes: () => [...platform.sandboxes.values()].filter(isLive).map((it) => ({ ...view(it), input: it.input })),
    /** The names of the checkpoints, without the templates'. */
    checkpoints: () => [...platform.checkpoints.values()].filter((it) => it.folder).map((it) => it.key),
    builds: () => [...platform.builds.values()],
    openSockets: (id) => connectionsOf(id).length,

    /**
     * Spoils the next `times` (1) requests of an operation; "socket" is a WebSocket's handshake, and "*" is any.
     * A fault has `status` (with `retryAfter` or `location`), a GraphQL `error`, `hang`, `delayMs` or a promise
     * `until`. With `after`, the request takes effect first.
     * Returns what ends the fault early.
     */
    fail(operation, fault) {
      const planned = { operation, times: 1, ...fault };
      network.faults.push(planned);
      return () => {
        planned.times = 0;
      };
    },
    /** These three act on the open sockets of one sandbox or, with no id, of all. */
    dropSockets: (id) => connectionsOf(id).map((it) => it.drop()).length,
    freezeSockets: (id) => connectionsOf(id).map((it) => it.freeze()).length,
    injectOutput: (text, id) => connectionsOf(id).map((it) => it.inject(text)).length,
    /** Destroys a sandbox and its disk, as its idle time-out would. */
    expire: (id) => platform.destroy(platform.sandboxes.get(id)),
    dropTemplates() {
      for (const [key, { folder }] of platform.checkpoints) if (!folder) platform.checkpoints.delete(key);
    },
    seedDestroyed(count) {
      for (let made = 0; made < count; made++) platform.add(environmentId, { status: "DESTROYED" });
    },
    /** Creates a sandbox with no request, as another client would. `input` is that of `sandboxCreate`. */
    addSandbox: async (input) => view(await platform.create({ environmentId, ...input })),

    /** The folder on the host that holds a sandbox's `root` and `tmp`. */
    folder: (id) => platform.sandboxes.get(id).machine.folder,
    /** Runs a command in a login shell, with no request, and leaves the idle timer alone. */
    async run(id, command) {
      const { machine, input } = platform.sandboxes.get(id);
      const child = await machine.exec(`bash -lc ${shellWord(command)}`, "/root", {
        HOME: "/root",
        ...input.variables,
      });
      const output = { stdout: "", stderr: "" };
      for (const name of Object.keys(output)) {
        child[name].setEncoding("utf8").on("data", (text) => {
          output[name] += text;
        });
      }
      child.stdin.end();
      const exitCode = await child.exited;
      return { exitCode, ...output };
    },

    async close() {
      for (const connection of connectionsOf()) connection.drop();
      network.close();
      for (const transport of transports.splice(0)) transport.stop();
      await platform.close();
    },
  };
}
