import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { GIT_ENV, resolve } from "./git.ts";
import { follow, openPulls } from "./pulls.ts";
import { notFound, paged, problem } from "./rest.ts";

/** A null conclusion means that it is still running. */
const outcome = (conclusion) => ({ status: conclusion ? "completed" : "in_progress", conclusion });

export function addCheckRun(hub, repository, head_sha, { conclusion = "success", summary = null, ...rest } = {}) {
  const id = hub.nextId();
  const checkRun = {
    id,
    head_sha,
    name: "bot",
    html_url: `${hub.serverUrl}/${repository.fullName}/runs/${id}`,
    check_suite: { id: hub.nextId() },
    started_at: hub.time(),
    completed_at: conclusion && hub.time(),
    output: { title: null, summary },
    ...outcome(conclusion),
    ...rest,
  };
  repository.checkRuns.push(checkRun);
  return checkRun;
}

export function addStatus(hub, repository, sha, fields) {
  const defaults = { context: "ci", state: "success", description: null, target_url: null, created_at: hub.time() };
  const status = { id: hub.nextId(), sha, ...defaults, ...fields };
  repository.statuses.push(status);
  return status;
}

/** Each of `jobs` is also a check run. Its `log` is text, or a function that returns an iterable of text. */
export function addRun(hub, repository, head_sha, { name = "CI", conclusion = "success", jobs = [{}], ...rest } = {}) {
  const id = hub.nextId();
  const run = {
    id,
    name,
    head_sha,
    head_branch: null,
    event: "pull_request",
    workflow_id: repository.runs.find((other) => other.name === name)?.workflow_id ?? hub.nextId(),
    check_suite_id: hub.nextId(),
    run_attempt: 1,
    html_url: `${hub.serverUrl}/${repository.fullName}/actions/runs/${id}`,
    created_at: hub.time(),
    run_started_at: hub.time(),
    ...outcome(conclusion),
    ...rest,
  };
  const shared = { name: "test", conclusion, workflow_name: name, run_id: id, check_suite: { id: run.check_suite_id } };
  run.jobs = jobs.map((job) => addCheckRun(hub, repository, head_sha, { ...shared, ...job }));
  repository.runs.push(run);
  return run;
}

/** A job's log as the Actions runner writes it, around one step's output. */
export function actionsLog({ command, output, exitCode, time }) {
  const lines = [
    "Current runner version: '2.330.0'",
    "##[group]Run actions/checkout@v5",
    "with:",
    "  token: ***",
    "##[endgroup]",
    "Syncing repository",
    `##[group]Run ${command}`,
    `\x1b[36;1m${command}\x1b[0m`,
    "shell: /usr/bin/bash -e {0}",
    "##[endgroup]",
    ...output.trimEnd().split("\n"),
    ...(exitCode === 0 ? [] : [`##[error]Process completed with exit code ${exitCode}.`]),
    "Post job cleanup.",
    "[command]/usr/bin/git version",
    "Cleaning up orphan processes",
  ];
  return `\ufeff${lines.map((line) => `${time.replace("Z", ".0000000Z")} ${line}\n`).join("")}`;
}

