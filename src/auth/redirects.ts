import { isLoopback } from "../loopback.ts";

const KNOWN_CLIENTS = [
  "https://chatgpt.com/connector_platform_oauth_redirect",
  "https://claude.ai/api/mcp/auth_callback",
  "https://claude.com/api/mcp/auth_callback",
  "https://vscode.dev/redirect",
  "https://www.cursor.com/agents/mcp/oauth/callback",
  "cursor://anysphere.cursor-mcp/oauth/callback",
];
const CHATGPT_CONNECTOR = /^https:\/\/chatgpt\.com\/connector\/oauth\/[\w-]+$/;

/** Registration is open to anyone, so this list is what keeps a code from going to a stranger's site. */
export function isAllowedRedirect(uri: string, extra: string[]): boolean {
  const url = URL.parse(uri);
  if (!url || uri.includes("#") || url.username || url.password) return false;
  if (KNOWN_CLIENTS.includes(uri) || CHATGPT_CONNECTOR.test(uri) || isLocalRedirect(url)) return true;
  return extra.some((allowed) => URL.parse(allowed)?.href === url.href);
}

/** Exact, except that a native client listens on whichever port is free (RFC 8252, section 7.3). */
export function matchesRedirect(registered: string, requested: string): boolean {
  return withoutLocalPort(registered) === withoutLocalPort(requested);
}

export function isLocalRedirect(url: URL): boolean {
  return (url.protocol === "http:" || url.protocol === "https:") && isLoopback(url.hostname);
}

function withoutLocalPort(uri: string): string {
  const url = URL.parse(uri);
  if (!url || !isLocalRedirect(url)) return uri;
  url.port = "";
  return url.href;
}
