import { hash } from "node:crypto";
import {
  GRANT_TYPES,
  type Handler,
  isOurResource,
  nowSeconds,
  type OAuthServices,
  oauthError,
  readForm,
  resourceAt,
  uncached,
} from "./protocol.ts";
import type { Claims } from "./signer.ts";

/** Clients refresh from several processes at once, and each of them has to succeed. */
const REFRESH_REUSE_SECONDS = 120;
const REMEMBERED_USES = 10_000;

type Form = ReturnType<typeof readForm>;

/** The token endpoint: trades a code or a refresh token for an access token and a new refresh token. */
export function createExchange({ signer, log }: OAuthServices): Handler {
  const useCode = createLedger(0);
  const useRefresh = createLedger(REFRESH_REUSE_SECONDS);

  async function readCode({ code = "", code_verifier = "", redirect_uri }: Form) {
    const claims = await signer.read("code", code);
    if (claims?.challenge !== hash("sha256", code_verifier, "base64url")) return undefined;
    return (redirect_uri ?? claims.redirect) === claims.redirect ? claims : undefined;
  }

  /** Chat clients often never refresh, so an access token lasts as long as the refresh token that comes with it. */
  async function issue({ sub, aud, ends }: Claims<"refresh">): Promise<Response> {
    const claims = { sub, aud, ends, exp: ends };
    return uncached({
      token_type: "Bearer",
      access_token: await signer.sign("access", claims),
      expires_in: ends - nowSeconds(),
      refresh_token: await signer.sign("refresh", claims),
    });
  }

  return async ({ origin, body }) => {
    const form = readForm(body);
    if (!form.grant_type) return oauthError("invalid_request", "Send a form-encoded body with a grant_type.");
    if (!GRANT_TYPES.includes(form.grant_type)) {
      return oauthError("unsupported_grant_type", `grant_type must be ${GRANT_TYPES.join(" or ")}.`);
    }
    const client = await signer.read("client", form.client_id ?? "");
    if (!client) return oauthError("invalid_client", "The client_id is missing or unknown. Register again.");
    if (!isOurResource(form.resource, origin)) return oauthError("invalid_target", `Connect to ${resourceAt(origin)}.`);

    const refreshing = form.grant_type === "refresh_token";
    const grant = await (refreshing ? signer.read("refresh", form.refresh_token ?? "") : readCode(form));
    if (grant?.sub !== client.jti || grant.aud !== resourceAt(origin)) {
      return oauthError("invalid_grant", "The grant has expired, or does not match this request. Sign in again.");
    }
    if (!(refreshing ? useRefresh : useCode)(grant.jti)) {
      log("warn", "sign-in refused: grant used twice", { client: client.name, grantType: form.grant_type });
      return oauthError("invalid_grant", "The grant was already used. Sign in again.");
    }
    return issue(grant);
  };
}

/** Says whether an id is new to this process, or was first used less than `reuseSeconds` ago. */
function createLedger(reuseSeconds: number): (id: string) => boolean {
  const firstUses = new Map<string, number>();
  return (id) => {
    const firstUse = firstUses.get(id);
    if (firstUse !== undefined) return Math.abs(nowSeconds() - firstUse) < reuseSeconds;
    firstUses.set(id, nowSeconds());
    const [oldest = id] = firstUses.keys();
    if (firstUses.size > REMEMBERED_USES) firstUses.delete(oldest);
    return true;
  };
}
