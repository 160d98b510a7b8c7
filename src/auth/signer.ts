import { errors, type JWTPayload, jwtVerify, SignJWT } from "jose";
import * as v from "valibot";

/** A grant is one consent: `sub` is the client's `jti`, and `ends` is when the owner must consent again. */
const Grant = { sub: v.string(), aud: v.string(), jti: v.string(), exp: v.number(), ends: v.number() };

const CLAIMS = {
  client: v.object({ jti: v.string(), name: v.string(), redirects: v.array(v.string()) }),
  code: v.object({ ...Grant, challenge: v.string(), redirect: v.string() }),
  access: v.object(Grant),
  refresh: v.object(Grant),
};

type Kind = keyof typeof CLAIMS;
export type Claims<K extends Kind> = v.InferOutput<(typeof CLAIMS)[K]>;

export interface Signer {
  sign<K extends Kind>(kind: K, claims: Omit<Claims<K>, "jti"> & JWTPayload): Promise<string>;
  /** Undefined for a token that is forged, expired or of another kind. */
  read<K extends Kind>(kind: K, token: string): Promise<Claims<K> | undefined>;
}

/** Everything that the OAuth server hands out is a signed JWT, so any replica with the same secret accepts it. */
export async function createSigner(secret: string): Promise<Signer> {
  const key = await deriveKey(secret);
  return {
    sign: (kind, claims) =>
      new SignJWT(claims)
        .setProtectedHeader({ alg: "HS256", typ: `${kind}+jwt` })
        .setJti(crypto.randomUUID())
        .sign(key),
    async read(kind, token) {
      try {
        const { payload } = await jwtVerify(token, key, { algorithms: ["HS256"], typ: `${kind}+jwt` });
        return v.parse(CLAIMS[kind], payload);
      } catch (error) {
        if (error instanceof errors.JOSEError) return undefined;
        throw error;
      }
    },
  };
}

/** Anyone can get a signed client id and test guesses against it offline, so the derivation is a slow one. */
async function deriveKey(secret: string) {
  const material = await crypto.subtle.importKey("raw", Buffer.from(secret), "PBKDF2", false, ["deriveKey"]);
  return crypto.subtle.deriveKey(
    { name: "PBKDF2", hash: "SHA-256", salt: Buffer.from("railway-sandbox-mcp oauth"), iterations: 100_000 },
    material,
    { name: "HMAC", hash: "SHA-256", length: 256 },
    false,
    ["sign", "verify"],
  );
}
