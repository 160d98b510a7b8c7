import * as v from "valibot";
import { UserError } from "../errors.ts";
import { clip, headOf, type Report } from "../report.ts";
import type { Api } from "./api.ts";
import { excerptOf } from "./excerpt.ts";
import { inline, QUOTED, quote } from "./quoted.ts";
import { onRefusal } from "./refusal.ts";
import { CheckRun, Job, Run, Status, under } from "./schemas.ts";
import { type Check, judge, type Signals, stateOf, type Verdict } from "./verdict.ts";

// Together with the advice, these stay within a result's body.
const MOST_LOGS = 4;
const LOG_CHARS = 4000;
const LIST_CHARS = 5000;

/** Reads the three places where checks report. Make one a call: it remembers that check runs are forbidden. */
export function signalReader(api: Api): (commit: string) => Promise<Signals> {
  let forbidden = false;
  const forbid = onRefusal([403], () => {
    forbidden = true;
    return undefined;
  });
  return async (commit) => {
    const [runs, checkRuns, statuses] = await Promise.all([
      api.list(`actions/runs?head_sha=${commit}&exclude_pull_requests=true`, under("workflow_runs", Run)),
      forbidden ? undefined : api.list(`commits/${commit}/check-runs`, under("check_runs", CheckRun)).catch(forbid),
      api.list(`commits/${commit}/status`, under("statuses", Status)),
    ]);
    return { runs, checkRuns, statuses };
  };
}

/** A branch is followed if it moves during the wait. */
export async function watchChecks(api: Api, ref: string, until: number, progress: (text: string) => void) {
  const readSignals = signalReader(api);
  const look = async () => {
    const commit = await resolveRef(api, ref);
    const signals = await readSignals(commit);
    const verdict = judge(signals, api.now());
    progress(`Checks: ${tally(verdict.checks) ?? "none yet"}`);
    return { ...verdict, commit, hidden: !signals.checkRuns };
  };
  const seen = await api.poll(until, look, ({ status }) => status === "passed" || status === "failed");
  const { status, commit, checks, hidden } = seen;
  const parts = [
    adviceFor(seen),
    hidden &&
      "GITHUB_TOKEN cannot read check runs, so only Actions and commit statuses count. Other apps' checks are not seen.",
    checks.length > 0 && status !== "passed" && `${QUOTED}\n\n${showChecks(checks)}`,
    ...(await explainFailures(api, checks)),
  ];
  return {
    fields: { status, commit, checks: tally(checks) },
    body: parts.filter(Boolean).join("\n\n"),
  } satisfies Report;
}

export async function resolveRef(api: Api, ref: string): Promise<string> {
  const Commits = v.tuple([v.object({ sha: v.pipe(v.string(), v.hexadecimal()) })]);
  const missing = onRefusal([404, 409, 422], () => {
    throw new UserError(
      `GitHub has no ${inline(ref)} in ${api.repository}. Push it with repository_push, or check the names and that ` +
        "GITHUB_TOKEN has access. For a pull request, pass its branch. For a fork, or if a short sha is not unique, pass the whole sha.",
    );
  });
  const [{ sha }] = await api.get(`commits?sha=${encodeURIComponent(ref)}&per_page=1`, Commits).catch(missing);
  return sha;
}

function adviceFor({ status, early, checks }: Verdict): string {
  if (status === "passed")
    return "Every check passed. If this is the last commit you made, pass it to github_merge. If not, repository_push first.";
  if (early) return "The checks so far passed, but they are so new that more may follow. Call github_checks again.";
  if (status === "pending") return "Checks are still running. Call github_checks again.";
  if (status === "none") {
    return (
      "No checks are reported, which is not a pass. They can take 30 s to appear, so call again after a recent push. " +
      "Many workflows run only for an open pull request without conflicts. If the repository has no CI, " +
      "github_merge takes allowNoChecks."
    );
  }
  if (checks.every(({ state, outcome }) => state !== "failed" || outcome === "action_required")) {
    return "A check waits for a person, such as a maintainer who must approve a fork's workflows. Tell the user.";
  }
  return "Reproduce the failure with sandbox_exec and fix it, then repository_commit, repository_push and github_checks.";
}

function byState(checks: Check[]) {
  const { failed = [], pending = [], passed = [] } = Object.groupBy(checks, ({ state }) => state);
  return { failed, pending, passed };
}

function tally(checks: Check[]): string | undefined {
  const groups = Object.entries(byState(checks)).filter(([, group]) => group.length > 0);
  return groups.map(([state, group]) => `${group.length} ${state}`).join(", ") || undefined;
}

function showChecks(checks: Check[]): string {
  const show = ({ name, state, outcome, url, summary }: Check) => {
    const line = `${outcome}: ${inline(name)}`;
    if (state !== "failed") return line;
    return `${line}${url && ` ${inline(url)}`}${summary && `\n${quote(headOf(summary, 1000))}`}`;
  };
  const all = Object.values(byState(checks)).flat().map(show).join("\n");
  return all.length <= LIST_CHARS ? all : `${headOf(all, LIST_CHARS)}\n[… the rest are on the commit's page on GitHub]`;
}

async function explainFailures(api: Api, checks: Check[]): Promise<string[]> {
  const runIds = [...new Set(byState(checks).failed.flatMap(({ runId }) => runId ?? []))];
  const explainRun = async (id: number) => {
    const jobs = await api.list(`actions/runs/${id}/jobs`, under("jobs", Job));
    return jobs.filter((job) => stateOf(job) === "failed");
  };
  try {
    const failed = (await Promise.all(runIds.slice(0, 2 * MOST_LOGS).map(explainRun))).flat();
    if (runIds.length > 0 && failed.length === 0) {
      return ["No job failed, so there is no log. A workflow that cannot start says why on its page."];
    }
    // One failure cancels the rest of a matrix, and their logs explain nothing.
    const causes = failed.filter((job) => job.conclusion !== "cancelled");
    // A workflow that runs for both the push and the pull request fails twice in the same way.
    const nameOf = (job: Job) => `${job.workflow_name}\n${job.name}`;
    const jobs = [...new Map((causes.length > 0 ? causes : failed).map((job) => [nameOf(job), job])).values()];
    const logs = await Promise.all(jobs.slice(0, MOST_LOGS).map((job) => explainJob(api, job)));
    const rest = jobs.length - logs.length;
    return rest > 0 ? [...logs, `${rest} more jobs failed. Their logs are on the workflows' pages.`] : logs;
  } catch (error) {
    return [unread(error)];
  }
}

async function explainJob(api: Api, job: Job): Promise<string> {
  const step = job.steps.find(({ conclusion }) => ["failure", "timed_out", "cancelled"].includes(conclusion));
  const title = `Job ${inline(job.name, 100)}${step ? `, step ${inline(step.name, 100)}` : ""}`;
  const show = (lines: string[]) => quote(lines.map((line) => headOf(api.hide(line), 400)).join("\n"));
  const excerpt = excerptOf(api.stream(`actions/jobs/${job.id}/logs`), step?.completed_at ?? Number.NaN);
  return `${title}. Whole log: ${job.html_url}\n${clip(await excerpt.then(show, unread), LOG_CHARS)}`;
}

/** The verdict stands even when its explanation cannot be had. */
function unread(error: unknown): string {
  if (error instanceof UserError) return `The log could not be read. ${error.message}`;
  throw error;
}
