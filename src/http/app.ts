import { Hono } from "hono";
import { createGate } from "../auth/gate.ts";
import type { OAuthServer } from "../auth/oauth.ts";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import { createEndpoint } from "../mcp/endpoint.ts";
import { crashed, refuse, toResponse } from "../mcp/jsonrpc.ts";
import type { McpService } from "../mcp/types.ts";
import { readBody } from "./body.ts";
import { createGuard } from "./guard.ts";

export interface HttpSettings {
  authToken: string;
  /** Lower-case host names without ports. */
  allowedHosts: string[];
  /** The OAuth issuer, an origin. When undefined, it is the host of each request. */
  publicUrl: string | undefined;
  /** Where OAuth codes may go, besides the defaults. */
  redirectUris: string[];
}

const MCP_BODY_MB = 8;
/** Strangers reach the OAuth routes, so those take far less. */
const OAUTH_BODY_KB = 32;

interface AppParts {
  service: McpService;
  settings: HttpSettings;
  log: Log;
}

export function createApp({ service, settings, log }: AppParts): Hono {
  const { authToken, allowedHosts, publicUrl, redirectUris } = settings;
  let oauth: Promise<OAuthServer> | undefined;
  // Loaded on first use, so that a server whose clients all send the owner's token never pays for it.
  const loadOAuth = () => {
    oauth ??= import("../auth/oauth.ts").then((module) => module.createOAuthServer({ authToken, redirectUris, log }));
    return oauth;
  };
  const guard = createGuard(allowedHosts, publicUrl);
  const gate = createGate(authToken, async (token, origin) => (await loadOAuth()).accessExpiry(token, origin));
  const answer = createEndpoint(service, log);
  const app = new Hono({ strict: false });

  // No middleware: Hono calls a route's only handler directly, and composes several at a cost.
  app.all("/mcp", async ({ req: { raw: request } }) => {
    const origin = guard(request);
    if (typeof origin !== "string") return origin;
    const refusal = await gate(request.headers.get("authorization"), origin);
    if (refusal) return refusal;
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { allow: "POST" } });
    const body = await readBody(request, MCP_BODY_MB * 1024 * 1024);
    if (body !== undefined) return answer(body, request);
    return refuse(413, `The request body is over ${MCP_BODY_MB} MB. Send the content in smaller parts.`);
  });

  app.on(["GET", "POST"], ["/.well-known/*", "/oauth/*"], async (c) => {
    const origin = guard(c.req.raw);
    if (typeof origin !== "string") return origin;
    const handle = (await loadOAuth()).routes.get(`${c.req.method} ${c.req.path}`);
    if (!handle) return c.notFound();
    const body = await readBody(c.req.raw, OAUTH_BODY_KB * 1024);
    if (body === undefined) return refuse(413, `The request body is over ${OAUTH_BODY_KB} KB.`);
    return handle({ origin, url: c.req.url, body });
  });

  app.get("/health", (c) => c.json({ status: "ok" }));

  app.notFound(() => refuse(404, "Nothing is here. The MCP endpoint is POST /mcp."));

  app.onError((error, { req }) => {
    // A client that hangs up halfway through its body is no bug.
    if (!req.raw.signal.aborted) log("error", "request crashed", { path: req.path, error: messageOf(error) });
    return toResponse(crashed(null, 500));
  });

  return app;
}
