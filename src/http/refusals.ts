import * as v from "valibot";
import type { Log } from "../log.ts";
import { headOf } from "../report.ts";

/** A stranger chooses what these fields hold. */
const FIELD_CHARS = 300;

/** The two shapes of our errors: JSON-RPC's and OAuth's. */
const Reason = v.pipe(
  v.string(),
  v.parseJson(),
  v.union([
    v.pipe(
      v.object({ error: v.object({ message: v.string() }) }),
      v.transform(({ error }) => error.message),
    ),
    v.pipe(
      v.object({ error_description: v.string() }),
      v.transform((body) => body.error_description),
    ),
  ]),
);

/**
 * Chat clients show only a generic error, so the log is where an owner learns why a request was turned away.
 * The sign-in pages log their own refusals, which are not JSON.
 */
export async function logRefusal(log: Log, request: Request, response: Response): Promise<Response> {
  const body = await response.text();
  const reason = v.safeParse(Reason, body);
  const { status, headers } = response;
  if (reason.success) {
    const header = (name: string) => request.headers.get(name)?.slice(0, FIELD_CHARS);
    // Working clients also probe for paths and methods that are not there.
    log(status === 404 || status === 405 ? "info" : "warn", "request refused", {
      status,
      reason: headOf(reason.output, FIELD_CHARS),
      method: request.method,
      // Never the query, where some clients put a token.
      path: headOf(new URL(request.url).pathname, FIELD_CHARS),
      userAgent: header("user-agent"),
      protocolVersion: header("mcp-protocol-version"),
    });
  }
  return new Response(body, { status, headers });
}
