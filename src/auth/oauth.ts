import { createAuthorize } from "./authorize.ts";
import { createExchange } from "./exchange.ts";
import type { AccessExpiry } from "./gate.ts";
import { GRANT_TYPES, type Handler, type OAuthServices, resourceAt } from "./protocol.ts";
import { createRegister } from "./register.ts";
import { createSigner } from "./signer.ts";

export interface OAuthServer {
  /** By method and path, as in `POST /oauth/token`. */
  routes: Map<string, Handler>;
  accessExpiry: AccessExpiry;
}

/** An OAuth 2.1 server with one user, who proves to be the owner by knowing `authToken`. */
export async function createOAuthServer(settings: Omit<OAuthServices, "signer">): Promise<OAuthServer> {
  const signer = await createSigner(settings.authToken);
  const services = { ...settings, signer };
  const { ask, decide } = createAuthorize(services);
  return {
    routes: new Map([
      ["GET /.well-known/oauth-protected-resource", describeResource],
      ["GET /.well-known/oauth-protected-resource/mcp", describeResource],
      ["GET /.well-known/oauth-authorization-server", describeServer],
      ["POST /oauth/register", createRegister(services)],
      ["GET /oauth/authorize", ask],
      ["POST /oauth/authorize", decide],
      ["POST /oauth/token", createExchange(services)],
    ]),
    async accessExpiry(token, origin) {
      const claims = await signer.read("access", token);
      return claims?.aud === resourceAt(origin) ? claims.exp : undefined;
    },
  };
}

/** RFC 9728. */
const describeResource: Handler = ({ origin }) =>
  Response.json({
    resource: resourceAt(origin),
    authorization_servers: [origin],
    bearer_methods_supported: ["header"],
  });

/** RFC 8414. */
const describeServer: Handler = ({ origin }) =>
  Response.json({
    issuer: origin,
    authorization_endpoint: `${origin}/oauth/authorize`,
    token_endpoint: `${origin}/oauth/token`,
    registration_endpoint: `${origin}/oauth/register`,
    response_types_supported: ["code"],
    response_modes_supported: ["query"],
    grant_types_supported: GRANT_TYPES,
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["none"],
    authorization_response_iss_parameter_supported: true,
  });
