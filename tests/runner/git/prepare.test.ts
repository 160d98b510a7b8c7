import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

test("a first prepare checks out the default branch and describes the project", async () => {
  const files = { "package.json": "{}", "AGENTS.md": "Run the tests.\n", "CLAUDE.md": "Other.\n" };
  const repository = newRepository(files, { defaultBranch: "trunk" });
  const chat = await repository.prepare();
  expect(chat.body).toBe(
    "Level with origin/trunk.\nTop of the tree: AGENTS.md CLAUDE.md package.json\n\nAGENTS.md:\nRun the tests.\n",
  );
  expect([chat.branch, await chat.status(), await chat.sh("git remote get-url origin")]).toEqual([
    "trunk",
    "",
    repository.url,
  ]);
});

test("a long guide is clipped, saying how to read the rest", async () => {
  const { body } = await newRepository({ "CLAUDE.md": "é line\n".repeat(9000) }).prepare();
  expect(body).toMatch(/é line\n\[The rest is left out. Read CLAUDE.md/);
  expect(body.length).toBeLessThan(13_000);
});

test("a new branch starts from the fetched default branch, with no upstream, and no branch means the default", async () => {
  const repository = newRepository();
  await repository.prepare();
  const moved = repository.publish("main", { "c.txt": "c" });
  const chat = await repository.prepare("fix/1");
  expect(chat.body).toContain("Started fix/1 from origin/main.");
  expect(await chat.sh("git rev-parse HEAD")).toBe(moved);
  await expect(chat.sh("git rev-parse @{upstream}")).rejects.toThrow(/no upstream/);
  expect((await repository.prepare()).branch).toBe("main");
});

test("odd names are only names", async () => {
  const repository = newRepository();
  for (const name of ["$(id)", "a'b\"c", "é/@x;`y`", "x]&", "(detached)", "__proto__"]) {
    const chat = await repository.prepare(name, { base: "main" });
    await chat.write({ "a.txt": name });
    expect(await chat.sh("git symbolic-ref HEAD")).toBe(`refs/heads/${name}`);
    await chat.commit();
    expect((await chat.push()).status).toBe("pushed");
  }
});

test("a name that collides with another branch's folder is refused, changing nothing", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await expect(repository.prepare("fix/1")).rejects.toThrow(/could not be created. Choose another name/);
  expect(await chat.sh("git worktree list | wc -l")).toBe("1");
});

test("base may be a branch, origin/branch, a tag or a commit", async () => {
  const repository = newRepository();
  const commit = repository.publish("dev", { "dev.txt": "dev" });
  repository.remote("git tag -am v1 v1 dev");
  for (const [index, base] of ["dev", "origin/dev", "v1", commit.slice(0, 9), " refs/heads/dev "].entries()) {
    expect(await (await repository.prepare(`b${index}`, { base })).sh("git rev-parse HEAD")).toBe(commit);
  }
  repository.publish("dev", { "dev.txt": "more" });
  expect((await repository.prepare("b0")).body).toMatch(
    /0 ahead of the base origin\/dev, 1 behind.*\n.*mergeBase: true/,
  );
  await expect(repository.prepare("c", { base: "nowhere" })).rejects.toThrow(
    /base nowhere is not a branch, tag or commit/,
  );
});

test("a tag that the remote has moved is followed, and one made here stays", async () => {
  const repository = newRepository();
  repository.remote("git tag nightly main");
  await (await repository.prepare()).sh("git tag mine");
  const moved = repository.publish("dev", { "dev.txt": "dev" });
  repository.remote("git tag -f nightly dev; git branch -D dev");
  const chat = await repository.prepare("fix", { base: "nightly" });
  expect(await chat.sh("git rev-parse HEAD; git tag")).toBe(`${moved}\nmine\nnightly`);
});

test("a base with unpushed commits means the remote branch, and says so, unless it is only here", async () => {
  const repository = newRepository();
  const main = await repository.prepare();
  await main.write({ "a.txt": "local" });
  const { commit } = await main.commit();
  await repository.prepare("one", { base: commit });
  expect(await (await repository.prepare("stacked", { base: "one" })).read("a.txt")).toBe("local");
  const two = await repository.prepare("two", { base: "main" });
  expect([two.body, await two.read("a.txt")]).toEqual([
    expect.stringContaining("lacks some commits of the local main"),
    "a\n",
  ]);
});

