import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, messageOf, UserError } from "../../errors.ts";
import { tailOf } from "../../report.ts";
import { Refusal } from "../../sandbox/railway/failures.ts";
import type { Probes } from "../../sandbox/railway/probes.ts";
import { installJobOf } from "../../sandbox/railway/toolchain.ts";
import {
  expectOutput,
  type Finding,
  IDLE_MINUTES,
  REPORT,
  stopwatch,
  TRIAL_VARIABLE,
  type Trial,
  warn,
} from "../trial.ts";
import { surveyTools } from "./sandbox.ts";

const FAILED_STEP_CHARS = 500;
/** The pauses before each look at a sandbox that was destroyed. */
const ENDING_MS = [0, 1000, 3000];

const DESCRIBE_IMAGE = `. /etc/os-release
docker=$(if docker info >/dev/null 2>&1; then echo running; else type -P dockerd >/dev/null && echo stopped; fi)
echo "$PRETTY_NAME, node $(node --version), mise $(mise --version 2>/dev/null | cut -d ' ' -f 1 | grep . || echo absent), Docker \${docker:-absent}"`;

/** What one run cannot show. */
export const UNKNOWN = [
  "what checkpoints cost, and whether they expire",
  "whether a capture that fails keeps the checkpoint before it",
  "how long Railway keeps a template, and whether a build that is asked for twice is joined",
  "whether the plan allows a sandbox that never idles out, and whether heartbeats keep one that does",
  "the limit on sessions, and the longest that the proxy can take",
];

const lastLine = (text = "") => text.trim().split("\n").at(-1) ?? "";

/** The end of each step that failed, from the log of the install job. */
function failedSteps(log: string): string[] {
  const steps = log.split(/^(?=== \w+$)/m).filter((step) => /^== \w+ failed/m.test(step));
  return steps.map((step) => tailOf(step.trim(), FAILED_STEP_CHARS));
}

/** The checks of what is known about Railway only from its documents. */
export function railwayChecks(trial: Trial, probes: Probes) {
  /** Resolves to the install job's log once it has ended, or to undefined in a sandbox from the template. */
  async function installLog(): Promise<string | undefined> {
    const jobId = installJobOf(trial.first());
    if (!(await trial.call("listJobs", null)).body?.includes(jobId)) return undefined;
    for (;;) {
      const { fields, body = "" } = await trial.call("jobOutput", { jobId, waitSeconds: 120 });
      if (fields.status !== "running") return body;
    }
  }

  async function createPlain(): Promise<{ id: string; refusal?: string }> {
    const create = async (variables: Record<string, string>) =>
      trial.own(await probes.createPlain(variables, IDLE_MINUTES));
    try {
      return { id: await create({ [TRIAL_VARIABLE]: trial.name }) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { id: await create({}), refusal: error.what };
    }
  }

  return {
    async template(): Promise<Finding> {
      const elapsed = stopwatch();
      const trouble = await probes.templateTrouble();
      if (!trouble) return `ready after ${elapsed()}`;
      return warn(`${trouble}. So each new sandbox starts from the plain image, and installs its tools. ${REPORT}`);
    },

    async toolchain(packages: string[]): Promise<Finding> {
      const log = await installLog();
      const { found, missing, other } = await surveyTools(trial, packages);
      const lines = [found.join(", ")];
      if (log !== undefined) lines.push("A job installed them, in the plain image.", ...failedSteps(log));
      if (other.length > 0) lines.push(`The image could not get ${other.join(", ")}.`);
      if (missing.length > 0 || found.length === 0) {
        const advice = "Correct any name in SANDBOX_PACKAGES. For the rest, Railway's image may have changed.";
        throw new UserError([`Missing: ${missing.join(", ") || "every tool"}. ${advice}`, ...lines].join("\n"));
      }
      return lines.length > 1 ? warn(lines.join("\n")) : lines.join("\n");
    },

    /** The server falls back on it, so it must run commands even where the template works. */
    async image(): Promise<Finding> {
      const { id, refusal } = await createPlain();
      expectOutput((await trial.exec("git --version >/dev/null && echo git", id)).body, "git", "The image has no git.");
      const image = lastLine((await trial.exec(DESCRIBE_IMAGE, id)).body);
      const kept = lastLine((await trial.exec(`echo "$${TRIAL_VARIABLE}"`, id)).body) === trial.name;
      await trial.destroy(id);
      const fate = refusal ? `refused (${refusal})` : kept ? "kept" : "dropped";
      return `${image}\nvariables named RAILWAY_* are ${fate}`;
    },

    async previews(allowed: boolean): Promise<Finding> {
      if (!allowed) return { mark: "off", detail: "Preview domains need ALLOW_PRIVATE_NETWORK." };
      const elapsed = stopwatch();
      const { id, previewUrls } = await trial.create({ options: { networkIsolation: "PRIVATE", ports: [8080] } });
      const took = elapsed();
      await trial.destroy(id);
      if (previewUrls.length > 0) return `a sandbox with a port had its domain after ${took}`;
      throw new UserError(`A sandbox with a port had no domain after ${took}. ${REPORT}`);
    },

    /** A repository's checkpoint is restored only once its sandbox is known to be gone. */
    async ending(): Promise<Finding> {
      const id = trial.first();
      await trial.backend.heartbeat(id);
      await trial.backend.destroy(id);
      let answer = "";
      for (const pause of ENDING_MS) {
        await sleep(pause);
        const failure = await trial.backend.heartbeat(id).catch((error: unknown) => error);
        if (hasCode(failure, "gone")) return "a live sandbox took a heartbeat, and a destroyed one is known to be gone";
        answer = failure ? messageOf(failure) : "It still takes heartbeats.";
      }
      throw new UserError(`A destroyed sandbox is not known to be gone. ${answer} ${REPORT}`);
    },

    /** Call it with the first sandbox destroyed. */
    async listing(): Promise<Finding> {
      const { ids, hasMore } = await probes.firstPage();
      const pages = hasMore ? `pages of ${ids.length}` : `one page of ${ids.length}`;
      const listed = (await trial.backend.list()).map(({ id }) => id);
      if (trial.others().some((id) => !listed.includes(id))) {
        throw new UserError(`A live sandbox is not listed, so a repository could get a second one. ${REPORT}`);
      }
      const active = await probes.firstPage(true).then(
        (page) => {
          const lists = (wanted: string[]) => (wanted.some((id) => page.ids.includes(id)) ? "lists" : "leaves out");
          const running = trial.others().length > 0 ? `, and ${lists(trial.others())} a running one` : "";
          return `${lists([trial.first()])} a destroyed sandbox${running}`;
        },
        (error) => `failed (${error instanceof Refusal ? error.what : messageOf(error)})`,
      );
      return `${pages}. "active: true" ${active}`;
    },
  };
}
