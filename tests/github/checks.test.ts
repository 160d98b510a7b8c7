import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { actionsLog } from "../support/github/actions.ts";
import { SHOP, setUp } from "./setup.ts";

const NOW = { ref: "fix", waitSeconds: 0 };
const logOf = (output) => actionsLog({ command: "make", output, exitCode: 2, time: "2027-01-01T00:00:00Z" });

test("CI that really runs goes red with the reason, then green, and the commit merges", async () => {
  const { hub, sha, call } = await setUp({ fixture: "node-shop", ci: "node --test" });
  await call("pull_request", { branch: "fix", title: "Count quantities" });
  const red = await call("checks", { ref: "fix" });
  expect(red).toMatchObject({ status: "failed", commit: sha });
  expect(red.body.match(/^Job .*step "Run node --test"/gm)).toHaveLength(1);
  expect(red.body).toMatch(/^> .*1150 !== 1650/m);
  expect(red.body).not.toMatch(/cleanup|Syncing|shell:|\d{7}Z/);

  const cart = readFileSync("fixtures/node-shop/src/cart.js", "utf8").replace(
    "item.price",
    "item.price * item.quantity",
  );
  const commit = hub.commit(SHOP, "fix", { "src/cart.js": cart });
  expect(await call("checks", { ref: "fix" })).toMatchObject({ status: "passed", commit });
  expect(await call("merge", { number: 1, commit })).toMatchObject({ status: "merged" });
});

test("no checks is not a pass, and an early none is waited through with requests that cost no rate limit", async () => {
  const { hub, sha, call } = await setUp();
  expect(await call("checks", NOW)).toMatchObject({ status: "none", commit: sha });
  let looks = 0;
  hub.intercept(/commits\?/, { times: 3, before: () => ++looks === 3 && hub.addRun(SHOP, sha) });
  expect((await call("checks", { ref: sha.slice(0, 8) })).status).toBe("passed");
  expect(hub.requests.slice(8, 12).map(({ status }) => status)).toEqual([304, 304, 304, 304]);
});

test("a quick bot's pass counts only once the workflows have had time to appear", async () => {
  const { hub, sha, call } = await setUp();
  hub.addCheckRun(SHOP, sha);
  hub.addStatus(SHOP, sha);
  hub.addRun(SHOP, sha, { conclusion: "skipped" });
  expect(await call("checks", NOW)).toMatchObject({ status: "pending", body: expect.stringContaining("may follow") });
  hub.advance(32);
  expect((await call("checks", NOW)).status).toBe("passed");
});

test("a branch that moves during the wait is judged at its new head", async () => {
  const { hub, sha, call } = await setUp();
  hub.addRun(SHOP, sha, { conclusion: null });
  let commit;
  const push = () => {
    commit = hub.commit(SHOP, "fix", { more: "1" });
    hub.addStatus(SHOP, commit, { state: "error", description: "Out of credit" });
  };
  hub.intercept(/status/, { before: push });
  const result = await call("checks", { ref: "fix" });
  expect(result).toMatchObject({ status: "failed", commit, body: expect.stringContaining("> Out of credit") });
});

test.each(["timed_out", "cancelled", "action_required", "stale", "invented"])(
  "%s is not a pass",
  async (conclusion) => {
    const { hub, sha, call } = await setUp();
    hub.addRun(SHOP, sha);
    hub.addCheckRun(SHOP, sha, { conclusion });
    expect((await call("checks", NOW)).status).toBe("failed");
  },
);

test("a failure on a later page counts, and is listed first", async () => {
  const { hub, sha, call } = await setUp();
  for (let n = 0; n < 250; n++) hub.addCheckRun(SHOP, sha, { name: "x".repeat(250) });
  hub.addCheckRun(SHOP, sha, { name: "lint", conclusion: "failure", summary: "2 problems" });
  const result = await call("checks", NOW);
  expect(result).toMatchObject({ status: "failed", checks: "1 failed, 250 passed" });
  expect(result.body).toMatch(/failure: "lint" .*\n> 2 problems/);
});

test("a re-run is pending while the last attempt's failure is still listed", async () => {
  const { hub, sha, call } = await setUp();
  const started = new Date(Date.now() + 5000).toISOString();
  hub.addRun(SHOP, sha, {
    conclusion: null,
    run_attempt: 2,
    run_started_at: started,
    jobs: [{ conclusion: "failure" }],
  });
  expect((await call("checks", NOW)).status).toBe("pending");
});