test("a remote branch is tracked, and fast-forwarded around uncommitted work, which is a step", async () => {
  const repository = newRepository();
  repository.publish("topic", { "t.txt": "1" });
  const chat = await repository.prepare("topic");
  expect(await chat.sh("git rev-parse --abbrev-ref @{upstream}")).toBe("origin/topic");
  await chat.write({ "a.txt": "mine", "new.txt": "new" });
  repository.publish("topic", { "t.txt": "2" });
  const { body, step } = await repository.prepare("topic");
  expect([body, await chat.read("t.txt"), await chat.status()]).toEqual([
    expect.stringContaining("Fast-forwarded"),
    "2",
    " M a.txt\n?? new.txt",
  ]);
  await chat.undo(step);
  expect(await chat.read("t.txt")).toBe("1");
});

test.each(["a.txt", "new.txt", ".env"])("a fast-forward that would overwrite %s is only reported", async (path) => {
  const repository = newRepository();
  const chat = await repository.prepare();
  await chat.write({ [path]: "mine" });
  repository.publish("main", { [path]: "theirs" });
  expect((await repository.prepare()).body).toMatch(/0 ahead of origin\/main, 1 behind.\nIt was not fast-forwarded/);
  expect(await chat.read(path)).toBe("mine");
});

test("a running job holds off a fast-forward, and refuses a discard until stopJobs, which spares other branches", async () => {
  const repository = newRepository();
  const [main, other] = [await repository.prepare(), await repository.prepare("other")];
  const start = (chat, more) => chat.exec("sleep 900", { waitSeconds: 0, ...more });
  const jobs = [await start(main), await start(main, { service: true }), await start(other)];
  repository.publish("main", { "a.txt": "new" });
  expect((await repository.prepare()).body).toMatch(
    new RegExp(`not fast-forwarded.*Running here: .*${jobs[0].jobId}`, "s"),
  );
  await expect(repository.prepare("main", { discardChanges: true })).rejects.toThrow(
    new RegExp(`${jobs[0].jobId}.*stopJobs`),
  );
  expect(await main.read("a.txt")).toBe("a\n");

  await repository.prepare("main", { discardChanges: true, stopJobs: true });
  const states = await Promise.all(jobs.map(({ jobId }) => main.call("sandbox_job_output", { jobId, waitSeconds: 0 })));
  expect([await main.read("a.txt"), ...states.map(({ status }) => status)]).toEqual([
    "new",
    "stopped",
    "running",
    "running",
  ]);
});

test("a branch that was squashed into the base, and then deleted, is said to be so", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await repository.finish(chat);
  expect((await repository.prepare("fix")).body).toContain("looks merged");
  repository.remote("git branch -D fix");
  expect((await repository.prepare("fix")).body).toContain("origin/fix was deleted");
  expect(await chat.sh("git log -1 --format=%s")).toBe("Work");
});

test("an empty remote can be worked on and pushed to", async () => {
  const repository = newRepository(null, { defaultBranch: "trunk" });
  const trunk = await repository.prepare();
  expect(trunk.body).toContain("The remote is empty, and trunk has no");
  await trunk.write({ "a.txt": "first" });
  expect(await (await repository.prepare("other")).sh("ls")).toBe("");
  const { commit } = await trunk.commit("First");
  await trunk.push();
  expect(repository.remote("git rev-parse trunk")).toBe(commit);
  expect((await repository.prepare("next")).body).toContain("Started next from origin/trunk");
});

test("a remote that gains its first commit is taken in around new files", async () => {
  const repository = newRepository(null);
  const chat = await repository.prepare();
  await chat.write({ "mine.txt": "mine" });
  repository.publish("main", { "a.txt": "a" });
  await repository.prepare();
  expect([await chat.read("a.txt"), await chat.status()]).toEqual(["a", "?? mine.txt"]);
});

test("another default branch is followed", async () => {
  const repository = newRepository();
  await repository.prepare();
  repository.remote("git branch -m main trunk; git branch dev trunk");
  expect((await repository.prepare("one")).body).toContain("from origin/trunk");
  repository.remote("git symbolic-ref HEAD refs/heads/dev");
  expect((await repository.prepare("two", {}, await repository.world.start())).body).toContain("from origin/dev");
});

test("a fetch that fails after an earlier one worked is a plain warning", async () => {
  const repository = newRepository();
  await repository.prepare();
  repository.remote("mv objects away");
  expect((await repository.prepare("x")).body).toMatch(/^The fetch failed.*Started x from origin\/main/s);
  repository.remote("mv away objects");
  expect((await repository.prepare("x")).body).not.toContain("failed");
});

