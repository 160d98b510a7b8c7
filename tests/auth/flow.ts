import { hash } from "node:crypto";
import { post, rpc, TOKEN } from "../http/harness.ts";

export const CALLBACK = "http://127.0.0.1:4567/callback";
export const VERIFIER = "v".repeat(43);

const form = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined));

export function register(app, metadata = {}) {
  const body = JSON.stringify({ client_name: "Test client", redirect_uris: [CALLBACK], ...metadata });
  return app.request("/oauth/register", { method: "POST", body });
}

export async function newClient(app, metadata = {}) {
  return (await (await register(app, metadata)).json()).client_id;
}

export function consentPath(client_id, overrides = {}) {
  const pkce = { code_challenge: hash("sha256", VERIFIER, "base64url"), code_challenge_method: "S256" };
  const query = { response_type: "code", client_id, redirect_uri: CALLBACK, state: "s1", ...pkce, ...overrides };
  return `/oauth/authorize?${form(query)}`;
}

export function submitConsent(app, url, fields = {}) {
  return app.request(url, { method: "POST", body: form({ token: TOKEN, decision: "allow", ...fields }) });
}

export function sentBack(response) {
  return Object.fromEntries(new URL(response.headers.get("location")).searchParams);
}

/** Registers and consents, and gives the form that redeems the code. */
export async function consent(app) {
  const client_id = await newClient(app);
  const { code } = sentBack(await submitConsent(app, consentPath(client_id)));
  return { grant_type: "authorization_code", client_id, code, code_verifier: VERIFIER, redirect_uri: CALLBACK };
}

export async function exchange(app, fields, origin = "") {
  const response = await app.request(`${origin}/oauth/token`, { method: "POST", body: form(fields) });
  return { status: response.status, ...(await response.json()) };
}

export async function signIn(app) {
  const redeem = await consent(app);
  return { ...redeem, ...(await exchange(app, redeem)) };
}

export function refresh(app, { client_id, refresh_token }) {
  return exchange(app, { grant_type: "refresh_token", client_id, refresh_token });
}

export async function statusWith(app, token, url) {
  return (await post(app, rpc("ping"), { authorization: `Bearer ${token}` }, url)).status;
}
