import { afterEach, expect, test, vi } from "vitest";
import { createSlowCheck } from "../../src/auth/throttle.ts";
import { TOKEN, testApp } from "../http/harness.ts";
import { CALLBACK, consentPath, newClient, sentBack, submitConsent } from "./flow.ts";

const app = testApp();
const client = await newClient(app);

afterEach(() => vi.useRealTimers());

test("a pasted token sends the code, the state and the issuer back with a 303", async () => {
  const state = "a b&c=d\r\n✓";
  const response = await submitConsent(app, consentPath(client, { state }), { token: ` ${TOKEN}\r\n` });
  expect(response.status).toBe(303);
  expect(response.headers.get("location").split("?")[0]).toBe(CALLBACK);
  expect(sentBack(response)).toEqual({ code: expect.any(String), state, iss: "http://localhost" });
});

test("a wrong token shows the page again, and is neither echoed nor logged", async () => {
  const response = await submitConsent(app, consentPath(client), { token: "my-other-password" });
  const page = await response.text();
  expect([response.status, response.headers.get("location")]).toEqual([403, null]);
  expect(page).toContain('role="alert"');
  expect(app.logs.at(-1)).toMatchObject({ level: "warn", client: "Test client" });
  expect(page + JSON.stringify(app.logs)).not.toContain("my-other-password");
});

test("a token in the URL does not consent", async () => {
  const response = await app.request(consentPath(client, { token: TOKEN, decision: "allow" }));
  expect([response.status, response.headers.get("location")]).toEqual([200, null]);
});

test.each([
  { redirect_uri: "http://127.0.0.1:9999/callback" },
  { redirect_uri: undefined },
  { resource: "HTTP://LOCALHOST/mcp/" },
  { resource: "http://localhost" },
  { resource: "", scope: "anything" },
])("asks for consent given %j", async (query) => {
  expect((await app.request(consentPath(client, query))).status).toBe(200);
});

test.each([
  { client_id: undefined },
  { client_id: `${client}x` },
  { redirect_uri: "http://127.0.0.1:4567/other" },
  { redirect_uri: `${CALLBACK}?more` },
  { redirect_uri: "https://claude.ai/api/mcp/auth_callback" },
  { redirect_uri: "nowhere" },
])("sends nothing to an unknown client or address (%#)", async (query) => {
  const path = consentPath(client, query);
  for (const response of [await app.request(path), await submitConsent(app, path)]) {
    expect([response.status, response.headers.get("location")]).toEqual([400, null]);
  }
});

test("an address that the owner no longer allows gets no code", async () => {
  const redirect_uri = "https://chat.example.com/back";
  const before = testApp({ redirectUris: [redirect_uri] });
  const path = consentPath(await newClient(before, { redirect_uris: [redirect_uri] }), { redirect_uri });
  expect((await submitConsent(before, path)).status).toBe(303);
  expect((await submitConsent(app, path)).status).toBe(400);
});

test.each([
  [{ response_type: "token" }, "unsupported_response_type"],
  [{ code_challenge: undefined }, "invalid_request"],
  [{ code_challenge_method: "plain" }, "invalid_request"],
  [{ code_challenge_method: undefined }, "invalid_request"],
  [{ resource: "https://other.example/mcp" }, "invalid_target"],
])("answers %j with %s, the state and the issuer", async (query, error) => {
  const response = await submitConsent(app, consentPath(client, query));
  const error_description = expect.any(String);
  expect(sentBack(response)).toEqual({ error, error_description, state: "s1", iss: "http://localhost" });
});

test("wrong guesses slow right and wrong answers alike, up to three seconds, until they stop", async () => {
  vi.useFakeTimers();
  const check = createSlowCheck(TOKEN);
  async function attempt(guess) {
    const start = Date.now();
    const verdict = check("owner", guess);
    await vi.runAllTimersAsync();
    return [await verdict, Date.now() - start];
  }

  for (const wait of [0, 250, 500, 1000, 2000, 3000]) expect(await attempt("wrong")).toEqual(["wrong", wait]);
  for (let guess = 0; guess < 1000; guess++) check(`stranger ${guess}`, "wrong");
  expect(await attempt(TOKEN)).toEqual(["right", 3000]);
  vi.advanceTimersByTime(600_000);
  expect(await attempt(TOKEN)).toEqual(["right", 0]);
});

test("a client gets one guess at a time, and holds up no other client", async () => {
  vi.useFakeTimers();
  const check = createSlowCheck(TOKEN);
  const verdicts = [check("stranger", "wrong"), check("stranger", TOKEN), check("owner", TOKEN)];
  await vi.runAllTimersAsync();
  expect(await Promise.all(verdicts)).toEqual(["wrong", "busy", "right"]);
});

test("a guess that was not checked gets the page again, and no code", async () => {
  const fresh = testApp();
  const guess = () => submitConsent(fresh, consentPath(client), { token: "wrong" });
  await guess();
  await guess();
  const responses = await Promise.all([guess(), guess()]);
  expect(responses.map(({ status }) => status)).toEqual([403, 403]);
  expect((await Promise.all(responses.map((response) => response.text()))).join()).toContain("still being checked");
});
