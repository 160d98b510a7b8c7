import { join } from "node:path";
import { cleanSetting, type Env } from "../../src/config/reader.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { UserError } from "../../src/errors.ts";
import { shellWord } from "../../src/shell.ts";
import { makePlan, showPlan, type Target } from "./plan.ts";
import { provision } from "./provision.ts";
import { createRailwayCli, type RailwayCli } from "./railway.ts";
import { CHECKOUT, release } from "./release.ts";
import { findOurs, findService, readAccount, type Service, type Workspace } from "./survey.ts";
import type { Terminal } from "./terminal.ts";
import { checkAddress, connectSteps, doctorObstacle, runDoctor } from "./verify.ts";

export interface Options {
  settingsFile?: string | undefined;
  name?: string | undefined;
  workspace?: string | undefined;
  newGitHubToken?: boolean | undefined;
  env: Env;
  /** The built server, which has doctor. */
  cli: string;
  terminal: Terminal;
  /** Between two looks at something that Railway is still doing. */
  pauseMs: number;
}

/** Makes the deployment, or brings it up to date. Resolves to the exit code. */
export async function deploy(options: Options): Promise<number> {
  const { terminal, pauseMs } = options;
  const settings = await loadSettings(options.settingsFile, {}, "server");
  const railway = createRailwayCli(options.env);
  terminal.say(`Signed in to Railway as ${railway.signIn(terminal.isInteractive)}.\n`);

  const plan = makePlan(await chooseTarget(railway, options), settings, options.newGitHubToken ?? false);
  terminal.say(showPlan(plan, settings.file));
  if (!/^y(es)?$/i.test(await terminal.ask("Go on? [y/N] "))) {
    terminal.say("Nothing was changed.");
    return 1;
  }

  try {
    terminal.say("\nSetting up the service.");
    const service = await provision(railway, terminal, plan);
    terminal.close();
    await release(railway, service.ids, { say: terminal.say, pauseMs });
    return await verify(service, options);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`${error.message}\nWhat was made so far stays. Run scripts/deploy again to go on from there.`);
  }
}

export function doctor(options: Options): Promise<number> {
  const service = deployedService(options);
  const obstacle = doctorObstacle(service);
  if (obstacle) throw new UserError(obstacle);
  return verify(service, options);
}

export function token(options: Options): number {
  const secret = cleanSetting(deployedService(options).variables.MCP_AUTH_TOKEN);
  if (!secret) throw new UserError("The service's MCP_AUTH_TOKEN is sealed, or is not set yet, so it cannot be shown.");
  options.terminal.say(secret);
  return 0;
}

async function verify(service: Service, { terminal: { say }, cli, env, pauseMs, name, workspace }: Options) {
  const isReachable = await checkAddress(service, { say, pauseMs });
  say("");
  const obstacle = doctorObstacle(service);
  if (obstacle) say(obstacle);
  const hasFailed = !obstacle && !(await runDoctor(cli, service, env, say));
  const again = [
    join(CHECKOUT, "scripts/deploy"),
    ...(name ? ["--name", name] : []),
    ...(workspace ? ["--workspace", workspace] : []),
  ];
  say(connectSteps(service, again));
  if (isReachable && !hasFailed) return 0;
  const checkAgain = [...again, "doctor"].map(shellWord).join(" ");
  say(`\nA check above failed. Once that is mended, check again with: ${checkAgain}`);
  return 1;
}

function deployedService({ env, name, workspace }: Options): Service {
  const railway = createRailwayCli(env);
  railway.signIn(false);
  const project = findOurs(readAccount(railway, workspace), name);
  const service = project && findService(railway, project);
  if (!service) throw new UserError("This Railway account has no such deployment yet. Run scripts/deploy to make it.");
  return service;
}

async function chooseTarget(railway: RailwayCli, { name, workspace, terminal }: Options): Promise<Target> {
  const account = readAccount(railway, workspace);
  const project = findOurs(account, name);
  if (project) return { project, service: findService(railway, project) };
  const chosen = await chooseWorkspace(account.workspaces, terminal);
  return { name: name ?? "railway-sandbox-mcp", mark: account.mark, workspace: chosen };
}

async function chooseWorkspace(workspaces: Workspace[], terminal: Terminal): Promise<Workspace> {
  const [first, second] = workspaces;
  if (first && !second) return first;
  terminal.say(workspaces.map(({ name }, index) => `  ${index + 1}. ${name}`).join("\n"));
  const chosen = workspaces[Number(await terminal.ask("Which workspace gets the project? Its number: ")) - 1];
  if (!chosen) throw new UserError(`Answer with a number from 1 to ${workspaces.length}, or pass --workspace.`);
  return chosen;
}
