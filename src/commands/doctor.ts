import manifest from "../../package.json" with { type: "json" };
import type { Config } from "../config/config.ts";
import type { Probes } from "../sandbox/railway/probes.ts";
import type { Product } from "./assemble.ts";
import { type Checklist, createChecklist } from "./checklist.ts";
import { checkpointChecks } from "./checks/checkpoints.ts";
import { checkGitHub } from "./checks/github.ts";
import { railwayChecks, UNKNOWN } from "./checks/railway.ts";
import { checkChannel, checkJobs, checkLocalTools, checkSandbox, checkVariables } from "./checks/sandbox.ts";
import { createTrial, type Trial } from "./trial.ts";

/** Railway's own tests give a dropped exec's processes 3 s to die. A local connection's end at once. */
export const DISCONNECTED_MS = { railway: 10_000, local: 500 };
/** A shorter value is no secret, and replacing it would garble the report. */
const SECRET_CHARS = 6;

/** Proves the whole path with the user's own credentials. Resolves to the exit code. */
export async function doctor(
  config: Config,
  product: Product,
  print: (line: string) => void,
  stopRequested: Promise<void>,
): Promise<number> {
  const { railway, workspaces, local } = config;
  const redact = redactorOf(config, product);
  const list = createChecklist({ print, redact, stopRequested, stopsBackend: !railway });
  print(
    `${manifest.name} ${manifest.version}, Node.js ${process.versions.node}, ${process.platform} ${process.arch}\n`,
  );

  list.say("ok", "Settings", railway ? "the Railway backend" : `the local backend, in ${local.dataDir}`);
  if (workspaces.githubToken) await list.check("GitHub", () => checkGitHub(config, product));
  else list.say("off", "GitHub", "Set GITHUB_TOKEN for private repositories, pushing and the github_* tools.");

  const scope = { projectId: railway?.environmentId ? undefined : railway?.allowedProjects.find((id) => id !== "*") };
  const reachable = await list.check("Backend", async () => {
    const token = await product.railway?.identify();
    const live = await (await product.environment(scope)).backend.list();
    return `${token ? `${token.kind} token, ` : ""}live sandboxes: ${live.length}`;
  });
  if (!reachable) return list.end();

  const trial = createTrial(await product.environment(scope));
  const probes = product.railway?.probes(await product.railway.resolveEnvironment(scope));
  await (probes ? tryRailway(list, trial, probes, config) : tryLocal(list, trial));
  await list.always("Clean-up", trial.cleanUp);
  if (probes) {
    list.say("", "Requests", `${probes.requests()} to Railway's API. The Free plan allows 100 an hour.`);
    list.say("?", "Unknown", ["One run cannot show:", ...UNKNOWN.map((what) => `- ${what}`)].join("\n"));
  }
  return list.end();
}

/** Errors and a sandbox's output can quote the operator's variables, and the report is made to be pasted. */
function redactorOf({ workspaces }: Config, product: Product): (text: string) => string {
  const values = Object.values(workspaces.variables).filter((value) => value.length >= SECRET_CHARS);
  const longestFirst = values.sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((clean, value) => clean.replaceAll(value, "[redacted]"), product.redact(text));
}

async function tryLocal({ check }: Checklist, trial: Trial): Promise<void> {
  if (!(await check("Sandbox", () => checkSandbox(trial)))) return;
  if (!(await check("Channel", () => checkChannel(trial)))) return;
  await check("Toolchain", () => checkLocalTools(trial));
  await tryKeeping(check, trial, DISCONNECTED_MS.local);
}

async function tryRailway({ check, say }: Checklist, trial: Trial, probes: Probes, config: Config): Promise<void> {
  const checks = railwayChecks(trial, probes);
  say("...", "Template", "The first time, Railway builds it, which takes minutes.");
  if (!(await check("Template", checks.template))) return;
  if (!(await check("Sandbox", () => checkSandbox(trial)))) return;
  if (!(await check("Channel", () => checkChannel(trial, probes.lastRefusal)))) return;
  await check("Toolchain", () => checks.toolchain(config.railway?.packages ?? []));
  await tryKeeping(check, trial, DISCONNECTED_MS.railway);
  if (await check("Ending", checks.ending)) await check("Listing", checks.listing);
  await check("Image", checks.image);
  await check("Previews", () => checks.previews(config.workspaces.allowPrivateNetwork));
}

/** What a sandbox keeps: its variables, its jobs and its disk. */
async function tryKeeping(check: Checklist["check"], trial: Trial, disconnectedMs: number): Promise<void> {
  const checkpoints = checkpointChecks(trial);
  await check("Variables", () => checkVariables(trial));
  await check("Jobs", () => checkJobs(trial, disconnectedMs));
  if (!(await check("Checkpoint", checkpoints.first))) return;
  if (await check("Replace", checkpoints.replace)) await check("Restore", checkpoints.restore);
}
