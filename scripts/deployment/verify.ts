import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isSetting, SERVER_NAMES } from "../../src/config/names.ts";
import { cleanSetting, createReader, type Env } from "../../src/config/reader.ts";
import { messageOf, UserError } from "../../src/errors.ts";
import { shellWord } from "../../src/shell.ts";
import { projectUrl } from "./provision.ts";
import type { Waiting } from "./release.ts";
import type { Service } from "./survey.ts";

/** A new domain may take a moment to resolve. */
const ADDRESS_TRIES = 6;
const ANSWER_MS = 15_000;

/** The settings that the deployed server starts with. */
function settingsOf({ ids, domain, variables }: Service): Env {
  const ours = Object.entries(variables).filter(([name]) => isSetting(name));
  return { RAILWAY_ENVIRONMENT_ID: ids.environmentId, RAILWAY_PUBLIC_DOMAIN: domain, ...Object.fromEntries(ours) };
}

export function endpointOf(service: Service): string {
  const read = createReader(settingsOf(service));
  const url = read.url("PUBLIC_URL") ?? read.url("RAILWAY_PUBLIC_DOMAIN");
  if (!url) throw new UserError("The service has no address. Run scripts/deploy to give it one.");
  return `${url.origin}/mcp`;
}

/** Doctor runs on this computer, so it cannot show that clients reach the server. This does. */
export async function checkAddress(service: Service, { say, pauseMs }: Waiting): Promise<boolean> {
  const url = endpointOf(service);
  const token = cleanSetting(service.variables.MCP_AUTH_TOKEN);
  let problem = await ping(url, token);
  for (let tries = 1; problem && tries < ADDRESS_TRIES; tries++) {
    await sleep(pauseMs);
    problem = await ping(url, token);
  }
  const logs = projectUrl(service.ids.projectId);
  say(problem ? `${url} does not work: ${problem}. The server's log is at ${logs}` : `The server answers at ${url}`);
  return !problem;
}

/** Resolves to what is wrong. With a sealed token, being asked to sign in is the right answer. */
async function ping(url: string, token: string | undefined): Promise<string | undefined> {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" }),
      redirect: "error",
      signal: AbortSignal.timeout(ANSWER_MS),
    });
    await response.body?.cancel();
    return response.status === (token ? 200 : 401) ? undefined : `HTTP ${response.status}`;
  } catch (error) {
    return messageOf(error instanceof Error ? (error.cause ?? error) : error);
  }
}

/** Why doctor cannot run on this computer, if it cannot. */
export function doctorObstacle({ sealed }: Service): string | undefined {
  const unreadable = sealed.filter((name) => SERVER_NAMES.includes(name));
  if (unreadable.length === 0) return undefined;
  return `Doctor was not run, since ${unreadable.join(", ")} is sealed. docs/doctor.md says how to run it on Railway.`;
}

/** Runs doctor here, with the service's own settings and no others. */
export async function runDoctor(
  cli: string,
  service: Service,
  environment: Env,
  say: Waiting["say"],
): Promise<boolean> {
  const inherited = Object.entries(environment).filter(([name]) => !isSetting(name));
  const env = { ...Object.fromEntries(inherited), ...settingsOf(service) };
  const doctor = spawn(process.execPath, [cli, "doctor"], { env, stdio: ["ignore", "pipe", "inherit"] });
  // After Ctrl-C doctor cleans up, which it cannot do once its output has gone.
  const passOn = () => doctor.kill("SIGINT");
  process.on("SIGINT", passOn);
  createInterface(doctor.stdout).on("line", say);
  const [code] = await once(doctor, "close");
  process.off("SIGINT", passOn);
  return code === 0;
}

/** `again` is the command that runs this script for the same project. */
export function connectSteps(service: Service, again: string[]): string {
  const url = endpointOf(service);
  const printToken = [...again, "token"].map(shellWord).join(" ");
  return `
To connect Claude or ChatGPT:
  1. Add a custom connector (in ChatGPT, a custom MCP server with OAuth), with this URL and no client id:
       ${url}
  2. Paste MCP_AUTH_TOKEN into the sign-in page that opens. This prints it:
       ${printToken}

To connect Claude Code:
  claude mcp add --transport http --scope user sandbox ${shellWord(url)} --header "Authorization: Bearer $(${printToken})"`;
}
