import { randomBytes } from "node:crypto";
import * as v from "valibot";
import type { Config } from "../config.ts";
import { messageOf, UserError } from "../errors.ts";
import { showDuration } from "../report.ts";
import { parseRepository } from "../repository/name.ts";
import type { Site } from "../repository/site.ts";
import { workspaceIn } from "../repository/workspace.ts";
import type { Creation } from "../sandbox/backend.ts";
import type { Product } from "./assemble.ts";

const STEP_MS = 120_000;
/** If doctor is killed, Railway ends its sandboxes after this long. */
const IDLE_MINUTES = 5;

/** On Railway the template must give all of these. A local sandbox has the host's, and needs only the first two. */
const TOOLCHAIN = [
  { command: "git --version", onRailway: /^git version/ },
  { command: "node --version", onRailway: /^v22\./ },
  { command: "php --version", onRailway: /^PHP 8\.4\./, optional: true },
  { command: "composer --version", onRailway: /^Composer version 2\./, optional: true },
  { command: "pnpm --version", onRailway: /^\d/, optional: true },
  { command: "yarn --version", onRailway: /^\d/, optional: true },
];

type Check = (title: string, work: () => Promise<string | undefined>) => Promise<boolean>;

/** Proves the whole path with the user's own credentials. Resolves to the exit code. */
export async function doctor(config: Config, product: Product, print: (line: string) => void): Promise<number> {
  let failures = 0;
  const check: Check = async (title, work) => {
    const started = Date.now();
    const ticker = setInterval(() => print(`...   ${title} (${showDuration(Date.now() - started)} so far)`), 10_000);
    try {
      const detail = await work();
      print(`ok    ${title}${detail ? `: ${detail}` : ""}`);
      return true;
    } catch (error) {
      failures++;
      print(`FAIL  ${title}: ${product.redact(messageOf(error))}`);
      return false;
    } finally {
      clearInterval(ticker);
    }
  };

  print(`ok    Settings: the ${config.railway ? "Railway" : "local"} backend`);
  await check("GitHub", () => checkGitHub(config, product));
  const reachable = await check("Backend", async () => {
    const token = await product.railway?.identify();
    const live = await (await product.site()).backend.list();
    return `${token ? `${token.kind} token, ` : ""}${live.length} live sandboxes`;
  });
  if (reachable) await checkSandbox(await product.site(), check, print);
  print(failures === 0 ? "Everything works." : `${failures} of the checks failed.`);
  return failures === 0 ? 0 : 1;
}

async function checkGitHub({ workspaces }: Config, { github, upstream }: Product): Promise<string> {
  if (!github) return "off. Set GITHUB_TOKEN for private repositories, pushing and the github_* tools";
  const call = { signal: AbortSignal.timeout(STEP_MS), deadline: Date.now() + STEP_MS };
  const { login } = await github.open("your account", call).get("/user", v.object({ login: v.string() }));
  const named = [...workspaces.rules.allowed, ...workspaces.dependencies].filter((name) => !name.endsWith("*"));
  const repositories = named
    .map((name) => parseRepository(name, workspaces.rules.serverUrl))
    .filter((it) => it.onGitHub);
  for (const repository of repositories) await upstream.defaultBranch(repository);
  return [`signed in as ${login}`, ...repositories.map(({ key }) => `can read ${key}`)].join(", ");
}

async function checkSandbox(site: Site, check: Check, print: (line: string) => void): Promise<void> {
  const checkpoint = `doctor-${randomBytes(4).toString("hex")}`;
  const made: string[] = [];
  let jobs = 0;

  async function create(source?: Creation["source"]): Promise<string> {
    const { variables } = site.settings;
    const info = await site.backend.create({ source, options: {}, preferredIdleMinutes: IDLE_MINUTES, variables });
    made.unshift(info.id);
    return info.network === "none" ? `${info.id}, with no network (install slirp4netns)` : info.id;
  }

  const newest = () => workspaceIn(site, made[0] ?? "", undefined, { deadline: Date.now() + STEP_MS, progress() {} });
  const exec = (command: string, waitSeconds = 60) =>
    newest().call("exec", { jobId: `doctor${++jobs}`, command, waitSeconds });
  const expect = (text: string | undefined, wanted: string, advice: string) => {
    if (text?.trim().endsWith(wanted)) return undefined;
    throw new UserError(`expected "${wanted}", but got "${text?.trim().slice(0, 300)}". ${advice}`);
  };

  async function checkToolchain(): Promise<string> {
    const found: string[] = [];
    for (const { command, onRailway, optional } of TOOLCHAIN) {
      const { fields, body = "" } = await exec(`${command} 2>/dev/null`);
      const version = body.split("\n").find((line) => (site.billed ? onRailway.test(line) : fields.exitCode === 0));
      if (version) found.push(version.replace(/ \(.*| \d{4}-.*/, "").replace(/^v?(?=\d)/, `${command.split(" ")[0]} `));
      else if (site.billed || !optional) {
        const advice = site.billed
          ? "Railway's base image may have changed: report this."
          : "Install it on this machine.";
        throw new UserError(`${command} gave "${body.trim().slice(0, 200)}". ${advice}`);
      }
    }
    return found.join(", ");
  }

  async function checkReconnect(): Promise<undefined> {
    const { fields } = await exec("until [ -e reconnected ]; do sleep 0.1; done; echo survived", 0);
    site.sandboxes.release(newest().id);
    await newest().call("writeFile", { path: "reconnected", content: checkpoint });
    const { body } = await newest().call("jobOutput", { jobId: String(fields.jobId), waitSeconds: 20 });
    return expect(body, "survived", "Jobs end with the channel here, so keep commands short, and report this.");
  }

  async function checkRestore(): Promise<undefined> {
    await newest().call("writeFile", { path: "kept", content: checkpoint });
    await newest().call("sync", null);
    await site.backend.checkpoint(newest().id, checkpoint);
    await create({ checkpoint });
    return expect((await exec("cat kept")).body, checkpoint, "Push your work often, and report this.");
  }

  if (site.billed) print("...   Creating a sandbox. The first time, Railway builds the template, which takes minutes.");
  const checkChannel = async () => expect((await exec("echo ✓ ok")).body, "✓ ok", "Report this.");
  if ((await check("Sandbox", create)) && (await check("Channel", checkChannel))) {
    await check("Toolchain", checkToolchain);
    await check("A job survives a reconnect", checkReconnect);
    await check("Checkpoint and restore", checkRestore);
  }
  await check("Clean up", async () => {
    const ends = await Promise.allSettled([
      ...made.map(site.directory.destroy),
      site.backend.deleteCheckpoint(checkpoint),
    ]);
    const failure = ends.find((end) => end.status === "rejected");
    if (!failure) return undefined;
    throw new UserError(
      `${messageOf(failure.reason)} Remove ${[...made, checkpoint].join(", ")} by hand if they remain.`,
    );
  });
}
