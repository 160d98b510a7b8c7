import * as v from "valibot";
import { UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import type { Api } from "./api.ts";
import { inline } from "./quoted.ts";
import { onRefusal } from "./refusal.ts";
import { Pull, Settings } from "./schemas.ts";

export interface PullRequest {
  /** Whose repository holds the branch, in lower case. */
  owner: string;
  branch: string;
  title: string;
  body?: string | undefined;
  base?: string | undefined;
  draft?: boolean | undefined;
}

const invalid = onRefusal([422], ({ said }) => {
  throw new UserError(
    `GitHub refused the pull request: ${said}. The base must exist, and the branch must be on GitHub with commits ` +
      "that the base lacks: repository_commit, then repository_push. If one is open already, repeat this call.",
  );
});

/** Opens the branch's pull request, or updates the open one. What is left out stays as it is. */
export async function savePull(api: Api, request: PullRequest): Promise<Report> {
  const { owner, branch, title, body, base, draft } = request;
  const open = await findOpen(api, request);
  const create = async () => {
    const into = base ?? (await api.get("", Settings)).default_branch;
    return api.write("POST", "pulls", { head: `${owner}:${branch}`, base: into, title, body, draft }, Pull);
  };
  const saved = open ? api.write("PATCH", `pulls/${open.number}`, { title, body, base }, Pull) : create();
  const pull = await saved.catch(invalid);
  if (draft !== undefined && draft !== pull.draft) await setDraft(api, pull, draft);
  return {
    fields: {
      status: open ? "updated" : "created",
      number: pull.number,
      url: pull.html_url,
      base: pull.base.ref,
      draft: (draft ?? pull.draft) || undefined,
    },
    body: "Next, wait for CI with github_checks.",
  };
}

async function findOpen(api: Api, { owner, branch, base }: PullRequest): Promise<Pull | undefined> {
  const listed = await api.list(`pulls?state=open&head=${encodeURIComponent(`${owner}:${branch}`)}`, v.array(Pull));
  // GitHub ignores a filter that it cannot read, and a stranger's pull request must never be overwritten.
  const open = listed.filter(({ head }) => head.ref === branch && head.label.toLowerCase().startsWith(`${owner}:`));
  if (open.length <= 1) return open[0];
  const chosen = open.find((pull) => pull.base.ref === base);
  if (chosen) return chosen;
  const choices = open.map((pull) => `#${pull.number} into ${inline(pull.base.ref)}`).join(", ");
  throw new UserError(`That branch has several open pull requests: ${choices}. Pass the base of the one to update.`);
}

/** The REST API cannot change this. */
async function setDraft(api: Api, pull: Pull, draft: boolean): Promise<void> {
  const mutation = draft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
  const query = `mutation($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`;
  const [problem] = await api.mutate(query, { id: pull.node_id });
  if (problem === undefined) return;
  throw new UserError(
    `#${pull.number} was saved, but draft could not be changed: ${inline(problem)}. Ask the user to, at ${pull.html_url}`,
  );
}
