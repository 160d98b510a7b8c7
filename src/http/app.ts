import { type Context, Hono } from "hono";
import { createGate } from "../auth/gate.ts";
import type { OAuthServer } from "../auth/oauth.ts";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import { createEndpoint } from "../mcp/endpoint.ts";
import { crashed, refuse, toResponse } from "../mcp/jsonrpc.ts";
import type { McpService } from "../mcp/types.ts";
import { readBody } from "./body.ts";
import { createGuard } from "./guard.ts";
import { logRefusal } from "./refusals.ts";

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

  async function serveMcp(request: Request, origin: string): Promise<Response> {
    const refusal = await gate(request.headers.get("authorization"), origin);
    if (refusal) return refusal;
    if (request.method !== "POST") return onlyPost();
    const body = await readBody(request, MCP_BODY_MB * 1024 * 1024);
    if (body !== undefined) return answer(body, request);
    return refuse(413, `The request body is over ${MCP_BODY_MB} MB. Send the content in smaller parts.`);
  }

  async function serveOAuth(request: Request, origin: string, path: string): Promise<Response> {
    const handle = (await loadOAuth()).routes.get(`${request.method} ${path}`);
    if (!handle) return nothingHere();
    const body = await readBody(request, OAUTH_BODY_KB * 1024);
    if (body === undefined) return refuse(413, `The request body is over ${OAUTH_BODY_KB} KB.`);
    return handle({ origin, url: request.url, body });
  }

  /** Not middleware: Hono calls a route's only handler directly, and composes several at a cost. */
  function guarded(serve: (request: Request, origin: string, path: string) => Promise<Response>) {
    return async ({ req: { raw: request, path } }: Context) => {
      const origin = guard(request);
      const response = typeof origin === "string" ? await serve(request, origin, path) : origin;
      return response.status < 400 ? response : logRefusal(log, request, response);
    };
  }

  app.all("/mcp", guarded(serveMcp));
  app.on(["GET", "POST"], ["/.well-known/*", "/oauth/*"], guarded(serveOAuth));
  app.get("/", guarded(serveHome));
  app.get("/health", (c) => c.json({ status: "ok" }));
  app.notFound(({ req }) => logRefusal(log, req.raw, nothingHere()));

  app.onError((error, { req }) => {
    // A client that hangs up halfway through its body is no bug.
    if (!req.raw.signal.aborted) log("error", "request crashed", { path: req.path, error: messageOf(error) });
    return toResponse(crashed(null, 500));
  });

  return app;
}

async function serveHome(_request: Request, origin: string): Promise<Response> {
  const { homePage } = await import("./home.ts");
  return homePage(origin);
}

function nothingHere(): Response {
  return refuse(404, "Nothing is here. The MCP endpoint is POST /mcp.");
}

function onlyPost(): Response {
  const response = refuse(405, "This is an MCP endpoint, which takes only POST. The page at / says how to connect.");
  response.headers.set("allow", "POST");
  return response;
}
