import type { CheckRun, Run, Status } from "./schemas.ts";

export type State = "failed" | "pending" | "passed";

export interface Check {
  name: string;
  state: State;
  /** GitHub's own word for it, such as `timed_out`. */
  outcome: string;
  url: string;
  summary: string;
  /** The Actions run whose jobs explain it. */
  runId?: number | undefined;
}

export interface Signals {
  runs: Run[];
  /** Undefined when the token may not read them. */
  checkRuns: CheckRun[] | undefined;
  statuses: Status[];
}

export interface Verdict {
  status: State | "none";
  /** Nothing has failed or is running, but more checks may be about to appear. */
  early: boolean;
  checks: Check[];
}

/** How long after a push, or a change to a pull request, its checks can take to appear. */
const SETTLE_MS = 30_000;
/** Timestamps are whole seconds, and nothing orders those that one event leaves on a pull request and on its runs. */
const SAME_EVENT_MS = 2000;

export function stateOf({ status, conclusion }: { status: string; conclusion: string }): State {
  if (status !== "completed") return "pending";
  return ["success", "neutral", "skipped"].includes(conclusion) ? "passed" : "failed";
}

/** `changedAt` is when the commit's pull request last changed: opening it, or marking it ready, starts workflows too. */
export function judge(signals: Signals, now: number, changedAt = 0): Verdict {
  const checks = checksOf(signals);
  const unmet = checks.find(({ state }) => state === "failed") ?? checks.find(({ state }) => state === "pending");
  if (unmet) return { status: unmet.state, early: false, checks };
  if (checks.length === 0) return { status: "none", early: now - changedAt < SETTLE_MS, checks };
  const early = isEarly(signals, now, changedAt);
  return { status: early ? "pending" : "passed", early, checks };
}

/** The workflows of one event are queued together, so one that has run shows that the others are listed. */
function isEarly({ runs, checkRuns = [], statuses }: Signals, now: number, changedAt: number): boolean {
  const ran = runs.filter((run) => run.conclusion === "success");
  const followsChange = (run: Run) => run.event === "pull_request" && run.created_at >= changedAt - SAME_EVENT_MS;
  if (now - changedAt < SETTLE_MS) return !ran.some(followsChange);
  const times = [...[...runs, ...statuses].map((item) => item.created_at), ...checkRuns.map((run) => run.started_at)];
  return ran.length === 0 && times.filter(Number.isFinite).every((time) => now - time < SETTLE_MS);
}

function checksOf({ runs, checkRuns = [], statuses }: Signals): Check[] {
  const current = currentRuns(runs);
  const runOfSuite = new Map(runs.map((run) => [run.check_suite_id, run]));
  const common = (run: Run | CheckRun) => ({
    state: stateOf(run),
    outcome: run.conclusion || run.status,
    url: run.html_url,
  });
  return [
    ...[...current].map((run) => ({ ...common(run), name: `${run.name} (${run.event})`, summary: "", runId: run.id })),
    ...checkRuns.flatMap((checkRun) => {
      const run = checkRun.check_suite ? runOfSuite.get(checkRun.check_suite.id) : undefined;
      // A re-run leaves the last attempt's jobs listed until their successors start.
      const replaced =
        run && (!current.has(run) || (run.run_attempt > 1 && checkRun.completed_at < run.run_started_at));
      const summary = `${checkRun.output.title}\n${checkRun.output.summary}`.trim();
      return replaced ? [] : [{ ...common(checkRun), name: checkRun.name, summary, runId: run?.id }];
    }),
    ...statuses.map(({ context, state, description, target_url }) => ({
      name: context,
      state: stateOf({ status: state === "pending" ? state : "completed", conclusion: state }),
      outcome: state,
      url: target_url,
      summary: description,
    })),
  ];
}

/** A workflow's newer run for the same event and branch replaces the older, unless it was skipped and tested nothing. */
function currentRuns(runs: Run[]): Set<Run> {
  const latest = new Map<string, Run>();
  for (const run of runs.toSorted((a, b) => a.run_started_at - b.run_started_at || a.id - b.id)) {
    const key = `${run.workflow_id} ${run.event} ${run.head_branch}`;
    if (run.conclusion !== "skipped" || !latest.has(key)) latest.set(key, run);
  }
  return new Set(latest.values());
}
