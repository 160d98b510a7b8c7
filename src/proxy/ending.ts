import type { IncomingMessage } from "node:http";
import type { Login } from "./login.ts";

/** How an HTTP exchange ended. It matters only if an answer is still owed, or a notification was not accepted. */
export interface Ending {
  /**
   * - `accepted`: a whole 2xx reply.
   * - `closed`: an event stream ended or broke, and may be resumable.
   * - `refused`: any other status.
   * - `signedOut`: the stored login is missing, expired or refused.
   * - `stale`: a kept-alive connection closed before any reply.
   */
  kind: "accepted" | "closed" | "refused" | "signedOut" | "stale" | "failed";
  /** The cause and the next step. */
  problem: string;
  status?: number;
  body?: string;
}

export const MAY_HAVE_RUN = "The request was not sent again, and it may have run: check before you repeat it.";

export function refusal(url: URL, response: IncomingMessage, body: string, login: Login): Ending {
  const status = response.statusCode ?? 0;
  const said = (login.token ? body.replaceAll(login.token, "[token]") : body).slice(0, 300).replace(/\s+/g, " ");
  const problem = `${url.origin} answered HTTP ${status}${said && ` (${said})`}. ${nextStep(url, response, login)}`;
  // The server's own words for a 401 cannot name the proxy's settings, so its body is not relayed.
  if (status === 401) return { kind: login.stored ? "signedOut" : "refused", problem, status };
  return { kind: "refused", problem, status, body };
}

function nextStep(url: URL, { statusCode: status = 0, headers }: IncomingMessage, login: Login): string {
  if (status < 400) {
    const target = URL.parse(headers.location ?? "", url.href);
    const where = target && headers.location ? `${target.origin}${target.pathname}` : "the server's final URL";
    return `Redirects are not followed. If you trust it, start the proxy with ${where}.`;
  }
  if (status === 401 || status === 403) return login.advice;
  if (status === 413) return "Send less in one request.";
  if (status === 429)
    return `Try again later${headers["retry-after"] ? ` (Retry-After: ${headers["retry-after"]})` : ""}.`;
  return status < 500 ? "Check that the URL is the server's MCP endpoint, which often ends in /mcp." : MAY_HAVE_RUN;
}
