import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import type { Config } from "../config/config.ts";
import { messageOf, UserError } from "../errors.ts";
import { onRefusal } from "../github/refusal.ts";
import { showDuration } from "../report.ts";
import { parseRepository } from "../repository.ts";
import type { Product } from "./assemble.ts";
import { createTrial, IDLE_MINUTES } from "./trial.ts";

const GITHUB_MS = 30_000;
const PROGRESS_MS = 10_000;
/** After Ctrl-C the check under way gets this long, so that what it is making can be cleaned up. */
const WIND_DOWN_MS = 15_000;

/** Proves the whole path with the user's own credentials. Resolves to the exit code. */
export async function doctor(
  config: Config,
  product: Product,
  print: (line: string) => void,
  stopRequested: Promise<void>,
): Promise<number> {
  let failures = 0;
  let stopping = false;
  const say = (mark: string, title: string, detail: string) =>
    print(`${mark.padEnd(6)}${title.padEnd(12)}${product.redact(detail)}`);

  async function run(title: string, work: () => Promise<string>): Promise<boolean> {
    const started = Date.now();
    const ticker = setInterval(() => say("...", title, `${showDuration(Date.now() - started)} so far`), PROGRESS_MS);
    try {
      say("ok", title, await work());
      return true;
    } catch (error) {
      failures++;
      say("FAIL", title, messageOf(error));
      return false;
    } finally {
      clearInterval(ticker);
    }
  }

  const givenUp = stopRequested.then(() => {
    stopping = true;
    print("Stopping, to clean up. Another Ctrl-C leaves at once, without that.");
    return sleep(
      WIND_DOWN_MS,
      `Cut short. Railway ends a sandbox that it was making after ${IDLE_MINUTES} idle minutes.`,
    );
  });
  const cutShort = () => givenUp.then((message) => Promise.reject(new UserError(message)));
  /** Ctrl-C also reaches the local backend's own programs, whose errors would then point the wrong way. */
  const blameStop = (error: unknown) =>
    Promise.reject(stopping && !config.railway ? new UserError("Cut short.") : error);
  const check = async (title: string, work: () => Promise<string>) =>
    !stopping && run(title, () => Promise.race([work().catch(blameStop), cutShort()]));

  const { railway, workspaces, local } = config;
  say("ok", "Settings", railway ? "the Railway backend" : `the local backend, in ${local.dataDir}`);
  if (workspaces.githubToken) await check("GitHub", () => checkGitHub(config, product));
  else say("off", "GitHub", "Set GITHUB_TOKEN for private repositories, pushing and the github_* tools.");

  const projectId = railway?.environmentId ? undefined : railway?.allowedProjects.find((id) => id !== "*");
  const reachable = await check("Backend", async () => {
    const token = await product.railway?.identify();
    const live = await (await product.environment({ projectId })).backend.list();
    return `${token ? `${token.kind} token, ` : ""}live sandboxes: ${live.length}`;
  });
  if (reachable && !stopping) {
    const trial = createTrial(await product.environment({ projectId }));
    if (railway) say("...", "Sandbox", "The first time, Railway builds the template, which takes minutes.");
    if ((await check("Sandbox", trial.create)) && (await check("Channel", trial.channel))) {
      await check("Toolchain", trial.toolchain);
      await check("Jobs", trial.reconnect);
      await check("Checkpoint", trial.restore);
    }
    await run("Clean-up", trial.cleanUp);
  }
  const verdict = failures === 0 ? "Every check passed." : `${failures} of the checks failed.`;
  print(`\n${stopping ? "Stopped before the end." : verdict}`);
  return stopping ? 130 : Math.min(failures, 1);
}

async function checkGitHub({ workspaces: { rules, dependencies } }: Config, product: Product): Promise<string> {
  const { github, upstream } = product;
  const limits = { signal: AbortSignal.timeout(GITHUB_MS), deadline: Date.now() + GITHUB_MS };
  // An app's token has no account.
  const account = await github
    ?.open("the token's account", limits)
    .get("/user", v.object({ login: v.string() }))
    .catch(onRefusal([403], () => undefined));
  const found = [account ? `signed in as ${account.login}` : "the token has no account of its own"];
  for (const name of new Set([...rules.allowed, ...dependencies].filter((pattern) => !pattern.endsWith("*")))) {
    const repository = parseRepository(name, rules.serverUrl);
    if (!repository.onGitHub) continue;
    await upstream.defaultBranch(repository);
    // Asking to push changes nothing, and is refused without write access.
    const offer = await upstream
      .exchange({ repository, service: "receive-pack", advertisement: true }, { signal: limits.signal })
      .catch(() => undefined);
    offer?.destroy();
    found.push(offer ? `can push to ${name}` : `can only read ${name}`);
  }
  return found.join(", ");
}
