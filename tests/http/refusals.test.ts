import { expect, test } from "vitest";
import { consentPath, exchange, newClient, register, submitConsent } from "../auth/flow.ts";
import { BEARER, post, rpc, TOKEN, testApp } from "./harness.ts";

const ping = (headers, url) => (app) => post(app, rpc("ping"), headers, url);
const authorize = (query) => async (app) => app.request(consentPath(await newClient(app), query));

test.each([
  ["a foreign host", ping({}, "http://other.example/mcp"), "The host other.example is not allowed"],
  ["a foreign origin", ping({ origin: "https://other.example" }), "Pages at https://other.example may not"],
  ["no token", ping({ authorization: undefined }, `/mcp?token=${TOKEN}`), "No token was sent"],
  ["a wrong token", ping({ authorization: `Bearer ${TOKEN}x` }), "The token is wrong"],
  ["a URL without /mcp", ping({}, "/"), "The MCP endpoint is POST /mcp"],
  ["a GET", (app) => app.request("/mcp", { headers: BEARER }), "takes only POST"],
  ["a large body", ping({ "content-length": "9000000" }), "over 8 MB"],
  ["bad JSON", (app) => post(app, "{"), "not valid JSON"],
  ["an unknown version", ping({ "mcp-protocol-version": "latest" }), "Unsupported protocol version"],
  ["an unknown method", (app) => post(app, rpc("prompts/list")), 'Unknown method "prompts/list"'],
  ["an unknown tool", (app) => post(app, rpc("tools/call", { name: "nap" })), 'Unknown tool "nap"'],
  ["a bad registration", (app) => register(app, { redirect_uris: [] }), "redirect_uris"],
  ["an unknown client", (app) => app.request(consentPath("nobody")), "does not know the client"],
  ["another return address", authorize({ redirect_uri: "https://other.example" }), "return address"],
  ["no PKCE", authorize({ code_challenge: undefined }), "PKCE is required"],
  [
    "a wrong token on the consent page",
    async (app) => submitConsent(app, consentPath(await newClient(app)), { token: `${TOKEN}x` }),
    "not this server's token",
  ],
  ["a bad grant", (app) => exchange(app, { grant_type: "password" }), "grant_type must be"],
])("%s is logged once, with its reason and no secret", async (_, send, reason) => {
  const app = testApp();
  await send(app);
  expect(app.logs).toMatchObject([
    { message: expect.stringMatching(/refused$/), reason: expect.stringContaining(reason) },
  ]);
  expect(JSON.stringify(app.logs)).not.toContain(TOKEN);
});

test("the line says who asked for what, and a stranger cannot make it long", async () => {
  const app = testApp();
  await post(app, rpc("ping"), { "user-agent": "Claude-User", origin: `https://${"a".repeat(5000)}` });
  expect(app.logs).toMatchObject([
    { level: "warn", status: 403, method: "POST", path: "/mcp", userAgent: "Claude-User" },
  ]);
  expect(JSON.stringify(app.logs).length).toBeLessThan(1000);
});
