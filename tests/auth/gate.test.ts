import { afterEach, expect, test, vi } from "vitest";
import { createGate } from "../../src/auth/gate.ts";
import { isSecret } from "../../src/auth/secret.ts";
import { post, rpc, TOKEN, testApp } from "../http/harness.ts";
import { seeded } from "../support/random.ts";

const METADATA = 'resource_metadata="http://localhost/.well-known/oauth-protected-resource/mcp"';

afterEach(() => vi.useRealTimers());

test.each([`Bearer ${TOKEN}`, `bearer ${TOKEN}`, `BEARER   ${TOKEN} `])("admits %j", async (authorization) => {
  expect((await post(testApp(), rpc("ping"), { authorization })).status).toBe(200);
});

test.each([undefined, TOKEN, `Basic ${TOKEN}`])("points %j at the OAuth metadata", async (authorization) => {
  const response = await post(testApp(), rpc("ping"), { authorization });
  expect(response.status).toBe(401);
  expect(response.headers.get("www-authenticate")).toBe(`Bearer ${METADATA}`);
  expect((await response.json()).error_description).toContain("MCP_AUTH_TOKEN");
});

test.each([TOKEN.slice(0, -1), TOKEN + TOKEN, TOKEN.toUpperCase(), "eyJ", "eyJhbGciOiJub25lIn0.e30."])(
  "calls %j an invalid token",
  async (token) => {
    const response = await post(testApp(), rpc("ping"), { authorization: `Bearer ${token}` });
    expect(response.status).toBe(401);
    expect(response.headers.get("www-authenticate")).toBe(`Bearer error="invalid_token", ${METADATA}`);
  },
);

test("takes no token from the URL", async () => {
  const response = await post(testApp(), rpc("ping"), { authorization: undefined }, `/mcp?access_token=${TOKEN}`);
  expect(response.status).toBe(401);
});

test("needs the OAuth server only for a JWT, once until it expires", async () => {
  const expiry = Date.now() / 1000 + 60;
  const accessExpiry = vi.fn(async () => (Date.now() / 1000 < expiry ? expiry : undefined));
  const gate = createGate(TOKEN, accessExpiry);
  for (const token of [TOKEN, "wrong", "eyJgood", "eyJgood"]) await gate(`Bearer ${token}`, "https://a.test");
  expect(accessExpiry.mock.calls).toEqual([["eyJgood", "https://a.test"]]);

  vi.setSystemTime(Date.now() + 61_000);
  expect((await gate("Bearer eyJgood", "https://a.test")).status).toBe(401);
});

test("the constant-time comparison agrees with ===", () => {
  const random = seeded(1);
  for (let round = 0; round < 5000; round++) {
    const [guess, secret] = [0, 1].map((least) => random.text(least, 4, ["a", "\0", "š"]));
    expect(isSecret(guess, secret), `${guess} ${secret}`).toBe(guess === secret);
  }
});
