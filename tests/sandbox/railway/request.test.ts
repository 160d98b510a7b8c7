import { expect, onTestFinished, test, vi } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { FRESH, failureOf, open, setUp } from "./setup.ts";

test.each([
  [600, "10 min", 600_000],
  [undefined, "60 s", 60_000],
])("a 429 with Retry-After %s says to wait %s, and nothing is spent until then", async (retryAfter, wait, ms) => {
  const { fake, backend } = await setUp();
  const { id } = await backend.create(FRESH);
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  fake.fail("sandboxes", { status: 429, retryAfter });
  await expect(backend.list()).rejects.toThrow(`Try again in ${wait}`);

  fake.requests.splice(0);
  vi.setSystemTime(Date.now() + ms - 5000);
  for (const act of [() => backend.heartbeat(id), () => backend.create(FRESH), () => open(backend, id)]) {
    await expect(act()).rejects.toThrow("Try again in 5 s");
  }
  expect(fake.requests).toEqual([]);
  vi.setSystemTime(Date.now() + 5000);
  expect(await backend.list()).toHaveLength(1);
});

test.each([
  [{ status: 503 }, /HTTP 503\. Try again/],
  [{ status: 200 }, /held no data\. Try again/],
  [{ status: 401 }, /RAILWAY_TOKEN/],
  [{ hang: true }, /did not answer within 1 s\. Try again/],
])("%j is a clear error, and the next request works", async (fault, message) => {
  const { fake, backend } = await setUp({ transport: "listen", timing: { request: 1000 } });
  fake.fail("sandboxes", fault);
  const error = await failureOf(backend.list());
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(message);
  expect(await backend.list()).toEqual([]);
});

test("a checkpoint may take longer than an ordinary request", async () => {
  const { fake, backend } = await setUp({ timing: { request: 1000 } });
  const { id } = await backend.create(FRESH);
  fake.fail("sandboxCheckpointCreate", { delayMs: 1200 });
  await backend.checkpoint(id, "saved");
  expect(fake.checkpoints()).toEqual(["saved"]);
});

test("an endpoint that is down is a clear error", async () => {
  const { fake, backend } = await setUp({ transport: "listen" });
  await fake.close();
  await expect(backend.list()).rejects.toThrow(/connection to Railway failed \(.*ECONNREFUSED/);
});

test("a redirect is not followed, since the token would go with it", async () => {
  const { fake, backend } = await setUp({ transport: "listen" });
  const elsewhere = await setUp({ transport: "listen" });
  fake.fail("sandboxes", { status: 307, location: elsewhere.env.RAILWAY_GRAPHQL_ENDPOINT });
  await expect(backend.list()).rejects.toThrow("HTTP 307");
  expect(elsewhere.fake.requests).toEqual([]);
});

test("an error never holds the token, even when Railway repeats it", async () => {
  const { fake, backend, env } = await setUp();
  fake.fail("sandboxes", { error: `Bad header ${env.RAILWAY_TOKEN}` });
  const error = await failureOf(backend.list());
  expect(error.message).toContain("Bad header [token]");
  expect(JSON.stringify(error, Object.getOwnPropertyNames(error))).not.toContain(env.RAILWAY_TOKEN);
});

test("a token that cannot be a header is refused without being shown", async () => {
  const { backend } = await setUp({ settings: { token: "first\nsecond" } });
  const error = await failureOf(backend.list());
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).not.toContain("second");
});

test.each([
  ["project", ["projectToken"]],
  ["account", ["projectToken", "apiToken"]],
])("a token of the kind %s is found out once, and works", async (tokenKind, probes) => {
  const { fake, railway, backend } = await setUp({ tokenKind });
  const [identity] = await Promise.all([railway.identify(), backend.list(), backend.list()]);
  expect(identity.kind).toBe(tokenKind);
  expect(identity.environmentId).toBe(tokenKind === "project" ? fake.environmentId : undefined);
  expect(fake.requests).toEqual([...probes, "sandboxes", "sandboxes"]);
});

test("a dead token names the setting, is never taken for a gone sandbox, and heals", async () => {
  const { fake, backend } = await setUp({ deadToken: true });
  await expect(backend.list()).rejects.toThrow(/Not Authorized.*RAILWAY_TOKEN/);
  fake.set({ deadToken: false });
  const { id } = await backend.create(FRESH);
  fake.set({ deadToken: true });
  for (const act of [() => backend.heartbeat(id), () => open(backend, id)]) {
    expect(await failureOf(act())).toMatchObject({ code: undefined, message: expect.stringMatching(/RAILWAY_TOKEN/) });
  }
});

test("a project token with another environment says so", async () => {
  const { fake, railway } = await setUp();
  const staging = railway.backend(fake.project.environments[1].id);
  await expect(staging.list()).rejects.toThrow(`project token for environment ${fake.environmentId}`);
});

test("a limit by the second is sat out, but not without end", async () => {
  const { fake, backend } = await setUp();
  fake.fail("sandboxes", { status: 429, retryAfter: 0.05, times: 2 });
  expect(await backend.list()).toEqual([]);
  fake.fail("sandboxes", { status: 429, retryAfter: 0.05, times: 3 });
  await expect(backend.list()).rejects.toThrow("rate limit");
});