test("a remote's 30,000 pull request refs are not sent", async () => {
  const repository = newRepository();
  repository.remote(`id=$(git rev-parse main); seq 30000 | sed "s|.*|$id refs/pull/&/head|" >packed-refs`);
  const { requests } = repository.world.github;
  const before = requests.length;
  await repository.prepare();
  await repository.prepare("fix");
  const sizes = requests.slice(before).map(({ bytes = 0 }) => bytes);
  expect(Math.min(...sizes)).toBeGreaterThan(0);
  expect(sizes.reduce((sum, bytes) => sum + bytes)).toBeLessThan(20_000);
});

test.each([
  ["merge", "git merge origin/main"],
  ["rebase", "git rebase origin/main"],
  ["cherry-pick", "git cherry-pick origin/main"],
  ["conflict", "git merge --squash origin/main"],
])(
  "an unfinished %s is reported on its branch, holds up no other, and can be discarded",
  async (operation, command) => {
    const repository = newRepository();
    const chat = await repository.prepare("fix");
    await chat.write({ "a.txt": "mine\n" });
    await chat.commit();
    repository.publish("main", { "a.txt": "theirs\n" });
    await chat.sh(`git fetch -q; ${command} || true`);
    expect(await (await repository.prepare("main")).read("a.txt")).toBe("theirs\n");
    expect((await repository.prepare("fix")).body).toMatch(
      new RegExp(`A git ${operation} is unfinished.*<<<<<<<`, "s"),
    );
    await repository.prepare("fix", { discardChanges: true });
    expect(await chat.sh("cat a.txt; git status")).toBe("theirs\nOn branch fix\nnothing to commit, working tree clean");
  },
);

test("stale lock files are cleared, but one that a git in another worktree holds is left alone", async () => {
  const repository = newRepository();
  const [a, b] = [await repository.prepare("a"), await repository.prepare("b")];
  const holder = await a.exec("git update-ref --stdin", {
    interactive: true,
    stdin: "start\nupdate refs/heads/held HEAD\nprepare\n",
    waitSeconds: 0,
  });
  await b.sh(`until [ -e ${a.worktree}/.git/refs/heads/held.lock ]; do sleep 0.05; done
    touch -d '1 hour ago' $(git rev-parse --git-path index.lock --git-path HEAD.lock --git-path refs/heads/b.lock)`);
  await b.write({ "a.txt": "edit" });
  await b.commit();
  await repository.prepare("c");
  const ended = await a.call("sandbox_job_control", { jobId: holder.jobId, input: "commit\n", closeInput: true });
  expect([ended.body, await b.sh("git branch --list held")]).toEqual([expect.stringContaining("commit: ok"), "  held"]);
});

test("a branch that starts at an unpushed commit is for the default branch", async () => {
  const repository = newRepository();
  const main = await repository.prepare();
  await main.write({ "a.txt": "mine" });
  const fix = await repository.prepare("fix", { base: (await main.commit()).commit });
  expect([(await fix.push()).body, await fix.diff({ against: "base" })]).toEqual([
    "",
    expect.stringContaining("+mine"),
  ]);
  repository.publish("main", { "b.txt": "theirs" });
  expect((await repository.prepare("fix", { mergeBase: true })).body).toContain("Merged origin/main");
});

test("a branch that is stacked on a local one is for the default branch once that is merged", async () => {
  const repository = newRepository();
  const lower = await repository.prepare("lower");
  const upper = await repository.prepare("upper", { base: "lower" });
  await repository.finish(lower);
  repository.remote("git branch -D lower");
  expect((await repository.prepare("upper", { mergeBase: true })).body).toContain("Merged origin/main");
  expect(await upper.read("lower.txt")).toBe("done\n");
});

test("a branch that was started on an empty remote takes in the remote's first commit", async () => {
  const repository = newRepository(null);
  const chat = await repository.prepare("fix");
  const first = repository.publish("main", { "a.txt": "a" });
  await repository.prepare("fix");
  expect(await chat.sh("git rev-parse HEAD")).toBe(first);
});

test("after a rename by hand, prepare names the branch's new name", async () => {
  const repository = newRepository();
  await (await repository.prepare("a")).sh("git branch -m better");
  expect((await repository.prepare("a")).body).toMatch(
    /^There is no branch a any more.\nHEAD is on better. Call repository_prepare/,
  );
});
