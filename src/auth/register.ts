import * as v from "valibot";
import { headOf } from "../report.ts";
import { GRANT_TYPES, type Handler, nowSeconds, type OAuthServices, oauthError, uncached } from "./protocol.ts";
import { isAllowedRedirect } from "./redirects.ts";

/** The client id holds the addresses, and has to fit in a URL. */
const REDIRECT_BYTES = 2000;
const NAME_CHARS = 60;

const Registration = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    client_name: v.nullish(v.string(), ""),
    redirect_uris: v.pipe(
      v.array(v.string()),
      v.nonEmpty(),
      v.check((uris) => Buffer.byteLength(JSON.stringify(uris)) <= REDIRECT_BYTES),
    ),
  }),
);

/** Dynamic client registration (RFC 7591). The client id is the signed registration, so nothing is stored. */
export function createRegister({ signer, redirectUris, log }: OAuthServices): Handler {
  return async ({ body }) => {
    const parsed = v.safeParse(Registration, body);
    if (!parsed.success) {
      const advice = `Send a JSON object with redirect_uris, a list of URLs of at most ${REDIRECT_BYTES} bytes in all.`;
      return oauthError("invalid_client_metadata", advice);
    }
    const asked = parsed.output.redirect_uris;
    // Some clients list an address for each of their editions, and use only one.
    const redirects = asked.filter((uri) => isAllowedRedirect(uri, redirectUris));
    if (redirects.length === 0) {
      log("warn", "sign-in refused: add the address to OAUTH_REDIRECT_URIS if it is your client's", {
        redirects: asked,
      });
      return oauthError(
        "invalid_redirect_uri",
        "None of the redirect_uris is allowed. The server's owner can add one to OAUTH_REDIRECT_URIS.",
      );
    }
    const name = plainName(parsed.output.client_name);
    const registration = {
      client_id: await signer.sign("client", { name, redirects }),
      client_id_issued_at: nowSeconds(),
      client_name: name,
      redirect_uris: redirects,
      grant_types: GRANT_TYPES,
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    };
    return uncached(registration, 201);
  };
}

/** A stranger picks the name, so it gets no control or direction characters with which to restyle the consent page. */
function plainName(name: string): string {
  return headOf(name.replace(/[\p{C}\s]+/gu, " ").trim(), NAME_CHARS) || "Unnamed client";
}
