import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { onEachBackend } from "./support/compare.ts";
import { addTree, cloneUrlOf, namer, pathOf, TREE_SIZES } from "./support/inputs.ts";
import { check, onHost, timed } from "./support/measure.ts";
import { count } from "./support/table.ts";

/** The repositories are private, so our git goes through the relay. Bare git has a clone of its own, and goes direct. */
export default () =>
  onEachBackend("Git", async function* ({ http, github, home }) {
    for (const size of TREE_SIZES) {
      const repository = addTree(github, size);
      const clone = mkdtempSync(join(home, "clone-"));
      await onHost(clone, `git clone --quiet ${cloneUrlOf(github, repository)} .`);
      const place = { http, repository, clone, size, input: `${count(size)} files` };
      yield* prepares(place);
      yield* changes(place);
    }
  });

function* prepares({ http, repository, clone, size, input }) {
  const prepare = (tools, branch, body) => timed(() => tools.prepare(repository, branch), { branch, body });
  const row = (series, call, bare) => ({
    tool: "repository_prepare",
    series,
    size,
    input: `${series}, ${input}`,
    call,
    bare,
    trips: 3,
    allowed: (took) => 2 * took,
  });
  yield row("same branch", (tools) => prepare(tools, "main", /^Level with/), [
    "`git fetch`, `git status`",
    () => onHost(clone, "git fetch; git status", /up to date/),
  ]);

  const name = namer("new");
  async function newWorktree(tools) {
    const branch = name();
    const took = await prepare(tools, branch, /^Started/);
    await http.call("repository_undo", { sandbox: `${repository}#${branch}` });
    await http.exec(`${repository}#main`, `git worktree remove "$PWD-2"`);
    return took;
  }
  async function addWorktree() {
    const took = await onHost(
      clone,
      `git fetch; git worktree add --quiet --no-track -b ${name()} ../added origin/main`,
    );
    await onHost(clone, "git worktree remove ../added");
    return took;
  }
  yield row("new worktree", newWorktree, ["`git fetch`, `git worktree add`", addWorktree]);
}

async function* changes({ http, repository, clone, size, input }) {
  const { sandbox } = await http.prepare(repository, "ours");
  await onHost(clone, "git switch --quiet --create theirs");
  const path = pathOf(0);
  const text = namer("change");
  /** Listing the steps waits for undo's snapshot, which a model's thinking would otherwise hide. */
  async function change() {
    const { step } = await http.write(sandbox, path, `${text()}\n`);
    await http.call("repository_undo", { sandbox });
    return Number(step);
  }
  const changeBare = () => onHost(clone, `echo ${text()} >${path}`);
  const commit = (tools) => tools.call("repository_commit", { sandbox, message: text() });
  const commitBare = () => onHost(clone, "git add --all; git commit --message=Change", /1 file changed/);

  await Promise.all([change(), changeBare()]);
  yield {
    tool: "repository_diff",
    size,
    input,
    call: (tools) => timed(() => tools.call("repository_diff", { sandbox }), { body: /^\+change-\d+$/m }),
    bare: ["`git status`, `git diff`", () => onHost(clone, "git status --short; git diff HEAD", /^\+change-\d+$/m)],
  };
  yield {
    tool: "repository_undo",
    size,
    input,
    call: (tools) =>
      change().then((step) => timed(() => tools.call("repository_undo", { sandbox, step }), { files: "1" })),
    bare: ["`git stash`", () => changeBare().then(() => onHost(clone, "git stash --quiet --include-untracked"))],
  };
  yield {
    tool: "repository_commit",
    size,
    input,
    call: (tools) => change().then(() => timed(() => commit(tools), { body: /^\w+ change-.*1 file changed/s })),
    bare: ["`git add`, `git commit`", () => changeBare().then(commitBare)],
  };
  const pushBare = () => onHost(clone, "git push origin theirs", /theirs -> theirs/);
  yield {
    tool: "repository_push",
    size,
    input,
    async call(tools) {
      await change();
      const made = check(await commit(tools), { commit: /^\w{40}$/ });
      await http.call("repository_undo", { sandbox });
      return timed(() => tools.call("repository_push", { sandbox }), { status: "pushed", commit: made.commit });
    },
    bare: ["`git push`", () => changeBare().then(commitBare).then(pushBare)],
    trips: 3,
  };
}
