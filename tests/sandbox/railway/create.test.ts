import { expect, onTestFinished, test, vi } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { nextPoll, TIMING } from "../../../src/sandbox/railway/timing.ts";
import { count, FRESH, failureOf, setUp } from "./setup.ts";

/** Whether each live sandbox came from a template. */
const templated = (fake) => fake.sandboxes().map(({ input }) => input.template !== undefined);

test("a cold create costs three requests after the token's kind is known, and the next one two", async () => {
  const { fake, railway, backend } = await setUp({ bootMs: 600, timing: { bootPoll: 900 } });
  await railway.identify();
  fake.requests.splice(0);
  expect(await backend.create(FRESH)).toMatchObject({ status: "running", network: "ISOLATED", idleTimeoutMinutes: 30 });
  expect(fake.requests.splice(0)).toEqual(["sandboxTemplateBuild", "sandboxCreate", "sandbox"]);
  await backend.create(FRESH);
  expect(fake.requests).toEqual(["sandboxCreate", "sandbox"]);
});

test("the options reach Railway, and ports become preview URLs", async () => {
  const { fake, backend } = await setUp();
  const options = { networkIsolation: "PRIVATE", region: " US-East4 ", cpu: 2, memoryGB: 4, ports: [80, 3000, 80] };
  const info = await backend.create({ options: { ...options, idleTimeoutMinutes: 7 }, variables: { A: "1" } });
  const [{ input, domains }] = fake.sandboxes();
  expect(input).toMatchObject({ resources: { cpu: 2, memoryGB: 4 }, variables: { A: "1" } });
  expect(domains.map(({ port }) => port)).toEqual([80, 3000]);
  expect(info).toMatchObject({ network: "PRIVATE", region: "us-east4", idleTimeoutMinutes: 7 });
  expect(info.previewUrls).toEqual(domains.map(({ domain }) => `https://${domain}`));
});

test("each region gets a build of its own, since a build boots only where it was made", async () => {
  const { backend } = await setUp();
  const regionOf = async (region) => (await backend.create({ ...FRESH, options: { region } })).region;
  expect([await regionOf("asia"), await regionOf("europe"), await regionOf()]).toEqual(["asia", "europe", "us-west2"]);
});

test.each([
  [{ ports: [80] }, /PRIVATE/],
  [{ region: ["$", "{{shared.SECRET}}"].join("") }, /region must be/],
  [{ cpu: 0 }, /cpu and memoryGB/],
])("%j is refused before any request", async (options, message) => {
  const { fake, backend } = await setUp();
  await expect(backend.create({ ...FRESH, options })).rejects.toThrow(message);
  expect(fake.requests).toEqual([]);
});

test.each([0, 600])(
  "a preferred time-out of %i becomes the plan's most, learned once",
  async (preferredIdleMinutes) => {
    const { fake, backend } = await setUp({ plan: "free" });
    expect((await backend.create({ ...FRESH, preferredIdleMinutes })).idleTimeoutMinutes).toBe(5);
    expect([count(fake, "sandboxCreate"), count(fake, "sandboxTemplateBuild")]).toEqual([2, 1]);
    fake.requests.splice(0);
    expect((await backend.create({ ...FRESH, preferredIdleMinutes })).idleTimeoutMinutes).toBe(5);
    expect(fake.requests).toEqual(["sandboxCreate"]);
  },
);

test("a preferred time-out that is refused with no bound becomes the plan's default, learned once", async () => {
  const { fake, backend } = await setUp();
  fake.fail("sandboxCreate", { error: "Your plan does not allow sandboxes that never idle out" });
  const minutes = async () => (await backend.create({ ...FRESH, preferredIdleMinutes: 0 })).idleTimeoutMinutes;
  expect([await minutes(), await minutes()]).toEqual([30, 30]);
  expect([count(fake, "sandboxCreate"), fake.sandboxes().length]).toEqual([3, 2]);
});

test("a plan that refuses a long time-out may still allow none", async () => {
  const { backend } = await setUp({ plan: "pro" });
  expect((await backend.create({ ...FRESH, preferredIdleMinutes: 600 })).idleTimeoutMinutes).toBe(120);
  expect((await backend.create({ ...FRESH, preferredIdleMinutes: 0 })).idleTimeoutMinutes).toBe(0);
});

test("an explicit time-out that the plan refuses is an error", async () => {
  const { fake, backend } = await setUp({ plan: "free" });
  const creation = { ...FRESH, options: { idleTimeoutMinutes: 0 }, preferredIdleMinutes: 3 };
  await expect(backend.create(creation)).rejects.toThrow(/between 1 and 5 minutes.*leave it out/);
  expect(fake.sandboxes()).toEqual([]);
});

test("a template that Railway has dropped is built again", async () => {
  const { fake, backend } = await setUp();
  await backend.create(FRESH);
  fake.dropTemplates();
  fake.requests.splice(0);
  await backend.create(FRESH);
  expect(fake.requests).toEqual(["sandboxCreate", "sandboxTemplateBuild", "sandboxCreate"]);
  expect(fake.sandboxes()).toHaveLength(2);
});

test("creates share one build, whose polls are spaced out and outlast an outage", async () => {
  const { fake, backend } = await setUp({ buildMs: 1600, timing: { buildPoll: 1000 } });
  fake.fail("sandboxTemplateBuildStatus", { status: 502 });
  await Promise.all([backend.create(FRESH), backend.create(FRESH), backend.create(FRESH)]);
  expect([count(fake, "sandboxTemplateBuild"), count(fake, "sandboxTemplateBuildStatus")]).toEqual([1, 2]);
  expect(fake.sandboxes()).toHaveLength(3);
});

