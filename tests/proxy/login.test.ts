import { describe, expect, test, vi } from "vitest";
import { UserError } from "../../src/errors.ts";
import { runBridge } from "../../src/proxy/bridge.ts";
import { readCliConfig } from "../../src/proxy/link.ts";
import { chooseLogin } from "../../src/proxy/login.ts";
import {
  attach,
  INITIALIZE,
  INITIALIZED,
  json,
  makeHome,
  plainAnswer,
  request,
  result,
  serve,
  until,
} from "./harness.ts";

const RAILWAY = new URL("https://mcp.railway.com");
const user = { accessToken: "access", tokenExpiresAt: 100, token: "old", refreshToken: "refresh" };

describe("the choice of credential", () => {
  const choose = (env, user, now = 99_000) => chooseLogin(RAILWAY, env, () => ({ user }), now);

  test("Railway gets RAILWAY_API_TOKEN, else the access token, else the older token", () => {
    expect(choose({ RAILWAY_API_TOKEN: "api" }, user).token).toBe("api");
    expect(choose({ RAILWAY_API_TOKEN: "" }, user).token).toBe("access");
    expect(choose({}, { ...user, accessToken: null }, 200_000).token).toBe("old");
  });

  test("Railway never gets MCP_PROXY_TOKEN, a project token or the refresh token", () => {
    const login = choose({ MCP_PROXY_TOKEN: "ours", RAILWAY_TOKEN: "project" }, { refreshToken: "refresh" });
    expect(login).toEqual({ token: undefined, stored: true, advice: expect.stringContaining("railway login") });
  });

  test("an expired access token is held back", () => {
    expect(choose({}, user, 100_000)).toMatchObject({ token: undefined, advice: expect.stringContaining("whoami") });
  });

  test.each([
    "https://mcp.railway.com.example.com",
    "https://a.mcp.railway.com",
    "https://mcp.railway.com:8443",
    "http://mcp.railway.com",
    "https://example.com/mcp.railway.com",
    "https://mcp.railway.com@example.com",
    "https://shop.up.railway.app/mcp",
  ])("%s gets only MCP_PROXY_TOKEN", (url) => {
    const readConfig = vi.fn(() => ({ user }));
    const token = (env) => chooseLogin(new URL(url), { RAILWAY_API_TOKEN: "api", ...env }, readConfig, 0).token;
    expect([token({}), token({ MCP_PROXY_TOKEN: "ours" })]).toEqual([undefined, "ours"]);
    expect(readConfig).not.toHaveBeenCalled();
  });

  test("Railway's URL is known in any spelling", () => {
    expect(chooseLogin(new URL("HTTPS://MCP.Railway.com:443/mcp"), {}, () => ({ user }), 0).token).toBe("access");
  });

  test("a pasted token loses its spaces and its scheme, and one that no header can hold is refused", () => {
    expect(choose({ RAILWAY_API_TOKEN: " Bearer  abc\r\n" }).token).toBe("abc");
    expect(() => choose({ RAILWAY_API_TOKEN: "a\nb" })).toThrow(UserError);
  });
});

describe("a stored login", () => {
  /** The server is on loopback. Railway's URL only picks the credential. */
  async function start(config) {
    const { home, save } = makeHome(() => config);
    const upstream = await serve((seen, response) =>
      seen.headers.authorization === "Bearer good" ? plainAnswer(seen, response) : json(response, {}, 401),
    );
    const readLogin = () => chooseLogin(RAILWAY, {}, () => readCliConfig(home), Date.now());
    const options = { url: new URL(upstream.url), link: {}, readLogin, silenceMs: 30_000 };
    return { save, upstream, proxy: attach((stdio) => runBridge({ ...options, ...stdio })) };
  }

  test.each([
    ["missing", {}, "railway login"],
    ["corrupt", '{"user":', "railway login"],
    ["expired", { user }, "railway whoami"],
    ["refused", { user: { accessToken: "revoked" } }, "railway login"],
  ])("that is %s at the start heals without a restart", async (_name, config, advice) => {
    const { save, upstream, proxy } = await start(config);
    expect((await proxy.ask(INITIALIZE)).result).toMatchObject({ protocolVersion: "2025-06-18" });
    proxy.send(INITIALIZED);
    expect((await proxy.ask(request(1, "tools/list"))).error.message).toContain(advice);
    upstream.posts.length = 0;
    save({ user: { accessToken: "good" } });
    await until(() => proxy.messages.some(({ method }) => method === "notifications/tools/list_changed"));
    expect(await proxy.ask(request(2, "tools/list"))).toEqual(result(2));
    expect(upstream.methods()).toEqual(["initialize", "notifications/initialized", "tools/list"]);
    expect(proxy.messages.filter(({ id }) => id === 0)).toHaveLength(1);
  });

  test("that expires midway heals in the same session", async () => {
    const { save, upstream, proxy } = await start({ user: { accessToken: "good" } });
    await proxy.ask(INITIALIZE);
    save({ user });
    expect((await proxy.ask(request(1, "ping"))).error.message).toContain("expired");
    save({ user: { accessToken: "good" } });
    expect(await proxy.ask(request(2, "ping"))).toEqual(result(2));
    expect(upstream.methods()).toEqual(["initialize", "ping"]);
  });
});
