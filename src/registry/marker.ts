import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import * as v from "valibot";
import type { Replies } from "../protocol/replies.ts";
import { parseRepository, type Repository, worktreeOf } from "../repository.ts";
import type { CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import { canonical } from "../sandbox/options.ts";

const FORMAT = 1;
export const CHECKPOINT_PREFIX = "mcp-auto-";
/** A claim cannot name its sandbox, which does not exist yet, so it counts only in one made at about its time. */
const CLAIM_SKEW_MS = 2 * 60_000;
const CLAIM_LIFE_MS = 60 * 60_000;

const Options = v.object({
  idleTimeoutMinutes: v.optional(v.number()),
  networkIsolation: v.optional(v.picklist(["ISOLATED", "PRIVATE"])),
  region: v.optional(v.string()),
  cpu: v.optional(v.number()),
  memoryGB: v.optional(v.number()),
  ports: v.optional(v.array(v.number())),
});
const json = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(v.string(), v.parseJson(), v.object(entries));
const Named = { repository: v.string(), sandboxId: v.string() };
const Signed = { format: v.literal(FORMAT), repository: v.string(), options: Options, signature: v.string() };
const AnyMarker = json(Named);
const Marker = json({ ...Signed, ...Named, worktree: v.string() });
const Claim = json({ ...Signed, issuedAt: v.number(), checkpointAt: v.optional(v.number()) });

export interface Assignment {
  repository: Repository;
  options: CreationOptions;
  /** False while only the claim speaks for the sandbox. Nobody works in it until it has its marker. */
  marked: boolean;
  /** The time of the checkpoint that it booted from. */
  checkpointAt?: number | undefined;
  /** The options in the marker that came with that checkpoint, until it has its own. */
  inherited?: CreationOptions | undefined;
}

/** With neither an assignment nor a dispute, the sandbox is a stranger's or a plain one. */
export interface Identity {
  info: SandboxInfo;
  assignment?: Assignment | undefined;
  /** The key of a repository that the marker names without the server's signature. */
  disputed?: string | undefined;
}

const fullName = ({ host, owner, name }: Repository) => `${host}/${owner}/${name}`;

/** Within the 64 characters that Railway is known to take. The hash tells repositories apart; the rest is for people. */
export function checkpointNameOf(repository: Repository): string {
  const hash = createHash("sha256").update(fullName(repository)).digest("hex").slice(0, 20);
  return `${CHECKPOINT_PREFIX}${hash}-${repository.owner}.${repository.name}`.replaceAll("/", ".").slice(0, 63);
}

export type Markers = ReturnType<typeof createMarkers>;

/**
 * Signs and checks the two things that tie a sandbox to a repository: the marker, a file that names the sandbox, and
 * the claim, a variable given at creation, which covers the moments before the marker can be written.
 */
export function createMarkers(secret: string, serverUrl: string) {
  const sign = (...fields: unknown[]) =>
    createHmac("sha256", `sandbox identity\0${secret}`).update(JSON.stringify(fields)).digest("base64url");
  const signMarker = (marker: Omit<v.InferOutput<typeof Marker>, "signature">) =>
    sign("marker", marker.format, marker.repository, marker.sandboxId, marker.worktree, canonical(marker.options));
  const signClaim = (claim: Omit<v.InferOutput<typeof Claim>, "signature">) =>
    sign("claim", claim.format, claim.repository, claim.issuedAt, claim.checkpointAt, canonical(claim.options));

  function verified<Document extends { signature: string }>(
    schema: v.GenericSchema<string, Document>,
    signatureOf: (document: Document) => string,
    text: string | null,
  ): Document | undefined {
    const parsed = v.safeParse(schema, text);
    if (!parsed.success) return undefined;
    const [given, right] = [Buffer.from(parsed.output.signature), Buffer.from(signatureOf(parsed.output))];
    return given.length === right.length && timingSafeEqual(given, right) ? parsed.output : undefined;
  }

  function named(text: string): Repository | undefined {
    try {
      return parseRepository(text, serverUrl);
    } catch {
      return undefined;
    }
  }

  return {
    marker(repository: Repository, sandboxId: string, options: CreationOptions): string {
      const names = { repository: fullName(repository), sandboxId, worktree: worktreeOf(repository) };
      const marker = { format: FORMAT, ...names, options: canonical(options) } as const;
      return `${JSON.stringify({ ...marker, signature: signMarker(marker) }, null, 2)}\n`;
    },

    claim(repository: Repository, options: CreationOptions, checkpointAt: number | undefined): string {
      const times = { issuedAt: Date.now(), checkpointAt };
      const claim = {
        format: FORMAT,
        repository: fullName(repository),
        ...times,
        options: canonical(options),
      } as const;
      // Encoded, so that no option can look like a `${{reference}}` to Railway.
      return Buffer.from(JSON.stringify({ ...claim, signature: signClaim(claim) })).toString("base64url");
    },

    /** `ownClaim` is for the process that made the sandbox, which needs no clock to know that the claim is its. */
    identify(reply: Replies["identify"], info: SandboxInfo, ownClaim?: string): Identity {
      const marker = verified(Marker, signMarker, reply.marker);
      const claim = verified(Claim, signClaim, Buffer.from(ownClaim ?? reply.claim ?? "", "base64url").toString());
      const checkpointAt = claim?.checkpointAt;
      const markedFor = marker?.sandboxId === info.id ? named(marker.repository) : undefined;
      if (marker && markedFor) {
        return { info, assignment: { repository: markedFor, options: marker.options, marked: true, checkpointAt } };
      }

      const unsigned = v.safeParse(AnyMarker, reply.marker);
      const isHere = unsigned.success && unsigned.output.sandboxId === info.id;
      const disputed = isHere ? named(unsigned.output.repository)?.key : undefined;

      const age = info.createdAt - (claim?.issuedAt ?? 0);
      const isTimely = ownClaim !== undefined || (age > -CLAIM_SKEW_MS && age < CLAIM_LIFE_MS);
      const repository = claim && isTimely && named(claim.repository);
      if (!claim || !repository) return { info, disputed };
      const inherited = checkpointAt && marker?.repository === claim.repository ? marker.options : undefined;
      return {
        info,
        disputed,
        assignment: { repository, options: claim.options, marked: false, checkpointAt, inherited },
      };
    },
  };
}
