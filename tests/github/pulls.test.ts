import { expect, test } from "vitest";
import { SHOP, setUp } from "./setup.ts";

test("a pull request is opened into the default branch, then updated with the rest kept", async () => {
  const { hub, call } = await setUp({ defaultBranch: "trunk" });
  const opened = await call("pull_request", { branch: " refs/heads/fix ", title: "One", body: "Why" });
  expect(opened).toMatchObject({ status: "created", number: 1, base: "trunk", url: hub.issue(SHOP, 1).html_url });
  expect(await call("pull_request", { branch: "fix", title: "Two" })).toMatchObject({ status: "updated", number: 1 });
  expect(hub.issue(SHOP, 1)).toMatchObject({ title: "Two", body: "Why" });
});

test("a pull request whose answer is lost is found by the repeated call", async () => {
  const { hub, call } = await setUp();
  hub.intercept(/^POST/, { drop: true, applied: true });
  expect((await call("pull_request", { branch: "fix", title: "One" })).error).toContain("Repeat the same call");
  expect(await call("pull_request", { branch: "fix", title: "One" })).toMatchObject({ status: "updated", number: 1 });
});

test("a fork's branch is told from ours of the same name, even when GitHub ignores the filter", async () => {
  const { hub, call } = await setUp();
  hub.addRepository("Ada/shop", { forkOf: SHOP });
  expect(await call("pull_request", { branch: "ADA:fix", title: "Theirs" })).toMatchObject({ number: 1 });
  expect(await call("issue", { number: 1 })).toMatchObject({ fork: "Ada/shop" });
  const all = await fetch(`${hub.apiUrl}/repos/${SHOP}/pulls`, { headers: { authorization: `Bearer ${hub.token}` } });
  hub.intercept(/GET .*pulls\?/, { status: 200, body: await all.json() });
  expect(await call("pull_request", { branch: "fix", title: "Ours" })).toMatchObject({ status: "created", number: 2 });
  expect(hub.issue(SHOP, 1).title).toBe("Theirs");
});

test("of several pull requests from one branch, the base picks", async () => {
  const { hub, call } = await setUp();
  hub.commit(SHOP, "release", { release: "1" });
  for (const base of ["main", "release"]) hub.addPull(SHOP, { head: "fix", base });
  expect((await call("pull_request", { branch: "fix", title: "T" })).error).toContain('#2 into "release"');
  expect(await call("pull_request", { branch: "fix", title: "T", base: "release" })).toMatchObject({ number: 2 });
});

test.each([
  ["unpushed", "head is invalid"],
  ["main", "No commits between"],
])("the branch %s gets GitHub's reason and the next step", async (branch, reason) => {
  const { call } = await setUp();
  expect((await call("pull_request", { branch, title: "T" })).error).toMatch(new RegExp(`${reason}.*repository_push`));
});

test("draft changes only when it is given, and a failure to change it is an error", async () => {
  const { hub, call } = await setUp();
  const drafts = [];
  for (const more of [{ draft: true }, {}, { draft: false }, { draft: true }]) {
    await call("pull_request", { branch: "fix", title: "T", ...more });
    drafts.push(hub.issue(SHOP, 1).pull.draft);
  }
  expect(drafts).toEqual([true, true, false, true]);
  hub.intercept(/graphql/, { status: 200, body: { errors: [{ message: "Not accessible" }] } });
  expect((await call("pull_request", { branch: "fix", title: "T", draft: false })).error).toContain("Not accessible");
});

test("identical calls at once open one pull request, and both name it", async () => {
  const { call } = await setUp();
  const save = () => call("pull_request", { branch: "fix", title: "Fix it" });
  expect(await Promise.all([save(), save()])).toMatchObject([
    { status: "created", number: 1 },
    { status: "updated", number: 1 },
  ]);
});
