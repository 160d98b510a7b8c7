import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../errors.ts";
import { instruction, readSurvey, STEPS, type Survey } from "../../sandbox/railway/template.ts";
import { expectOutput, type Finding, showSeconds, stopwatch, TRIAL_VARIABLE, type Trial, warn } from "../trial.ts";

const NEEDED_LOCALLY = ["git", "node"];

export async function checkSandbox(trial: Trial): Promise<Finding> {
  const elapsed = stopwatch();
  const { id, networkProblem } = await trial.create();
  const created = `created ${id} in ${elapsed()}`;
  return networkProblem ? warn(`${created}, with no internet: ${networkProblem}.`) : created;
}

export async function checkChannel(trial: Trial, lastRefusal?: () => string | undefined): Promise<Finding> {
  const cold = stopwatch();
  expectOutput((await trial.exec("echo ✓ ok")).body, "✓ ok", "Commands do not work here.");
  const first = cold();
  const warm = stopwatch();
  await trial.exec("true");
  const times = `a first command took ${first}, and the next ${warm()}`;
  const refusal = lastRefusal?.();
  return refusal ? warn(`${times}. Railway turned the first away for a while (${refusal}).`) : times;
}

export async function checkVariables(trial: Trial): Promise<Finding> {
  const { body } = await trial.exec(`echo "$${TRIAL_VARIABLE}"`);
  const harm = "References in SANDBOX_ENV_* are lost here, and two servers may each make a repository's sandbox.";
  expectOutput(body, trial.name, harm);
  return "those given at creation reach commands";
}

export async function surveyTools(trial: Trial, packages: string[]): Promise<Survey> {
  const { body = "" } = await trial.exec(instruction(STEPS.survey, packages));
  return readSurvey(body);
}

/** A local sandbox has the host's tools. */
export async function checkLocalTools(trial: Trial): Promise<Finding> {
  const { found } = await surveyTools(trial, []);
  const missing = NEEDED_LOCALLY.filter((tool) => !found.some((line) => line.startsWith(`${tool} `)));
  if (missing.length === 0) return found.join(", ");
  throw new UserError(`A sandbox needs ${missing.join(" and ")}. Put that on the server's PATH.`);
}

export async function checkJobs(trial: Trial, disconnectedMs: number): Promise<Finding> {
  const { fields } = await trial.start("until [ -e reconnected ]; do sleep 0.1; done; echo survived");
  trial.disconnect();
  await sleep(disconnectedMs);
  await trial.call("writeFile", { path: "reconnected", content: trial.name });
  const { body } = await trial.call("jobOutput", { jobId: String(fields.jobId), waitSeconds: 20 });
  expectOutput(body, "survived", "Jobs end with their connection here, so keep commands short.");
  return `a job survived ${showSeconds(disconnectedMs)} with no connection`;
}