test("a five-minute build is polled a dozen times at most", () => {
  let polls = 0;
  for (let elapsed = 0; elapsed < 300_000; elapsed = nextPoll(elapsed, TIMING.buildPoll)) polls++;
  expect(polls).toBeLessThanOrEqual(12);
});

test("a build that outlasts the SDK's five minutes is not started again, and not waited for without end", async () => {
  const { fake, backend } = await setUp({ buildMs: 3_600_000 });
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const created = backend.create(FRESH);
  const polled = (times) => expect.poll(() => count(fake, "sandboxTemplateBuildStatus"), { timeout: 9000 }).toBe(times);
  await polled(1);
  vi.setSystemTime(Date.now() + 360_000);
  await polled(3);
  expect([count(fake, "sandboxTemplateBuild"), fake.sandboxes()]).toEqual([1, []]);
  vi.setSystemTime(Date.now() + TIMING.build);
  await created;
  expect(templated(fake)).toEqual([false]);
});

test("after a failed build the plain image is used, with no other build until some time has passed", async () => {
  const { fake, backend } = await setUp({ failBuilds: true });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const creation = { ...FRESH, options: { idleTimeoutMinutes: 0 } };
  await backend.create(creation);
  fake.set({ failBuilds: false });
  await backend.create(creation);
  vi.advanceTimersByTime(TIMING.rebuild);
  await backend.create(creation);
  expect([templated(fake), count(fake, "sandboxTemplateBuild")]).toEqual([[false, false, true], 2]);
});

test.each([
  ["a build that is refused", {}, ["sandboxTemplateBuild", { error: "Too many checkpoints" }]],
  ["an outage of builds", {}, ["sandboxTemplateBuild", { status: 502 }]],
  ["a build that is not found, twice", {}, ["sandboxCreate", { error: "Sandbox checkpoint not found", times: 2 }]],
  ["a template that does not boot", { failTemplateBoots: true }],
])("%s leads to one sandbox, from the plain image", async (_, options, fault) => {
  const { fake, backend } = await setUp(options);
  if (fault) fake.fail(...fault);
  await backend.create(FRESH);
  expect(templated(fake)).toEqual([false]);
});

test.each([{ error: "Not Authorized" }, { status: 429 }])("a build that ends in %j makes no sandbox", async (fault) => {
  const { fake, backend } = await setUp();
  fake.fail("sandboxTemplateBuild", fault);
  await expect(backend.create(FRESH)).rejects.toThrow(/RAILWAY_TOKEN|rate limit/);
  expect(fake.requests).not.toContain("sandboxCreate");
});

const PREVIEW = { ...FRESH, options: { networkIsolation: "PRIVATE", ports: [80, 3000] } };

test("preview domains that are listed late are waited for", async () => {
  const { backend } = await setUp({ domainsMs: 300 });
  expect((await backend.create(PREVIEW)).previewUrls).toHaveLength(2);
});

test.each([
  ["never listed", undefined],
  ["not to be looked up", { status: 429, retryAfter: 600 }],
])("preview domains that are %s do not fail the create", async (_, fault) => {
  const { fake, backend } = await setUp({ domainsMs: 3_600_000, timing: { domains: 100 } });
  if (fault) fake.fail("sandbox", fault);
  expect(await backend.create(PREVIEW)).toMatchObject({ status: "running", previewUrls: [] });
});

test.each([{ status: 502 }, { hang: true }, { error: "Problem processing request" }])(
  "a create that ends in %j is never repeated, and says that its outcome is unknown",
  async (fault) => {
    const { fake, backend } = await setUp({ timing: { slowRequest: 1000 } });
    fake.fail("sandboxCreate", { ...fault, after: true });
    const error = await failureOf(backend.create({ ...FRESH, preferredIdleMinutes: 0 }));
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(/unknown whether the sandbox was created.*sandbox_list/);
    expect([count(fake, "sandboxCreate"), fake.sandboxes().length]).toEqual([1, 1]);
  },
);

test("a failure before the create is sent does not call its outcome unknown", async () => {
  const { fake, backend } = await setUp();
  fake.fail("projectToken", { status: 500 });
  const error = await failureOf(backend.create({ ...FRESH, source: { checkpoint: "saved" } }));
  expect(error.message).toMatch(/HTTP 500\. Try again/);
});

test("a sandbox that cannot be seen to run is destroyed, or else named", async () => {
  const { fake, backend } = await setUp({ bootMs: 60_000 });
  fake.fail("sandbox", { status: 503, times: 3 });
  await expect(backend.create(FRESH)).rejects.toThrow(/HTTP 503.*It has been destroyed/);
  expect(fake.sandboxes()).toEqual([]);

  fake.fail("sandbox", { status: 429, retryAfter: 90 });
  const { message } = await failureOf(backend.create(FRESH));
  expect(message).toMatch(new RegExp(`${fake.sandboxes()[0].id}.*in 90 s.*sandbox_destroy`));
});

test("a sandbox that fails to start is an error", async () => {
  const { backend } = await setUp({ bootMs: 20, failBoots: true });
  const error = await failureOf(backend.create(FRESH));
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(/failed to start/);
});

test("a full quota says what to free, and costs no further build", async () => {
  const { fake, backend } = await setUp({ plan: { defaultIdle: 5, maxIdle: 5, sandboxes: 1 } });
  const { id } = await backend.create(FRESH);
  await expect(backend.create(FRESH)).rejects.toThrow(/limit of 1 sandboxes.*Destroy a sandbox/);
  await expect(backend.create(FRESH)).rejects.toThrow(UserError);
  expect(count(fake, "sandboxTemplateBuild")).toBe(1);
  await backend.checkpoint(id, "one");
  await expect(backend.checkpoint(id, "two")).rejects.toThrow(/Delete a checkpoint/);
});
