import { isSecret } from "./secret.ts";

const REMEMBERED_TOKENS = 1000;

/** When an OAuth access token for this origin expires, in epoch seconds. Undefined for anything else. */
export type AccessExpiry = (token: string, origin: string) => Promise<number | undefined>;

/**
 * Admits the owner's token and OAuth access tokens, and gives the 401 for anything else. A signature is checked once,
 * and the token then costs a look-up until it expires.
 */
export function createGate(authToken: string, accessExpiry: AccessExpiry) {
  const verified = new Map<string, { origin: string; expiry: number }>();

  async function verify(token: string, origin: string): Promise<Response | undefined> {
    // Every JWT starts so, and nothing else is worth loading the OAuth server for.
    const expiry = token.startsWith("eyJ") ? await accessExpiry(token, origin) : undefined;
    if (expiry === undefined) return challenge(origin, "The token is wrong or has expired.", 'error="invalid_token", ');
    if (verified.size >= REMEMBERED_TOKENS) verified.clear();
    verified.set(token, { origin, expiry });
    return undefined;
  }

  return (authorization: string | null, origin: string): Promise<Response | undefined> | Response | undefined => {
    if (authorization === null || !/^bearer /i.test(authorization)) return challenge(origin, "No token was sent.");
    const token = authorization.slice("bearer ".length).trimStart();
    const known = verified.get(token);
    if (known?.origin === origin && Date.now() < known.expiry * 1000) return undefined;
    return isSecret(token, authToken) ? undefined : verify(token, origin);
  };
}

/** RFC 6750 gives an error code in the header only to a request that carried a token. */
function challenge(origin: string, cause: string, code = ""): Response {
  const advice = "Send the header Authorization: Bearer <MCP_AUTH_TOKEN>, or sign in with OAuth.";
  const header = `Bearer ${code}resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
  return Response.json(
    { error: "invalid_token", error_description: `${cause} ${advice}` },
    { status: 401, headers: { "www-authenticate": header } },
  );
}
