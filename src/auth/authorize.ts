import { type Consent, consentPage, problemPage } from "./page.ts";
import {
  CODE_SECONDS,
  GRANT_DAYS,
  type Handler,
  isOurResource,
  nowSeconds,
  type OAuthServices,
  readForm,
  resourceAt,
  type Visit,
} from "./protocol.ts";
import { isAllowedRedirect, matchesRedirect } from "./redirects.ts";
import { createSlowCheck } from "./throttle.ts";

const VERDICTS = {
  busy: "An earlier attempt is still being checked. Try again.",
  wrong: "That is not this server's token. Check it and try again.",
};

interface Authorization extends Consent {
  clientId: string;
  challenge: string;
  sendBack(result: Record<string, string>): Response;
}

/** The consent form posts to the page's own URL, so both steps check the same query and no state lies between them. */
export function createAuthorize({ authToken, signer, redirectUris, log }: OAuthServices) {
  const check = createSlowCheck(authToken);

  const logRefusal = (reason: string, client?: string) => log("warn", "sign-in refused", { reason, client });

  function showProblem(problem: string, client?: string): Promise<Response> {
    logRefusal(problem, client);
    return problemPage(problem);
  }

  async function readAuthorization({ origin, url }: Visit): Promise<Authorization | Response> {
    const query = readForm(new URL(url).search);
    const client = await signer.read("client", query.client_id ?? "");
    if (!client) {
      return showProblem(
        "This server does not know the client. That happens after MCP_AUTH_TOKEN changes. Remove the server from the client, and add it again.",
      );
    }
    const redirect = query.redirect_uri ?? (client.redirects.length === 1 ? client.redirects[0] : undefined) ?? "";
    if (!client.redirects.some((uri) => matchesRedirect(uri, redirect)) || !isAllowedRedirect(redirect, redirectUris)) {
      return showProblem(
        "The client's return address is not one that it registered, or is not allowed. If you trust the " +
          "address, add it to OAUTH_REDIRECT_URIS, and add the server to the client again.",
        client.name,
      );
    }

    // Only now is the address trusted enough to be sent errors.
    const sendBack = (result: Record<string, string>) => {
      if (result.error_description) logRefusal(result.error_description, client.name);
      return redirectTo(redirect, { ...result, ...(query.state && { state: query.state }), iss: origin });
    };
    const refuse = (error: string, description: string) => sendBack({ error, error_description: description });
    const challenge = query.code_challenge ?? "";
    if (query.response_type !== "code") return refuse("unsupported_response_type", "response_type must be code.");
    if (query.code_challenge_method !== "S256" || !/^[\w-]{43}$/.test(challenge)) {
      return refuse("invalid_request", "PKCE is required: send code_challenge, with code_challenge_method S256.");
    }
    if (!isOurResource(query.resource, origin)) return refuse("invalid_target", `Connect to ${resourceAt(origin)}.`);
    return { origin, clientName: client.name, clientId: client.jti, redirect, challenge, sendBack };
  }

  const ask: Handler = async (visit) => {
    const authorization = await readAuthorization(visit);
    return authorization instanceof Response ? authorization : consentPage(authorization);
  };

  const decide: Handler = async (visit) => {
    const authorization = await readAuthorization(visit);
    if (authorization instanceof Response) return authorization;
    const { origin, clientName, clientId, redirect, challenge, sendBack } = authorization;
    const form = readForm(visit.body);
    if (form.decision === "deny") return sendBack({ error: "access_denied", error_description: "The owner declined." });
    const verdict = await check(clientId, form.token?.trim() ?? "");
    if (verdict !== "right") {
      logRefusal(VERDICTS[verdict], clientName);
      return consentPage(authorization, VERDICTS[verdict]);
    }
    log("info", "sign-in allowed", { client: clientName, redirectHost: new URL(redirect).host });
    const now = nowSeconds();
    const grant = { sub: clientId, aud: resourceAt(origin), ends: now + GRANT_DAYS * 86_400 };
    return sendBack({ code: await signer.sign("code", { ...grant, exp: now + CODE_SECONDS, challenge, redirect }) });
  };

  return { ask, decide };
}

/** A 307 would make the browser post the owner's token on to the client. */
function redirectTo(uri: string, params: Record<string, string>): Response {
  const url = new URL(uri);
  for (const [name, value] of Object.entries(params)) url.searchParams.set(name, value);
  const headers = { location: url.href, "cache-control": "no-store", "referrer-policy": "no-referrer" };
  return new Response(null, { status: 303, headers });
}
