import { Hono } from "hono";
import { isSecret } from "../auth/secret.ts";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import { createEndpoint } from "../mcp/endpoint.ts";
import { fail, INTERNAL_ERROR, invalid, toResponse } from "../mcp/jsonrpc.ts";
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

const BODY_MB = 8;

export function createApp({ service, settings, log }: { service: McpService; settings: HttpSettings; log: Log }): Hono {
  const guard = createGuard(settings.allowedHosts, settings.publicUrl);
  const answer = createEndpoint(service, log);
  const app = new Hono({ strict: false });

  // No middleware: Hono calls a route's only handler directly, and composes several at a cost.
  app.all("/mcp", async ({ req: { raw: request } }) => {
    const origin = guard(request);
    if (typeof origin !== "string") return origin;
    if (!isSecret(request.headers.get("authorization") ?? "", `Bearer ${settings.authToken}`)) {
      return toResponse(invalid(null, "Send the header Authorization: Bearer <MCP_AUTH_TOKEN>.", 401));
    }
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { allow: "POST" } });
    const body = await readBody(request, BODY_MB * 1024 * 1024);
    if (body !== undefined) return answer(body, request);
    return toResponse(invalid(null, `The request body is over ${BODY_MB} MB. Send the content in smaller parts.`, 413));
  });

  app.get("/health", (c) => c.json({ status: "ok" }));

  app.notFound(() => toResponse(invalid(null, "Nothing is here. The MCP endpoint is POST /mcp.", 404)));

  app.onError((error, { req }) => {
    // A client that hangs up halfway through its body is no bug.
    if (!req.raw.signal.aborted) log("error", "request crashed", { path: req.path, error: messageOf(error) });
    const message = "Internal error. The server's log has the cause.";
    return toResponse(fail(null, { status: 500, code: INTERNAL_ERROR, message }));
  });

  return app;
}
