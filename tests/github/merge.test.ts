import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { GIT_ENV, git, resolve } from "../support/github/git.ts";
import { NO_WAIT, SHOP, setUp } from "./setup.ts";

async function withPull({ run = {}, ...options } = {}) {
  const { hub, sha, call, writes } = await setUp(options);
  const issue = hub.addPull(SHOP, { head: "fix", title: "Fix it" });
  issue.pull.examined = sha;
  if (run) hub.addRun(SHOP, sha, run);
  const merge = (more, limits) => call("merge", { number: 1, commit: sha, ...more }, limits);
  const history = () => git(hub.gitDir(SHOP), ["log", "--first-parent", "--format=%s", "main"]).split("\n");
  return { hub, sha, issue, call, merge, history, writes };
}

describe.each([true, false])("with asyncMerge %s", (asyncMerge) => {
  test("a green pull request is squashed once, however often it is asked", async () => {
    const { hub, sha, merge, history } = await withPull({ asyncMerge });
    const first = await merge({ commit: ` ${sha.slice(0, 7).toUpperCase()}` });
    const expected = { status: "merged", mergeCommit: resolve(hub.gitDir(SHOP), "main") };
    expect([first, await merge()]).toMatchObject([expected, expected]);
    expect(history()).toEqual(["Fix it (#1)", "Start"]);
    expect((await merge({ commit: "a".repeat(40) })).error).toContain("already merged at");
  });

  test("a head that moves at the last moment is not merged", async () => {
    const { hub, merge, history } = await withPull({ asyncMerge });
    hub.intercept(/^PUT/, { before: () => hub.commit(SHOP, "fix", { untested: "1" }) });
    expect((await merge()).error).toContain("has the head");
    expect(history()).toEqual(["Start"]);
  });

  test("a conflict that arises at the last moment comes with the next steps", async () => {
    const { hub, merge } = await withPull({ asyncMerge });
    hub.intercept(/^PUT/, { before: () => hub.commit(SHOP, "main", { "fix.txt": "other\n" }) });
    expect((await merge()).error).toContain('base "main" and mergeBase: true');
  });

  test("an administrator's token does not get past a required review", async () => {
    const { hub, merge } = await withPull({ asyncMerge, requireReview: true });
    expect((await merge()).error).toContain("tell the user");
    hub.addReview(SHOP, 1, { user: "ada", state: "APPROVED" });
    expect((await merge()).status).toBe("merged");
  });

  test("a merge whose answer is lost is settled by the repeated call", async () => {
    const { hub, merge, history } = await withPull({ asyncMerge });
    hub.intercept(asyncMerge ? /^PUT/ : /merge$/, { drop: true, applied: true });
    expect((await merge()).error).toContain("may or may not");
    expect((await merge()).status).toBe("merged");
    expect(history()).toHaveLength(2);
  });

  test("the default method is one that the repository allows", async () => {
    const { merge, history } = await withPull({ asyncMerge, mergeMethods: ["rebase"] });
    expect((await merge({ method: "squash" })).error).toContain("not allowed");
    await merge();
    expect(history()).toEqual(["Change files", "Start"]);
  });
});

test.each([
  ["failed checks", { run: { conclusion: "failure" } }, () => {}, "checks failed"],
  ["running checks", { run: { conclusion: null } }, () => {}, "still running"],
  ["a moved head", {}, ({ hub }) => hub.commit(SHOP, "fix", { more: "1" }), "has the head"],
  ["a draft", {}, ({ issue }) => Object.assign(issue.pull, { draft: true }), "draft false"],
  ["a closed pull request", {}, ({ issue }) => Object.assign(issue, { state: "closed" }), "is closed"],
  ["a stack", {}, ({ issue }) => Object.assign(issue.pull, { stack: { base: { ref: "trunk" } } }), "stacked"],
  ["a base that moved", { requireUpToDate: true }, ({ hub }) => hub.commit(SHOP, "main", { a: "1" }), "mergeBase"],
  [
    "an unseen failure",
    { fineGrained: true },
    ({ hub, sha }) => hub.addCheckRun(SHOP, sha, { conclusion: "failure" }),
    "cannot see",
  ],
])("%s stops the merge, even with allowNoChecks", async (_, options, change, reason) => {
  const state = await withPull(options);
  change(state);
  expect((await state.merge({ allowNoChecks: true })).error).toContain(reason);
  expect(state.writes()).toEqual([]);
});

