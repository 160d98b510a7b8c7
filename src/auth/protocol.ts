import type { Log } from "../log.ts";
import type { Signer } from "./signer.ts";

export const CODE_SECONDS = 60;
export const GRANT_DAYS = 30;
export const GRANT_TYPES = ["authorization_code", "refresh_token"];

export interface OAuthServices {
  authToken: string;
  /** Where codes may go, besides the defaults. */
  redirectUris: string[];
  signer: Signer;
  log: Log;
}

/** A request whose Host and Origin have passed. `origin` is the issuer. */
export interface Visit {
  origin: string;
  url: string;
  body: string;
}

export type Handler = (visit: Visit) => Response | Promise<Response>;

export function nowSeconds(): number {
  return Math.floor(Date.now() / 1000);
}

/** OAuth counts a parameter with no value as absent. */
export function readForm(text: string): Record<string, string | undefined> {
  return Object.fromEntries([...new URLSearchParams(text)].filter(([, value]) => value !== ""));
}

export function resourceAt(origin: string): string {
  return `${origin}/mcp`;
}

/** Clients name the endpoint or its origin, with or without a final slash. Older ones name nothing. */
export function isOurResource(resource: string | undefined, origin: string): boolean {
  if (resource === undefined) return true;
  const named = URL.parse(resource)?.href.replace(/\/$/, "");
  return named === resourceAt(origin) || named === origin;
}

export function uncached(body: object, status = 200): Response {
  return Response.json(body, { status, headers: { "cache-control": "no-store" } });
}

export function oauthError(error: string, description: string, status = 400): Response {
  return uncached({ error, error_description: description }, status);
}
