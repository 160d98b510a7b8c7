import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { onEachBackend } from "./support/compare.ts";
import { addTree, cloneUrlOf, cycle, namer, pathOf, TREE_SIZES } from "./support/inputs.ts";
import { check, onHost, timed } from "./support/measure.ts";
import { count } from "./support/table.ts";

/** The repositories are private, so our git goes through the relay. Bare git has a clone of its own, and goes direct. */
export default () =>
  onEachBackend("Git", async function* ({ http, github, home }) {
    for (const size of TREE_SIZES) {
      const repository = addTree(github, size);
      github.commit(repository, "other", Object.fromEntries([1, 2, 3, 4, 5].map((at) => [pathOf(at), "other\n"])));
      const clone = mkdtempSync(join(home, "clone-"));
      await onHost(clone, `git clone --quiet ${cloneUrlOf(github, repository)} .`);
      const place = { http, repository, clone, size, input: `${count(size)} files` };
      yield* prepares(place);
      yield* changes(place);
    }
  });

function* prepares({ repository, clone, size, input }) {
  const kinds = [
    ["same branch", () => cycle("main"), ""],
    ["existing branch", () => cycle("other", "main"), ""],
    ["new branch", () => namer("new"), "--no-track origin/main --create"],
  ];
  for (const [series, branches, options] of kinds) {
    const [ours, theirs] = [branches(), branches()];
    yield {
      tool: "repository_prepare",
      series,
      size,
      input: `${series}, ${input}`,
      call(tools) {
        const branch = ours();
        return timed(() => tools.prepare(repository, branch), { branch, body: /^(Level with|Started)/ });
      },
      bare: [
        "`git fetch`, `git switch`",
        () => onHost(clone, `git fetch; git switch ${options} ${theirs()}`, /Already on|Switched to/),
      ],
      trips: 3,
      allowed: (bare) => 2 * bare,
    };
  }
}

async function* changes({ http, repository, clone, size, input }) {
  const { sandbox } = await http.prepare(repository, "ours");
  await onHost(clone, "git switch --quiet --create theirs");
  const path = pathOf(0);
  const text = namer("change");
  const change = () => http.write(sandbox, path, `${text()}\n`);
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
      return timed(() => tools.call("repository_push", { sandbox }), { status: "pushed", commit: made.commit });
    },
    bare: ["`git push`", () => changeBare().then(commitBare).then(pushBare)],
    trips: 3,
  };
}