async function runCommand(hub, { gitDir, ci }, sha) {
  const cwd = mkdtempSync(join(hub.root, "ci-"));
  const script = 'exec 2>&1; git init -q; git fetch -q "$1" "$2"; git checkout -q "$2"; bash -ec "$3"';
  const env = { ...GIT_ENV, HOME: hub.root, CI: "true", npm_config_update_notifier: "false" };
  const options = { cwd, env, detached: true, stdio: ["ignore", "pipe", "ignore"] };
  const child = spawn("bash", ["-ec", script, "ci", gitDir, sha, ci], options);
  hub.children.add(child);
  child.on("exit", () => hub.children.delete(child));
  const [output, [exitCode]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  return { command: ci, output, exitCode, time: hub.time() };
}

/** A workflow `on: [push, pull_request]`. It starts when a commit's checks are first asked for, and runs once. */
function startCi(hub, repository, sha) {
  if (!repository.ci) return;
  const hasPull = openPulls(repository).some((issue) => follow(hub, repository, issue).pull.sha === sha);
  for (const event of hasPull ? ["push", "pull_request"] : ["push"]) {
    if (repository.runs.some((run) => run.head_sha === sha && run.event === event)) continue;
    const run = addRun(hub, repository, sha, { event, conclusion: null });
    repository.results[sha] ??= runCommand(hub, repository, sha);
    repository.results[sha].then((result) => {
      const ended = { ...outcome(result.exitCode === 0 ? "success" : "failure"), completed_at: result.time };
      const steps = [{ name: `Run ${result.command}`, number: 1, ...ended }];
      Object.assign(run.jobs[0], ended, { steps, log: actionsLog(result) });
      Object.assign(run, outcome(ended.conclusion));
    });
  }
}

function commitOf({ gitDir }, ref) {
  const sha = resolve(gitDir, ref);
  if (!sha) throw problem(422, `No commit found for SHA: ${ref}`);
  return sha;
}

const withoutLog = ({ log: _log, ...job }) => job;

export const actionRoutes = {
  "GET commits": ({ repository, query }) => {
    const sha = resolve(repository.gitDir, query.sha ?? "HEAD");
    return sha ? { body: [{ sha }] } : notFound();
  },
  "GET commits/(.+)/check-runs": (call, ref) => {
    if (call.hub.fineGrained) {
      const headers = { "x-accepted-github-permissions": "checks=read" };
      return { ...problem(403, "Resource not accessible by personal access token"), headers };
    }
    const sha = commitOf(call.repository, ref);
    startCi(call.hub, call.repository, sha);
    return paged(call.repository.checkRuns.filter((run) => run.head_sha === sha).map(withoutLog), call, "check_runs");
  },
  "GET commits/(.+)/status": (call, ref) => {
    const sha = commitOf(call.repository, ref);
    const all = call.repository.statuses.filter((status) => status.sha === sha);
    const latest = [...new Map(all.map((status) => [status.context, status])).values()];
    const any = (...states) => latest.some(({ state }) => states.includes(state));
    const state = any("error", "failure") ? "failure" : any("pending") || latest.length === 0 ? "pending" : "success";
    return paged(latest, call, "statuses", { sha, state });
  },
  "GET actions/runs": (call) => {
    const sha = call.query.head_sha;
    if (sha && resolve(call.repository.gitDir, sha) === sha) startCi(call.hub, call.repository, sha);
    const runs = call.repository.runs.filter((run) => !sha || run.head_sha === sha).toReversed();
    return paged(
      runs.map(({ jobs: _jobs, ...run }) => run),
      call,
      "workflow_runs",
    );
  },
  "GET actions/runs/(\\d+)/jobs": (call, id) => {
    const run = call.repository.runs.find((one) => `${one.id}` === id);
    return run ? paged(run.jobs.map(withoutLog), call, "jobs") : notFound();
  },
  "GET actions/jobs/(\\d+)/logs": ({ hub, repository }, id) => {
    if (!repository.checkRuns.find((job) => `${job.id}` === id)?.log) return notFound();
    return { status: 302, headers: { location: `${hub.storageUrl}/logs/${id}?sig=signed-${id}` }, body: {} };
  },
};

/** The storage behind a log's signed URL, which is another origin and takes no token. */
export function serveLog({ request, response, hub }) {
  const [, id] = /^\/logs\/(\d+)\?sig=signed-\1$/.exec(request.url) ?? [];
  const job = hub
    .all()
    .flatMap(({ checkRuns }) => checkRuns)
    .find((one) => `${one.id}` === id);
  if (!job || request.headers.authorization) return response.writeHead(403).end();
  response.writeHead(200, { "content-type": "text/plain" });
  pipeline(Readable.from(typeof job.log === "function" ? job.log() : job.log), response).catch(() => {});
}
