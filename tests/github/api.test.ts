import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { expect, test } from "vitest";
import { githubTools } from "../../src/tools/github.ts";
import { SHOP, setUp } from "./setup.ts";

test("the five listings fit their share of tools/list", () => {
  const listings = githubTools.map(({ name, description, input }) => {
    const { $schema: _, ...inputSchema } = toJsonSchema(v.strictObject(input), { errorMode: "ignore" });
    return {
      name,
      description,
      inputSchema,
      annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: true },
    };
  });
  expect(JSON.stringify(listings).length).toBeLessThanOrEqual(3300);
});

test("a repository that is not allowed, or not on GitHub, is refused without a request", async () => {
  const { hub, call } = await setUp({ allowed: ["acme/*", "gitlab.example/acme/*"] });
  expect((await call("issue", { repository: "other/shop" })).error).toContain("ALLOWED_REPOSITORIES");
  expect((await call("issue", { repository: "https://gitlab.example/acme/shop" })).error).toContain("is not on");
  expect(hub.requests).toEqual([]);
  expect(await call("issue", { repository: `${hub.serverUrl}/ACME/Shop.git` })).toMatchObject({ page: 1 });
});

test("a renamed repository is named, and neither read nor written under its old name", async () => {
  const { hub, call, writes } = await setUp({ allowed: [SHOP] });
  const issue = hub.addIssue(SHOP);
  hub.intercept(/^POST/, { before: () => hub.rename(SHOP, "other/store") });
  expect((await call("comment", { number: 1, body: "Hi" })).error).toContain("with repository other/store");
  expect((await call("issue", { number: 1 })).error).toContain("repository other/store and number 1");
  expect((await call("issue", { repository: "other/store" })).error).toContain("ALLOWED_REPOSITORIES");
  expect(issue.comments).toEqual([]);
  expect(writes().map(({ status }) => status)).toEqual([307]);
  expect(hub.requests.filter(({ path }) => /repositories\/\d+\//.test(path))).toEqual([]);
});

test("a transferred issue is named, and a redirect to another origin is not followed", async () => {
  const { hub, call } = await setUp();
  hub.intercept(/issues/, { status: 301, headers: { location: `${hub.apiUrl}/repos/acme/new/issues/7` } });
  expect((await call("issue", { number: 1 })).error).toContain("repository acme/new and number 7");
  hub.intercept(/issues/, { status: 307, headers: { location: `${hub.storageUrl}/api/v3/repositories/1?sig=1` } });
  expect((await call("issue", { number: 1 })).error).toContain("GITHUB_API_URL");
  expect(hub.requests).toHaveLength(2);
});

test("a short rate limit is waited out, for a write too", async () => {
  const { hub, call } = await setUp();
  const issue = hub.addIssue(SHOP);
  hub.intercept(/^POST/, { status: 429, headers: { "retry-after": "1" } });
  expect((await call("comment", { number: 1, body: "Hi" })).url).toBe(issue.comments[0].html_url);
  expect(issue.comments).toHaveLength(1);
});

test.each([
  [
    { headers: { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${Math.floor(Date.now() / 1000) + 1810}` } },
    "30 min",
  ],
  [{ headers: { "retry-after": "600" } }, "10 min"],
  [{ body: { message: "You have exceeded a secondary rate limit." } }, "60 s"],
])("a long rate limit (%j) says when to return, and nothing is asked until then", async (fault, wait) => {
  const { hub, call } = await setUp();
  hub.intercept(/issues/, { status: 403, ...fault });
  expect((await call("issue", {})).error).toContain(`Repeat the call in ${wait}`);
  expect((await call("checks", { ref: "fix" })).error).toContain("rate limit");
  expect(hub.requests).toHaveLength(1);
});

test("a read is retried through an outage, but not for ever", async () => {
  const { hub, call } = await setUp();
  hub.intercept(/issues/, { drop: true });
  expect((await call("issue", {})).body).toBe("Nothing is open.");
  hub.intercept(/issues/, { status: 502, times: 9 });
  expect((await call("issue", {})).error).toContain("status 502");
  expect(hub.requests).toHaveLength(5);
});

test("a server that hangs gets an error of its own, not the deadline's", async () => {
  const { hub, call } = await setUp();
  hub.intercept(/issues/, { hang: true });
  expect((await call("issue", {}, { ms: 1300 })).error).toContain("no answer in time");
});

test.each([
  [{ status: 403, headers: { "x-accepted-github-permissions": "issues=read" } }, "the permission issues=read"],
  [{ status: 404 }, "has access to the repository"],
  [{ status: 410 }, "deleted"],
  [{ status: 200, body: "<html>" }, "GITHUB_API_URL"],
  [{ status: 400, body: { message: "Bad header ghp_fakeTokenForLoopbackOnly" } }, "Bad header ***"],
])("the answer %j comes with its cause", async (fault, advice) => {
  const { hub, call } = await setUp();
  hub.intercept(/issues/, fault);
  expect((await call("issue", { number: 1 })).error).toContain(advice);
});

test("a wrong token is named as the cause, and one that is no valid header is not shown", async () => {
  expect((await (await setUp({ token: "ghp_wrong" })).call("issue", {})).error).toContain("wrong or has expired");
  expect((await (await setUp({ token: "ghp_bro\nken" })).call("issue", {})).error).toMatch(/^(?!.*ghp_bro)GitHub/s);
});
