import * as v from "valibot";
import { UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import { type Api, expected } from "./api.ts";
import { resolveRef, signalReader } from "./checks.ts";
import { inline } from "./quoted.ts";
import { checksObstacle, pullObstacle } from "./readiness.ts";
import { onMissing, onRefusal } from "./refusal.ts";
import { Pull, Settings } from "./schemas.ts";

export const MERGE_METHODS = ["squash", "merge", "rebase"] as const;

export interface MergeRequest {
  number: number;
  /** The head's sha, or its start, in lower case. */
  commit: string;
  method?: (typeof MERGE_METHODS)[number] | undefined;
  allowNoChecks?: boolean | undefined;
}

const Outcome = v.object({
  status: v.picklist(["pending", "merged", "enqueued", "failed"]),
  details: v.object({
    message: v.optional(v.string(), ""),
    sha: v.optional(v.string()),
    uuid: v.optional(v.string()),
    expected_head_sha: v.optional(v.string()),
  }),
});
type Outcome = v.InferOutput<typeof Outcome>;

export async function mergePull(api: Api, request: MergeRequest): Promise<Report> {
  const { number } = request;
  // Anyone can make another commit with the same first digits. GitHub resolves only digits that are unique.
  const commit = request.commit.length < 40 ? await resolveRef(api, request.commit) : request.commit;
  const readSignals = signalReader(api);
  const readPull = () => api.get(`pulls/${number}`, Pull).catch(onMissing(api, `pull request #${number}`));
  const look = async () => {
    const pull = await readPull();
    const obstacle = pullObstacle(pull, commit);
    if (obstacle || pull.merged) return { pull, obstacle };
    const signals = await readSignals(pull.head.sha);
    return { pull, obstacle: checksObstacle(pull, signals, api.now(), request.allowNoChecks) };
  };
  const { pull, obstacle } = await api.poll(Infinity, look, (seen) => !seen.obstacle?.transient);
  if (obstacle?.transient) return pending(`${obstacle.message} Nothing was merged.`);
  if (obstacle) throw new UserError(obstacle.message);
  if (pull.merged) return merged(pull, pull.merge_commit_sha, "It was already merged. ");

  const { status, details } = await merge(api, pull, request.method ?? (await usualMethod(api)));
  if (status === "merged") return merged(pull, details.sha);
  if (status === "pending") return pending("GitHub is still merging.");
  if (status === "enqueued") {
    const body = "It is in the merge queue, which is not merged yet. github_issue shows when it is.";
    return { fields: { status }, body };
  }
  // What changed in the meantime explains a failure better than GitHub's message does.
  const latest = await readPull();
  const cause = pullObstacle(latest, commit);
  if (cause && !cause.transient) throw new UserError(cause.message);
  if (latest.merged) return merged(latest, latest.merge_commit_sha);
  throw new UserError(
    `GitHub did not merge #${number}: ${inline(details.message, 1000)}. If a review or another rule of the ` +
      `repository is unmet, tell the user: ${pull.html_url}`,
  );
}

const pending = (why: string): Report => ({ fields: { status: "pending" }, body: `${why} Repeat the same call.` });

function merged({ base }: Pull, mergeCommit: string | null | undefined, note = ""): Report {
  return {
    fields: { status: "merged", base: base.ref, mergeCommit: mergeCommit ?? undefined },
    body: `${note}For the next change, call repository_prepare with a new branch.`,
  };
}

async function usualMethod(api: Api): Promise<string> {
  const settings = await api.get("", Settings);
  if (settings.allow_squash_merge) return "squash";
  return settings.allow_merge_commit ? "merge" : "rebase";
}

/** The asynchronous endpoint serves merge queues, and holds an administrator's token to the branch's rules. */
function merge(api: Api, pull: Pull, method: string): Promise<Outcome> {
  const body = { sha: pull.head.sha, merge_method: method };
  // A merge queue has a method of its own, and fails a request that names one.
  const isForQueue = ({ status, details }: Outcome) => status === "failed" && /merge queue/i.test(details.message);
  return mergeAsync(api, pull, body).then(
    (first) => (isForQueue(first) ? mergeAsync(api, pull, { sha: body.sha, merge_action: "merge_queue" }) : first),
    onRefusal([404], () => mergeAtOnce(api, pull, body)),
  );
}

async function mergeAsync(api: Api, { number, head }: Pull, body: object): Promise<Outcome> {
  const path = `pulls/${number}/merge-async`;
  const started = await api
    .write("PUT", path, body, Outcome)
    .catch(onRefusal([400, 409], ({ data }) => expected(Outcome, data)));
  const { uuid, expected_head_sha = head.sha } = started.details;
  if (started.status !== "pending" || !uuid) return started;
  if (expected_head_sha !== head.sha) return failed(`A merge of ${expected_head_sha} is still under way`);
  const look = () => api.get(`${path}/${encodeURIComponent(uuid)}`, Outcome);
  // The merge has been asked for, so trouble in reading its result is not a failure to merge.
  return api
    .poll(Infinity, look, ({ status }) => status !== "pending")
    .catch((error: unknown) => {
      if (error instanceof UserError) return started;
      throw error;
    });
}

/** GitHub Enterprise Server has only this endpoint, which would let an administrator's token past the rules. */
async function mergeAtOnce(api: Api, pull: Pull, body: object): Promise<Outcome> {
  if (pull.mergeable_state === "blocked") return failed("The base branch's rules block it");
  const Details = Outcome.entries.details;
  return api.write("PUT", `pulls/${pull.number}/merge`, body, Details).then(
    (details): Outcome => ({ status: "merged", details }),
    onRefusal([405, 409], ({ data }) => failed(expected(Details, data).message)),
  );
}

const failed = (message: string): Outcome => ({ status: "failed", details: { message } });