test("with no checks the merge needs allowNoChecks, and time for checks to appear", async () => {
  const { hub, merge, writes } = await withPull({ run: null });
  expect((await merge()).error).toContain("no checks are reported");
  expect((await merge({ allowNoChecks: true }, NO_WAIT)).status).toBe("pending");
  expect(writes()).toEqual([]);
  hub.advance(32);
  expect((await merge({ allowNoChecks: true })).status).toBe("merged");
});

test("a new pull request waits for its own workflows, though those of the push passed", async () => {
  const { hub, sha, merge } = await withPull({ run: { event: "push" } });
  let looks = 0;
  const start = () => ++looks === 2 && hub.addRun(SHOP, sha, { conclusion: null });
  hub.intercept(/pulls\/1$/, { times: 2, before: start });
  expect((await merge()).error).toContain("still running");
});

test("a draft that was just marked ready waits for the workflows that this starts", async () => {
  const { hub, sha, issue, call, merge, history } = await withPull({ run: { name: "Lint" } });
  issue.pull.draft = true;
  hub.addRun(SHOP, sha, { conclusion: "skipped" });
  hub.advance(600);
  await call("pull_request", { branch: "fix", title: "Fix it", draft: false });
  expect((await merge({}, NO_WAIT)).status).toBe("pending");
  expect(history()).toEqual(["Start"]);
  hub.addRun(SHOP, sha);
  expect((await merge()).status).toBe("merged");
});

test.each([
  ["names another commit too", () => ({ status: 422 }), "pass the whole sha"],
  ["is another commit's", (short) => ({ status: 200, body: [{ sha: short.padEnd(40, "0") }] }), "has the head"],
])("a short sha that %s merges nothing, though the head starts with it", async (_, answer, reason) => {
  const { hub, sha, merge, writes } = await withPull();
  hub.intercept(/commits\?/, answer(sha.slice(0, 7)));
  expect((await merge({ commit: sha.slice(0, 7) })).error).toContain(reason);
  expect(writes()).toEqual([]);
});

test("a merge queue's pull request is enqueued, not merged", async () => {
  const { merge, history } = await withPull({ mergeQueue: true });
  expect([await merge(), await merge()]).toMatchObject([{ status: "enqueued" }, { status: "enqueued" }]);
  expect(history()).toEqual(["Start"]);
});

test("a merge whose result cannot be read is pending, not failed", async () => {
  const { hub, merge } = await withPull();
  hub.intercept(/GET .*merge-async/, { status: 404 });
  expect((await merge()).status).toBe("pending");
  expect((await merge()).status).toBe("merged");
});

test("the steps for a conflict name the pull request's own base", async () => {
  const { hub, call } = await setUp();
  hub.commit(SHOP, "release", { "fix.txt": "other\n" });
  const { pull } = hub.addPull(SHOP, { head: "acme:fix", base: "release" });
  const { error } = await call("merge", { number: 1, commit: pull.sha });
  expect(error).toMatch(/repository_prepare acme\/shop with branch "fix", base "release" and mergeBase: true/i);
});

test("the steps for a conflict in a fork work, whatever the base is called", async () => {
  const [source, base] = ["ada/shop", "it's$(id>ran)"];
  const { hub, call } = await setUp({ private: false });
  hub.addRepository(source, { forkOf: SHOP });
  hub.commit(SHOP, base, { "fix.txt": "other\n" });
  const { pull } = hub.addPull(SHOP, { head: "ada:fix", base });
  const { error } = await call("merge", { number: 1, commit: pull.sha });
  expect(error.toLowerCase()).toContain(`repository_prepare ${source} with branch "fix"`);

  const cwd = mkdtempSync(join(tmpdir(), "conflict-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const shell = (command) => promisify(execFile)("bash", ["-ec", command], { cwd, env: GIT_ENV });
  await shell(`git clone -b fix ${hub.gitDir(source)} .`);
  await expect(shell(/sandbox_exec: (.*)/.exec(error)[1])).rejects.toMatchObject({
    stdout: expect.stringContaining("CONFLICT"),
  });
  expect(readdirSync(cwd)).not.toContain("ran");
  writeFileSync(join(cwd, "fix.txt"), "both\n");
  await shell("git commit -am Merge; git push");
  const commit = resolve(hub.gitDir(source), "fix");
  hub.addRun(SHOP, commit);
  expect((await call("merge", { number: 1, commit, method: "merge" })).status).toBe("merged");
  expect(git(hub.gitDir(SHOP), ["show", `${base}:fix.txt`])).toBe("both");
});
