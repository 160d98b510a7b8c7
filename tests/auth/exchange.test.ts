import { afterEach, expect, test, vi } from "vitest";
import { TOKEN, testApp } from "../http/harness.ts";
import { consent, exchange, newClient, refresh, signIn, statusWith } from "./flow.ts";

const app = testApp();
const INVALID_GRANT = { status: 400, error: "invalid_grant" };
const wait = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000);

afterEach(() => vi.useRealTimers());

test("each step works on a replica that has seen none of the others", async () => {
  const redeem = await consent(testApp());
  const tokens = await exchange(testApp(), redeem);
  expect(tokens).toMatchObject({ status: 200, token_type: "Bearer", expires_in: expect.closeTo(30 * 86_400, -3) });
  expect(await statusWith(testApp(), tokens.access_token)).toBe(200);
  const next = await refresh(testApp(), { ...redeem, ...tokens });
  expect(await statusWith(testApp(), next.access_token)).toBe(200);
});

test("changing the owner's token revokes everything", async () => {
  const session = await signIn(app);
  const changed = testApp({ authToken: `new-${TOKEN}` });
  expect(await statusWith(changed, session.access_token)).toBe(401);
  expect(await refresh(changed, session)).toMatchObject({ error: "invalid_client" });
  expect(await refresh(changed, { ...session, client_id: await newClient(changed) })).toMatchObject(INVALID_GRANT);
});

test("a code works once, even when it is sent twice at once", async () => {
  const redeem = await consent(app);
  const results = await Promise.all([exchange(app, redeem), exchange(app, redeem)]);
  expect(results.map(({ status }) => status).sort()).toEqual([200, 400]);
});

test("a code expires after a minute", async () => {
  const redeem = await consent(app);
  wait(61);
  expect(await exchange(app, redeem)).toMatchObject(INVALID_GRANT);
});

test.each([
  [{ code_verifier: "w".repeat(43) }, "invalid_grant"],
  [{ code_verifier: undefined }, "invalid_grant"],
  [{ code: undefined }, "invalid_grant"],
  [{ redirect_uri: "http://127.0.0.1:1/callback" }, "invalid_grant"],
  [{ client_id: undefined }, "invalid_client"],
  [{ resource: "https://other.example/mcp" }, "invalid_target"],
  [{ grant_type: "client_credentials" }, "unsupported_grant_type"],
  [{ grant_type: undefined }, "invalid_request"],
])("mismatch %# is refused, and leaves the code usable", async (change, error) => {
  const redeem = await consent(app);
  expect(await exchange(app, { ...redeem, ...change })).toMatchObject({ status: 400, error });
  expect((await exchange(app, redeem)).status).toBe(200);
});

test("a code or a refresh token is no use to another client", async () => {
  const client_id = await newClient(app);
  expect(await exchange(app, { ...(await consent(app)), client_id })).toMatchObject(INVALID_GRANT);
  expect(await refresh(app, { ...(await signIn(app)), client_id })).toMatchObject(INVALID_GRANT);
});

test("no kind of token passes for another", async () => {
  const session = await signIn(app);
  for (const kind of ["client_id", "code", "refresh_token"]) expect(await statusWith(app, session[kind])).toBe(401);
  for (const kind of ["client_id", "code", "access_token"]) {
    expect(await refresh(app, { ...session, refresh_token: session[kind] })).toMatchObject(INVALID_GRANT);
  }
});

test("tokens are bound to the resource that they were issued for", async () => {
  const { client_id, access_token, refresh_token } = await signIn(app);
  expect(await statusWith(app, access_token)).toBe(200);
  expect(await statusWith(app, access_token, "http://127.0.0.1/mcp")).toBe(401);
  const form = { grant_type: "refresh_token", client_id, refresh_token };
  expect(await exchange(app, form, "http://127.0.0.1")).toMatchObject(INVALID_GRANT);
});

test("a client that never refreshes stays signed in until its grant ends", async () => {
  const { access_token } = await signIn(app);
  wait(30 * 86_400 - 100);
  expect(await statusWith(app, access_token)).toBe(200);
  wait(101);
  expect(await statusWith(app, access_token)).toBe(401);
});

test("a refresh token is replaced, and works again for two minutes only", async () => {
  const session = await signIn(app);
  const first = await refresh(app, session);
  wait(100);
  const second = await refresh(app, session);
  expect([first.status, second.status]).toEqual([200, 200]);
  expect(new Set([session, first, second].map((tokens) => tokens.refresh_token)).size).toBe(3);
  wait(21);
  expect(await refresh(app, session)).toMatchObject(INVALID_GRANT);
  expect((await refresh(app, { ...session, ...first })).status).toBe(200);
});

test("a grant ends 30 days after consent however it is refreshed, and the client id lives on", async () => {
  const session = await signIn(app);
  wait(30 * 86_400 - 600);
  const last = await refresh(app, session);
  expect(await statusWith(app, last.access_token)).toBe(200);
  wait(601);
  expect(await statusWith(app, last.access_token)).toBe(401);
  expect(await refresh(app, { ...session, ...last })).toMatchObject(INVALID_GRANT);
});

test("the log tells of a sign-in and of a reused code, and holds no secret", async () => {
  const app = testApp();
  const redeem = await consent(app);
  await exchange(app, redeem);
  await exchange(app, redeem);
  expect(app.logs.map(({ level }) => level)).toEqual(["info", "warn", "warn"]);
  expect(JSON.stringify(app.logs)).not.toMatch(new RegExp(`eyJ|${TOKEN}|${redeem.code_verifier}`));
});
