import { isLoopback } from "../loopback.ts";
import { refuse } from "../mcp/jsonrpc.ts";

/** Their servers may send these. With no CORS headers in our answers, a page there still cannot send a token. */
const CHAT_CLIENTS = ["https://claude.ai", "https://claude.com", "https://chatgpt.com", "https://chat.openai.com"];

/**
 * Stops DNS rebinding and calls from other sites' pages. Gives the origin at which clients know this server, or the
 * refusal.
 */
export function createGuard(allowedHosts: string[], publicUrl: string | undefined) {
  const isAllowedOrigin = (origin: string) =>
    origin === publicUrl || CHAT_CLIENTS.includes(origin) || allowedHosts.includes(URL.parse(origin)?.hostname ?? "");

  return (request: Request): string | Response => {
    // The URL is built from the Host header and already normalised, so slicing it does for parsing it.
    const { url } = request;
    const start = url.indexOf("//") + 2;
    const host = url.slice(start, url.indexOf("/", start));
    const colon = host.lastIndexOf(":");
    const hostname = colon > host.lastIndexOf("]") ? host.slice(0, colon) : host;
    if (!allowedHosts.includes(hostname)) {
      return refuse(403, `The host ${hostname} is not allowed. If it is this server's name, add it to ALLOWED_HOSTS.`);
    }
    const origin = request.headers.get("origin");
    if (origin !== null && !isAllowedOrigin(origin)) {
      return refuse(403, `Pages at ${origin} may not call this server. To let them, add their host to ALLOWED_HOSTS.`);
    }
    return publicUrl ?? (isLoopback(hostname) ? `http://${host}` : `https://${host.replace(/:443$/, "")}`);
  };
}
