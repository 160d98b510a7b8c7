import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { CALLBACK, submitConsent } from "../auth/flow.ts";
import { BEARER, echo, listen, testApp, text, tool } from "../http/harness.ts";

const v1 = { Client, StreamableHTTPClientTransport, UnauthorizedError };
const slow = tool("slow", async (_, call) => {
  call.progress("cloning");
  return sleep(1500, text("cloned"));
});

/** A server that can be restarted, with the same or other settings, behind one URL. */
async function start(tools = [echo, slow]) {
  const site = { app: testApp({ tools }), versions: new Set() };
  const server = await listen((request) => {
    site.versions.add(request.headers.get("mcp-protocol-version"));
    return site.app.fetch(request);
  });
  onTestFinished(server.close);
  const restart = () => Object.assign(site, { app: testApp({ tools }) });
  return Object.assign(site, { url: new URL(`${server.origin}/mcp`), restart });
}

function memoryProvider() {
  const saved = {};
  const saving = (key) => (value) => void Object.assign(saved, { [key]: value });
  return {
    saved,
    redirectUrl: CALLBACK,
    clientMetadata: { client_name: "Official client", redirect_uris: [CALLBACK] },
    clientInformation: () => saved.client,
    saveClientInformation: saving("client"),
    tokens: () => saved.tokens,
    saveTokens: saving("tokens"),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: saving("verifier"),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: saving("discovery"),
    redirectToAuthorization: saving("consentUrl"),
  };
}

afterEach(() => vi.useRealTimers());

describe.each([
  { name: "v1", sdk: v1, version: "2025-11-25" },
  { name: "v2, legacy", sdk: v2, version: "2025-11-25", mode: "legacy" },
  { name: "v2, modern", sdk: v2, version: "2026-07-28", mode: { pin: "2026-07-28" } },
  { name: "v2, probing", sdk: v2, version: "2026-07-28", mode: "auto" },
])("the official client ($name)", ({ sdk, version, mode }) => {
  function open(site, options) {
    const client = new sdk.Client({ name: "test", version: "1" }, mode && { versionNegotiation: { mode } });
    const transport = new sdk.StreamableHTTPClientTransport(site.url, options);
    onTestFinished(() => client.close());
    const call = (name, args, options) =>
      client.callTool({ name, arguments: args }, ...(sdk === v1 ? [undefined, options] : [options]));
    return { client, transport, call, connected: client.connect(transport) };
  }

  test("lists, calls and follows progress with a bearer token", async () => {
    const site = await start();
    const { client, call, connected } = open(site, { requestInit: { headers: BEARER } });
    await connected;

    expect(client.getServerVersion()).toEqual({ name: "test-server", version: "1.2.3" });
    expect(client.getInstructions()).toBe("Call echo.");
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["echo", "slow"]);
    expect(await call("echo", { word: "żółw 🐢" })).toMatchObject(text('{"word":"żółw 🐢"}'));
    await expect(call("missing", {})).rejects.toThrow("Unknown tool");
    const progress = [];
    expect(await call("slow", {}, { onprogress: (step) => progress.push(step) })).toMatchObject(text("cloned"));
    expect(progress[0]).toMatchObject({ progress: 1, message: "cloning" });
    expect([...site.versions].at(-1)).toBe(version);
  });

  test("signs in with OAuth, stays signed in for weeks across a restart, and can refresh", async () => {
    const site = await start();
    const authProvider = memoryProvider();
    const first = open(site, { authProvider });
    await expect(first.connected).rejects.toThrow(sdk.UnauthorizedError);
    const consent = await submitConsent(site.app, authProvider.saved.consentUrl.href);
    const back = new URL(consent.headers.get("location")).searchParams;
    await first.transport.finishAuth(sdk === v1 ? back.get("code") : back);

    const { call, connected } = open(site, { authProvider });
    await connected;
    expect(await call("echo", { n: 1 })).toMatchObject(text('{"n":1}'));

    const before = authProvider.saved.tokens;
    site.restart();
    vi.setSystemTime(Date.now() + 29 * 86_400_000);
    expect(await call("echo", { n: 2 })).toMatchObject(text('{"n":2}'));
    expect(authProvider.saved.tokens).toEqual(before);

    authProvider.saved.tokens = { ...before, access_token: "spoilt" };
    expect(await call("echo", { n: 3 })).toMatchObject(text('{"n":3}'));
    expect(authProvider.saved.tokens.refresh_token).not.toBe(before.refresh_token);
  });

  // A legacy client cancels with a notification, which a server without sessions cannot match to a call.
  if (version !== "2026-07-28") return;

  test("cancels a call by closing its request", async () => {
    const [started, ended] = [Promise.withResolvers(), Promise.withResolvers()];
    const waiting = tool("wait", async (_, { signal }) => {
      started.resolve();
      await once(signal, "abort");
      ended.resolve(signal.aborted);
      return text("stopped");
    });
    const { call, connected } = open(await start([waiting]), { requestInit: { headers: BEARER } });
    await connected;
    const cancel = new AbortController();
    started.promise.then(() => cancel.abort("enough"));

    await expect(call("wait", {}, { signal: cancel.signal })).rejects.toThrow("enough");
    expect(await ended.promise).toBe(true);
  });
});
