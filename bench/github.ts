import { actionsLog } from "../tests/support/github/actions.ts";
import { send } from "./support/clients.ts";
import { onEachBackend } from "./support/compare.ts";
import { LINE_BYTES, namer, textOf } from "./support/inputs.ts";
import { timed } from "./support/measure.ts";
import { bytes } from "./support/table.ts";

const repository = "acme/shop";

/** These tools use no sandbox, so one backend stands for both. */
export default () => onEachBackend("GitHub", cases, ["local"]);

/** Each floor is the one request that no client can do without. Our tools make more, to check before they act. */
function* cases({ github }) {
  github.addRepository(repository, { private: true });
  const headers = { authorization: `Bearer ${github.token}` };
  const rest = (method, path, body, status = 200) => {
    const url = `${github.apiUrl}/repos/${repository}/${path}`;
    return timed(() => send(url, { method, headers, body: body && JSON.stringify(body) }), { status });
  };
  const caseOf = (tool, argsOf, expected, bare) => ({
    tool,
    trips: 0,
    bare: ["1 request", bare],
    call(tools) {
      const args = { repository, ...argsOf() };
      return timed(() => tools.call(tool, args), expected);
    },
  });
  const name = namer("change");
  const addBranch = () => {
    const branch = name();
    return { branch, commit: github.commit(repository, branch, { [branch]: "text\n" }) };
  };
  const addIssue = () => github.addIssue(repository, { title: "Totals", body: "Two apples cost as one." }).number;

  for (const size of [10, 100]) {
    const number = addIssue();
    for (let made = 0; made < size; made++) github.addComment(repository, number, { body: textOf(2, made) });
    const bare = () => rest("GET", `issues/${number}/comments?per_page=100`);
    const read = caseOf("github_issue", () => ({ number }), { body: /Two apples.*compute/s }, bare);
    yield { ...read, size, input: `${size} comments` };
  }

  for (const size of [5000, 50_000]) {
    const body = textOf(size / LINE_BYTES);
    const common = { size, input: bytes(size) };
    const post = () => rest("POST", `issues/${addIssue()}/comments`, { body }, 201);
    yield {
      ...caseOf("github_comment", () => ({ number: addIssue(), body }), { url: /issuecomment/ }, post),
      ...common,
    };

    const open = () => rest("POST", "pulls", { head: addBranch().branch, base: "main", title: "Fix", body }, 201);
    const request = () => ({ branch: addBranch().branch, title: "Fix", body });
    yield { ...caseOf("github_pull_request", request, { status: "created" }, open), ...common };
    // The simulation runs git for each open pull request, so these would slow the cases that follow.
    closeAll(github);
  }

  const passed = addBranch().commit;
  github.addRun(repository, passed);
  const runs = () => rest("GET", `actions/runs?head_sha=${passed}`);
  yield { ...caseOf("github_checks", () => ({ ref: passed }), { status: "passed" }, runs), input: "passed" };

  for (const size of [1_000_000, 10_000_000]) {
    const { commit } = addBranch();
    const output = `${textOf(size / LINE_BYTES)}AssertionError: 3 is not 6`;
    const log = actionsLog({ command: "npm test", output, exitCode: 1, time: "2026-01-01T00:00:00Z" });
    const [{ id }] = github.addRun(repository, commit, { conclusion: "failure", jobs: [{ log: () => [log] }] }).jobs;
    const download = () => timed(() => send(`${github.storageUrl}/logs/${id}?sig=signed-${id}`), { status: 200 });
    const failed = caseOf("github_checks", () => ({ ref: commit }), { status: "failed", body: /3 is not 6/ }, download);
    yield { ...failed, size, input: `failed, ${bytes(size)} of output` };
  }

  const addPull = () => {
    const { branch, commit } = addBranch();
    github.addRun(repository, commit);
    return { number: github.addPull(repository, { head: branch }).number, commit };
  };
  const merge = ({ number, commit }) => rest("PUT", `pulls/${number}/merge`, { sha: commit, merge_method: "squash" });
  yield { ...caseOf("github_merge", addPull, { status: "merged" }, () => merge(addPull())), input: "one commit" };
}

function closeAll(github) {
  for (let number = github.addIssue(repository).number; number > 0; number--) {
    github.issue(repository, number).state = "closed";
  }
}
