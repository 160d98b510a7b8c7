import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { prepareWorktree } from "../../../src/workspace/git/prepare.ts";
import { makeWorld } from "./world.ts";

test("a first prepare checks out the default branch and describes the project, in one request", async () => {
  const w = makeWorld({ "package.json": "{}", "AGENTS.md": "Run the tests.\n", "CLAUDE.md": "Other.\n" }, "trunk");
  const body = await w.prepare();
  expect(body).toBe("Level with origin/trunk.\nManifests: package.json\n\nAGENTS.md:\nRun the tests.\n");
  expect([w.branch(), w.status(), w.sh("git remote get-url origin")]).toEqual(["trunk", "", w.url]);
  expect(existsSync(join(w.state, "journal"))).toBe(false);
  expect(w.requests).toHaveLength(1);
});

test("a long guide is clipped, saying how to read the rest", async () => {
  const body = await makeWorld({ "CLAUDE.md": "é line\n".repeat(9000) }).prepare();
  expect(body).toMatch(/é line\n\[The rest is left out. Read CLAUDE.md/);
  expect(body.length).toBeLessThan(13_000);
});

test("a new branch starts from the fetched default branch, with no upstream", async () => {
  const w = makeWorld();
  await w.prepare();
  const moved = w.publish("main", { "c.txt": "c" });
  expect(await w.prepare("fix/1")).toContain("Started fix/1 from origin/main.");
  expect(w.sh("git rev-parse HEAD")).toBe(moved);
  expect(() => w.sh("git rev-parse @{upstream}")).toThrow(/no upstream/);
  await w.prepare();
  expect(w.branch()).toBe("fix/1");
});

test.each(["$(id)", "a'b\"c", "é/@x;`y`", "x]&", "origin/main", "(detached)"])("%s is only a name", async (name) => {
  const w = makeWorld();
  await w.prepare(name);
  w.write({ "a.txt": "mine" });
  await w.prepare("main");
  await w.prepare(name);
  expect([w.sh("git symbolic-ref HEAD"), w.read("a.txt")]).toEqual([`refs/heads/${name}`, "mine"]);
  await w.commit("Mine");
  expect((await w.push()).fields.status).toBe("pushed");
});

test("a name that collides with another branch's folder is refused, changing nothing", async () => {
  const w = makeWorld();
  await w.prepare("fix");
  w.write({ "a.txt": "mine" });
  await expect(w.prepare("fix/1")).rejects.toThrow(/could not be created. Choose another name/);
  expect([w.branch(), w.read("a.txt"), w.sh("git for-each-ref refs/shelves")]).toEqual(["fix", "mine", ""]);
});

test("base may be a branch, origin/branch, a tag or a commit", async () => {
  const w = makeWorld();
  const commit = w.publish("dev", { "dev.txt": "dev" });
  w.colleague("git tag -am v1 v1; git push -q origin v1");
  for (const [index, base] of ["dev", "origin/dev", "v1", commit.slice(0, 9), " refs/heads/dev "].entries()) {
    await w.prepare(`b${index}`, { base });
    expect(w.sh("git rev-parse HEAD")).toBe(commit);
  }
  w.publish("dev", { "dev.txt": "more" });
  expect(await w.prepare("b0")).toMatch(/0 ahead of the base origin\/dev, 1 behind.*\n.*`git merge origin\/dev`/);
  await expect(w.prepare("c", { base: "--all" })).rejects.toThrow(/base --all is not a branch, tag or commit/);
});

test("a base with unpushed commits means the remote branch, and says so, while HEAD means here", async () => {
  const w = makeWorld();
  await w.prepare();
  w.write({ "a.txt": "local" });
  await w.commit("Local");
  await w.prepare("one", { base: "HEAD" });
  expect(w.read("a.txt")).toBe("local");
  expect(await w.prepare("two", { base: "main" })).toContain("lacks some commits of the local main");
  expect(w.read("a.txt")).toBe("a\n");
});

test("a remote branch is tracked, and fast-forwarded around uncommitted work", async () => {
  const w = makeWorld();
  w.publish("topic", { "t.txt": "1" });
  await w.prepare("topic");
  expect(w.sh("git rev-parse --abbrev-ref @{upstream}")).toBe("origin/topic");
  w.write({ "a.txt": "mine", "new.txt": "new" });
  w.publish("topic", { "t.txt": "2" });
  expect(await w.prepare("topic")).toContain("Fast-forwarded");
  expect([w.read("t.txt"), w.status()]).toEqual(["2", " M a.txt\n?? new.txt"]);
});

test.each(["a.txt", "new.txt", ".env"])("a fast-forward that would overwrite %s is only reported", async (path) => {
  const w = makeWorld();
  await w.prepare();
  w.write({ [path]: "mine" });
  w.publish("main", { [path]: "theirs" });
  expect(await w.prepare()).toMatch(/0 ahead of origin\/main, 1 behind.\nIt was not fast-forwarded/);
  expect(w.read(path)).toBe("mine");
});

test("after a force-push, local commits are kept and the suggested rebase works", async () => {
  const w = makeWorld();
  w.publish("topic", { "t.txt": "1" });
  await w.prepare("topic");
  w.write({ "mine.txt": "mine" });
  await w.commit("Mine");
  w.colleague("echo 2 >t.txt; git commit -qa --amend -m again; git push -qf origin topic");
  const body = await w.prepare("topic");
  expect(body).toMatch(/2 ahead of origin\/topic, 1 behind.\n.*force-pushed/);
  w.sh(/`(git rebase.*?)`/.exec(body)[1]);
  expect([w.read("t.txt"), w.read("mine.txt")]).toEqual(["2\n", "mine"]);
});

test("a branch that was squashed into the base, and then deleted, is said to be so", async () => {
  const w = makeWorld();
  await w.prepare("fix");
  w.write({ "a.txt": "fixed" });
  const { fields } = await w.commit("Fix");
  await w.push();
  w.publish("main", { "a.txt": "fixed" });
  expect(await w.prepare("fix")).toContain("looks merged");
  w.remote("git branch -D fix");
  expect(await w.prepare("fix")).toContain("origin/fix was deleted");
  expect(w.sh("git rev-parse HEAD")).toBe(fields.commit);
});

test("an empty remote can be worked on, shelved and pushed to", async () => {
  const w = makeWorld(null);
  expect(await w.prepare(undefined, { defaultBranch: "trunk" })).toContain("The remote is empty, and trunk has no");
  w.write({ "a.txt": "first" });
  await w.prepare("other");
  expect(w.has("a.txt")).toBe(false);
  await w.prepare("trunk");
  const { fields } = await w.commit("First");
  await w.push();
  expect(w.remote("git rev-parse trunk")).toBe(fields.commit);
  expect(await w.prepare("next")).toContain("Started next from origin/trunk");
});

test("a remote that gains its first commit is taken in around new files", async () => {
  const w = makeWorld(null);
  await w.prepare();
  w.write({ "mine.txt": "mine" });
  w.publish("main", { "a.txt": "a" });
  await w.prepare();
  expect([w.read("a.txt"), w.status()]).toEqual(["a", "?? mine.txt"]);
});

test("the default branch is followed when it is renamed, or when the server names another", async () => {
  const w = makeWorld();
  await w.prepare();
  w.remote("git branch -m main trunk; git branch dev trunk");
  expect(await w.prepare("one")).toContain("from origin/trunk");
  expect(await w.prepare("two", { defaultBranch: "dev" })).toContain("from origin/dev");
});

test("a first fetch that fails is empty; a later one is a plain warning", async () => {
  const w = makeWorld();
  await expect(w.prepare("x", { url: join(w.root, "none") })).rejects.toMatchObject({ code: "empty" });
  await w.prepare();
  w.sh(`mv ${w.url} ${w.url}.away`);
  expect(await w.prepare("x")).toMatch(/^The fetch failed.*Started x from origin\/main. That is as of the last/s);
  w.sh(`mv ${w.url}.away ${w.url}`);
  expect(await w.prepare("x")).not.toContain("failed");
});

test("a repository that cannot be fetched directly goes through the relay from then on, once a prepare", async () => {
  const w = makeWorld();
  const helper = `!f() { echo $1 >>${w.root}/calls; git remote-ext $1 "%S ${w.url}"; }; f`;
  w.sh(`git config --global alias.remote-relay '${helper}'`);
  const options = { url: join(w.root, "private.git"), canRelay: true };
  await w.prepare(undefined, options);
  expect(w.sh("git config remote.origin.vcs; git config remote.origin.url")).toBe(`relay\n${options.url}`);
  w.sh(`rm ${w.root}/calls`);
  await w.prepare("fix", options);
  expect(w.sh(`cat ${w.root}/calls`)).toBe("origin");
});

test("running jobs block a switch and a fast-forward, but not the same branch", async () => {
  const w = makeWorld();
  await w.prepare();
  w.publish("main", { "a.txt": "new" });
  w.env.RUNNING_JOBS = "j1 (npm test)";
  await expect(w.prepare("fix")).rejects.toThrow(/j1 \(npm test\).*stopJobs/);
  expect(await w.prepare("main")).toContain("not fast-forwarded");
  expect(w.read("a.txt")).toBe("a\n");
});

test.each([
  ["merge", "git merge origin/main"],
  ["rebase", "git rebase origin/main"],
  ["cherry-pick", "git cherry-pick origin/main"],
  ["conflict", "git merge origin/main || rm .git/MERGE_HEAD"],
])("an unfinished %s blocks a switch, and is reported on its own branch", async (operation, command) => {
  const w = makeWorld();
  await w.prepare("fix");
  w.write({ "a.txt": "mine\n" });
  await w.commit("Mine");
  w.publish("main", { "a.txt": "theirs\n" });
  w.sh(`git fetch -q; ${command} || true`);
  await expect(w.prepare("main")).rejects.toThrow(`A git ${operation} is unfinished on fix`);
  expect(await w.prepare()).toContain(`A git ${operation} is unfinished.`);
  expect([w.branch(), w.read("a.txt")]).toEqual(["fix", expect.stringContaining("<<<<<<<")]);
});

test("stale lock files are cleared, but not while a git runs in the worktree", async () => {
  const w = makeWorld();
  await w.prepare();
  w.sh("touch .git/index.lock .git/HEAD.lock .git/refs/heads/fix.lock");
  const git = spawn("git", ["cat-file", "--batch"], { cwd: w.worktree });
  await expect(w.prepare("fix")).rejects.toThrow(/Another git command is running/);
  git.stdin.end();
  await w.prepare("fix");
  expect(w.branch()).toBe("fix");
});

test.each(["", "garbage", "branch: other\n\n", "branch: fix"])("the reply %j is not believed", async (stdout) => {
  const run = async () => ({ exitCode: 0, stdout, stderr: "" });
  await expect(prepareWorktree(run, { url: "u", canRelay: false, branch: "fix" })).rejects.toThrow(/makes no sense/);
});
