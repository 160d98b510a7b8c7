import { expect, test } from "vitest";
import { testApp } from "../http/harness.ts";
import { CALLBACK, register } from "./flow.ts";

const app = testApp({ redirectUris: ["https://Chat.Example.com/back"] });

test.each([
  [undefined, "http://localhost:3000", "http://localhost:3000"],
  [undefined, "http://[::1]:3000", "http://[::1]:3000"],
  [undefined, "http://mcp.example.com", "https://mcp.example.com"],
  [undefined, "http://mcp.example.com:443", "https://mcp.example.com"],
  [undefined, "http://mcp.example.com:8443", "https://mcp.example.com:8443"],
  ["https://mcp.example.com", "http://localhost:3000", "https://mcp.example.com"],
])("with PUBLIC_URL %s, a request to %s finds the issuer %s", async (publicUrl, base, issuer) => {
  const app = testApp({ publicUrl, allowedHosts: ["localhost", "[::1]", "mcp.example.com"] });
  const get = async (name) => (await app.request(`${base}/.well-known/${name}`)).json();

  for (const name of ["oauth-protected-resource", "oauth-protected-resource/mcp"]) {
    expect(await get(name)).toMatchObject({ resource: `${issuer}/mcp`, authorization_servers: [issuer] });
  }
  expect(await get("oauth-authorization-server")).toMatchObject({
    issuer,
    registration_endpoint: `${issuer}/oauth/register`,
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["none"],
    authorization_response_iss_parameter_supported: true,
  });
});

test.each([
  "https://chatgpt.com/connector_platform_oauth_redirect",
  "https://chatgpt.com/connector/oauth/a1-B_2",
  "https://claude.ai/api/mcp/auth_callback",
  "https://claude.com/api/mcp/auth_callback",
  "https://vscode.dev/redirect",
  "https://www.cursor.com/agents/mcp/oauth/callback",
  "cursor://anysphere.cursor-mcp/oauth/callback",
  "http://localhost:8080/any/path?x=1",
  "http://[::1]/",
  "https://chat.example.com/back",
])("registers a public client that returns to %s", async (uri) => {
  const response = await register(app, { redirect_uris: [uri], token_endpoint_auth_method: "client_secret_post" });
  expect(response.status).toBe(201);
  expect(await response.json()).toMatchObject({ redirect_uris: [uri], token_endpoint_auth_method: "none" });
});

test.each([
  "https://other.example/back",
  "https://chat.example.com/back/more",
  "https://chatgpt.com.other.example/connector/oauth/a",
  "https://chatgpt.com/connector/oauth/../../share",
  "https://claude.ai/api/mcp/auth_callback?next=x",
  "http://claude.ai/api/mcp/auth_callback",
  "http://localhost.other.example/",
  "http://127.0.0.1.other.example/",
  "http://localhost@other.example/",
  "http://user@localhost/",
  "http://localhost/#",
  "javascript://localhost/%0Aalert(1)",
  "not a url",
])("refuses to send codes to %s, and names the setting", async (uri) => {
  const response = await register(app, { redirect_uris: [uri] });
  expect(response.status).toBe(400);
  const error_description = expect.stringContaining("OAUTH_REDIRECT_URIS");
  expect(await response.json()).toEqual({ error: "invalid_redirect_uri", error_description });
  expect(app.logs.at(-2)).toMatchObject({ level: "warn", redirects: [uri] });
});

test("keeps the allowed addresses of a client that lists others too", async () => {
  const response = await register(app, { redirect_uris: ["https://insiders.vscode.dev/redirect", CALLBACK] });
  expect((await response.json()).redirect_uris).toEqual([CALLBACK]);
});

test.each([
  [" Two\r\n words\u202e ", "Two words"],
  ["x".repeat(500), "x".repeat(60)],
  [null, "Unnamed client"],
])("tidies the name %#", async (client_name, tidy) => {
  expect((await (await register(app, { client_name })).json()).client_name).toBe(tidy);
});

test.each(["", "{", "[]", "{}", '{"redirect_uris":[]}', JSON.stringify({ redirect_uris: Array(100).fill(CALLBACK) })])(
  "refuses malformed registration %#",
  async (body) => {
    const response = await app.request("/oauth/register", { method: "POST", body });
    expect([response.status, (await response.json()).error]).toEqual([400, "invalid_client_metadata"]);
  },
);

test("refuses a large body from a stranger", async () => {
  expect((await register(app, { client_name: "x".repeat(40_000) })).status).toBe(413);
});
