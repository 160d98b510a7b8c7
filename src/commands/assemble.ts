import { randomBytes } from "node:crypto";
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import manifest from "../../package.json" with { type: "json" };
import { type Clock, realClock } from "../clock.ts";
import type { Config } from "../config/config.ts";
import { variablesFor } from "../config/repository-env.ts";
import { hasCode, UserError } from "../errors.ts";
import { createGitHub } from "../github/api.ts";
import { currentName } from "../github/names.ts";
import { createApp } from "../http/app.ts";
import { createLog } from "../log.ts";
import { createRegistry, type Registry } from "../registry/registry.ts";
import { createRelay } from "../relay/relay.ts";
import { createUpstream } from "../relay/upstream.ts";
import type { Backend } from "../sandbox/backend.ts";
import { fileTools } from "../tools/files.ts";
import { githubTools } from "../tools/github.ts";
import { instructionsFor } from "../tools/instructions.ts";
import { jobTools } from "../tools/jobs.ts";
import { createPending } from "../tools/pending.ts";
import { repositoryTools } from "../tools/repository.ts";
import { sandboxTools } from "../tools/sandboxes.ts";
import { PATIENCE, type Patience, serveTool } from "../tools/serve.ts";
import type { Services } from "../tools/services.ts";
import { type Caller, createWorkspaces } from "../workspace/workspaces.ts";
import { listUnmasked, secretsRedactor, splitVariables } from "./variables.ts";

export const sandboxSideTools = [...sandboxTools, ...jobTools, ...fileTools, ...repositoryTools];

const Id = v.optional(v.pipe(v.string(), v.maxLength(100)));
const Scope = v.object({ projectId: Id, environmentId: Id });

export interface Surroundings {
  /** The runner's source. */
  runner: string;
  /** Where the local backend looks for its tools. */
  path: string;
  writeLog(text: string): void;
  /** Called when an environment is first used. */
  onRegistry?(registry: Registry): void;
  clock?: Clock;
  patience?: Patience;
}

type Environment = Omit<Services, "workspaces">;
export type Product = Awaited<ReturnType<typeof assemble>>;

/** Wires the parts together. Nothing is asked of Railway yet. */
export async function assemble(config: Config, surroundings: Surroundings) {
  const { runner, path, clock = realClock, patience = PATIENCE } = surroundings;
  const {
    local: { dataDir },
    workspaces,
  } = config;
  const { railway, backendFor } = await loadBackend(config, path);
  const tokenFile = config.authToken ? undefined : join(dataDir, "token");
  const authToken = config.authToken ?? keptToken(dataDir);
  const redactTokens = redactor([authToken, config.railway?.token, workspaces.githubToken]);
  const redactSecrets = secretsRedactor(workspaces.repositoryEnv);
  const redact = (text: string) => redactSecrets(redactTokens(text));
  const log = createLog(config.logLevel, (text) => surroundings.writeLog(redact(text)));
  const unmasked = listUnmasked(workspaces.repositoryEnv);
  if (unmasked.length > 0) log("warn", "REPOSITORY_ENV values too short or common to be masked", { unmasked });
  const upstream = createUpstream(workspaces.githubToken);
  const variables = splitVariables(workspaces.variables, railway !== undefined);
  const settings = { ...workspaces, variables: variables.atCreation, secret: authToken };
  const relay = createRelay(upstream, settings);
  const environments = new Map<Backend, Environment>();

  /** The sandboxes of one Railway environment, or the local ones. */
  async function environment(scope: unknown = {}): Promise<Environment> {
    const backend = await backendFor(scope);
    const known = environments.get(backend);
    if (known) return known;
    const { registry, channels } = createRegistry({
      backend,
      runner,
      settings,
      log,
      clock,
      sleeps: railway !== undefined,
      otherSecret: config.railway?.token,
      currentName: (repository) => currentName(repository, config.githubApiUrl, workspaces.githubToken),
      attachmentFor: (repository) => ({
        author: workspaces.author,
        relay: relay.route(repository),
        variables: variables.atAttach,
        secrets: variablesFor(workspaces.repositoryEnv, repository),
      }),
      relay: relay.carry,
    });
    const made = { registry, channels, backend, relay, upstream, settings, billed: railway !== undefined };
    environments.set(backend, made);
    surroundings.onRegistry?.(registry);
    return made;
  }

  async function services(scope: unknown, caller: Caller): Promise<Services> {
    const parts = await environment(scope);
    const { registry, channels } = parts;
    return { ...parts, workspaces: createWorkspaces({ registry, channels, rules: settings.rules }, caller) };
  }

  const serving = { answerMs: patience.answerMs, pending: createPending(patience.pendingMs), redact, log };
  const scoped = Boolean(config.railway?.allowedProjects.length);
  const token = workspaces.githubToken;
  const github = token ? createGitHub({ apiUrl: config.githubApiUrl, token }) : undefined;
  const forGitHub = github && { ...serving, scope: {}, services: () => ({ github, rules: workspaces.rules }) };
  const tools = [
    ...sandboxSideTools.map((tool) => serveTool(tool, { ...serving, scope: scoped ? Scope.entries : {}, services })),
    ...(forGitHub ? githubTools.map((tool) => serveTool(tool, forGitHub)) : []),
  ];
  const instructions = instructionsFor({ github: Boolean(github), scoped });
  const service = { name: manifest.name, version: manifest.version, instructions, tools };

  return {
    app: createApp({ service, settings: { ...config.http, authToken }, log }),
    environment,
    services,
    railway,
    github,
    upstream,
    redact,
    log,
    tokenFile,
    /** Checkpoints what is at risk. */
    save: () => Promise.all([...environments.values()].map(({ channels }) => channels.saveAll())),
    close() {
      for (const { registry } of environments.values()) registry.close();
    },
  };
}

/** Only the chosen backend's code is loaded. */
async function loadBackend({ railway: settings, local }: Config, path: string) {
  if (!settings) {
    const backend = await (await import("../sandbox/local/local.ts")).createLocalBackend({ ...local, path });
    return { railway: undefined, backendFor: () => backend };
  }
  const railway = (await import("../sandbox/railway/railway.ts")).createRailway(settings);
  const backendFor = async (scope: unknown) => railway.backend(await railway.resolveEnvironment(v.parse(Scope, scope)));
  return { railway, backendFor };
}

/** A short token can only be a loopback one, and replacing it would garble ordinary words. */
function redactor(secrets: (string | undefined)[]): (text: string) => string {
  const long = secrets.flatMap((secret) => (secret && secret.length >= 16 ? secret : []));
  return (text) => long.reduce((clean, secret) => clean.replaceAll(secret, "[redacted]"), text);
}

/** Linked into place, so that servers which start together agree on one whole token. */
function keptToken(dataDir: string): string {
  const file = join(dataDir, "token");
  const draft = `${file}.${process.pid}`;
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  } finally {
    rmSync(draft);
  }
  const token = readFileSync(file, "utf8").trim();
  if (token) return token;
  throw new UserError(`${file} is empty. Delete it to get a new token, or set MCP_AUTH_TOKEN.`);
}