test.each([
  [{ conclusion: "success" }, "passed"],
  [{ conclusion: "skipped" }, "failed"],
  [{ event: "push" }, "failed"],
  [{ name: "Docs" }, "failed"],
])("a failed run followed by the run %j is %s", async (later, status) => {
  const { hub, sha, call } = await setUp();
  hub.addRun(SHOP, sha, { conclusion: "failure" });
  hub.addRun(SHOP, sha, later);
  expect((await call("checks", NOW)).status).toBe(status);
});

test("a workflow that cannot start fails with no job", async () => {
  const { hub, sha, call } = await setUp();
  hub.addRun(SHOP, sha, { conclusion: "startup_failure", jobs: [] });
  expect(await call("checks", NOW)).toMatchObject({ status: "failed", body: expect.stringContaining("cannot start") });
});

test("a fine-grained token gets the verdict and the log from Actions, and is told what it cannot see", async () => {
  const { hub, sha, call } = await setUp({ fineGrained: true });
  hub.addRun(SHOP, sha, { conclusion: "failure", jobs: [{ log: logOf(`boom ${hub.token}`) }] });
  const { status, body } = await call("checks", NOW);
  expect(status).toBe("failed");
  expect(body).toMatch(/Other apps' checks are not seen.*> boom \*\*\*/s);
  expect(hub.requests.at(-1).path).toMatch(/^\/logs/);
  expect(hub.requests.at(-1).headers.authorization).toBeUndefined();
});

test.each([
  [/actions\/runs/, { status: 403 }],
  [/status/, { status: 403 }],
  [/check-runs/, { status: 403, headers: { "retry-after": "600" } }],
])("when %s cannot be read there is no verdict", async (path, fault) => {
  const { hub, sha, call } = await setUp();
  hub.addRun(SHOP, sha);
  hub.intercept(path, fault);
  expect((await call("checks", NOW)).error).toContain("GITHUB_TOKEN");
});

test("many long failures fit one result, without the jobs that they cancelled", async () => {
  const { hub, sha, call } = await setUp();
  const log = logOf(`Error: ${"x".repeat(3000)}\n`.repeat(200));
  const jobs = Array.from({ length: 40 }, (_, n) => ({ name: `${n}`.repeat(200), log, summary: "s\n".repeat(900) }));
  hub.addRun(SHOP, sha, { conclusion: "failure", jobs: [{ name: "other", conclusion: "cancelled", log }, ...jobs] });
  const { body } = await call("checks", NOW);
  expect(body.match(/exit code 2/g)).toHaveLength(4);
  expect(body).toContain("36 more jobs failed");
  expect(body).not.toMatch(/^x|Job "other"/m);
});

test.each([
  [() => ({ status: 410 })],
  [(hub) => ({ status: 302, headers: { location: `${hub.storageUrl}/logs/1?sig=expired` } })],
  [() => ({ status: 302, headers: { location: "not a url?sig=1" } })],
])("a log that cannot be read leaves the verdict standing (%#)", async (fault) => {
  const { hub, sha, call } = await setUp();
  hub.addRun(SHOP, sha, { conclusion: "failure" });
  hub.intercept(/logs/, fault(hub));
  expect(await call("checks", NOW)).toMatchObject({
    status: "failed",
    body: expect.stringContaining("could not be read"),
  });
});

test("an odd branch name is only a name, and an unpushed one says to push", async () => {
  const { hub, call } = await setUp();
  const commit = hub.commit(SHOP, "a&b#c/status", { odd: "1" });
  expect(await call("checks", { ...NOW, ref: "a&b#c/status" })).toMatchObject({ commit });
  expect((await call("checks", { ref: "local" })).error).toContain("repository_push");
});

test("the wait ends with the deadline, or when the client goes away", async () => {
  const { hub, call } = await setUp();
  expect((await call("checks", { ref: "fix", waitSeconds: 40 }, { ms: 6300 })).status).toBe("none");
  const client = new AbortController();
  hub.intercept(/status/, { before: () => client.abort() });
  expect(await call("checks", { ref: "fix" }, { signal: client.signal })).toHaveProperty("error");
});
