import { createHmac, timingSafeEqual } from "node:crypto";
import * as v from "valibot";
import type { Replies } from "../protocol/replies.ts";
import { type Repository, worktreeOf } from "../repository.ts";
import type { CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import { canonical } from "../sandbox/options.ts";
import { fullName } from "./slots.ts";

const FORMAT = 1;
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
const Signatures = { signature: v.string(), countersignature: v.optional(v.string()) };
const Signed = { format: v.literal(FORMAT), repository: v.string(), options: Options };
const AnyMarker = json({ ...Named, options: v.fallback(Options, {}) });
const Marker = json({ ...Signed, ...Signatures, ...Named, worktree: v.string() });
const Claim = json({ ...Signed, ...Signatures, issuedAt: v.number(), checkpointAt: v.optional(v.number()) });
const FULL_NAME = /^([\w.:[\]-]+)\/((?:[\w.-]+\/)*[\w.-]+)\/([\w.-]+)$/;

type Signatures = v.InferOutput<v.ObjectSchema<typeof Signatures, undefined>>;
type Unsigned<Schema extends v.GenericSchema> = Omit<v.InferOutput<Schema>, keyof Signatures>;

export interface Assignment {
  repository: Repository;
  options: CreationOptions;
  /** False while only the claim speaks for the sandbox. Nobody works in it until it has its marker. */
  marked: boolean;
  /** No server has looked after it yet, so it may have been passed over for another. A search settles that. */
  untended?: boolean | undefined;
  /** A server has looked after it, so it had a marker once, and may hold work. */
  lostMarker?: boolean | undefined;
  /** The time of the checkpoint that it booted from. */
  checkpointAt?: number | undefined;
  /** The options in the marker that came with that checkpoint, until it has its own. */
  inherited?: CreationOptions | undefined;
  /** Whether that marker asked for a private network, with a signature that does not hold. */
  networkDropped?: boolean | undefined;
}

/** With neither an assignment nor a dispute, the sandbox is a stranger's or a plain one. */
export interface Identity {
  info: SandboxInfo;
  assignment?: Assignment | undefined;
  /** The key of a repository that the marker names without the server's signature. */
  disputed?: string | undefined;
  /** The options in that marker which are safe to take on its word. */
  unsignedOptions?: CreationOptions | undefined;
}

/** Code in a sandbox can write a marker, so an unsigned one must not open a network. */
function harmless({ idleTimeoutMinutes, cpu, memoryGB }: CreationOptions): CreationOptions {
  const positive = (size: number | undefined) => (size !== undefined && size > 0 ? size : undefined);
  const minutes = idleTimeoutMinutes === 0 ? 0 : positive(idleTimeoutMinutes);
  return canonical({ idleTimeoutMinutes: minutes, cpu: positive(cpu), memoryGB: positive(memoryGB) });
}

function matches(given: string | undefined, right: string | undefined): boolean {
  if (given === undefined || right === undefined) return false;
  const [a, b] = [Buffer.from(given), Buffer.from(right)];
  return a.length === b.length && timingSafeEqual(a, b);
}

export type Markers = ReturnType<typeof createMarkers>;

/**
 * Signs and checks the two things that tie a sandbox to a repository: the marker, a file that names the sandbox, and
 * the claim, a variable given at creation, which covers the moments before the marker can be written.
 * Each is signed with both secrets and holds with either, so one secret at a time can change.
 */
export function createMarkers(secret: string, serverUrl: string, otherSecret?: string) {
  function sign(...fields: unknown[]): Signatures {
    const under = (key: string) =>
      createHmac("sha256", `sandbox identity\0${key}`).update(JSON.stringify(fields)).digest("base64url");
    return { signature: under(secret), countersignature: otherSecret && under(otherSecret) };
  }
  const signMarker = (marker: Unsigned<typeof Marker>) =>
    sign("marker", marker.format, marker.repository, marker.sandboxId, marker.worktree, canonical(marker.options));
  const signClaim = (claim: Unsigned<typeof Claim>) =>
    sign("claim", claim.format, claim.repository, claim.issuedAt, claim.checkpointAt, canonical(claim.options));

  function verified<Document extends Signatures>(
    schema: v.GenericSchema<string, Document>,
    signaturesOf: (document: Document) => Signatures,
    text: string | null,
  ): Document | undefined {
    const parsed = v.safeParse(schema, text);
    if (!parsed.success) return undefined;
    const [given, right] = [parsed.output, signaturesOf(parsed.output)];
    const holds = matches(given.signature, right.signature) || matches(given.countersignature, right.countersignature);
    return holds ? given : undefined;
  }

  /** Undoes `fullName`. The parser of typed names would guess, and take a host with no dot for an owner. */
  function named(text: string): Repository | undefined {
    const [, host, owner, name] = FULL_NAME.exec(text) ?? [];
    if (!host || !owner || !name || /\/\.\.?(\/|$)/.test(text)) return undefined;
    const server = new URL(serverUrl);
    const onGitHub = host === server.host;
    const key = onGitHub ? `${owner}/${name}` : text;
    return { key, host, owner, name, url: onGitHub ? `${server.origin}/${key}.git` : `https://${key}.git`, onGitHub };
  }

  return {
    marker(repository: Repository, sandboxId: string, options: CreationOptions): string {
      const names = { repository: fullName(repository), sandboxId, worktree: worktreeOf(repository) };
      const marker = { format: FORMAT, ...names, options: canonical(options) } as const;
      return `${JSON.stringify({ ...marker, ...signMarker(marker) }, null, 2)}\n`;
    },

    claim(repository: Repository, options: CreationOptions, checkpointAt: number | undefined, issuedAt = Date.now()) {
      const claim = {
        format: FORMAT,
        repository: fullName(repository),
        issuedAt,
        checkpointAt,
        options: canonical(options),
      } as const;
      // Encoded, so that no option can look like a `${{reference}}` to Railway.
      return Buffer.from(JSON.stringify({ ...claim, ...signClaim(claim) })).toString("base64url");
    },

    /** Whatever a marker says, signed or not. */
    repositoryIn(marker: string | null): Repository | undefined {
      const parsed = v.safeParse(AnyMarker, marker);
      return parsed.success ? named(parsed.output.repository) : undefined;
    },

    /** `ownClaim` is for the process that made the sandbox, which needs no clock to know that the claim is its. */
    identify(reply: Replies["identify"], info: SandboxInfo, ownClaim?: string): Identity {
      const marker = verified(Marker, signMarker, reply.marker);
      const claim = verified(Claim, signClaim, Buffer.from(ownClaim ?? reply.claim ?? "", "base64url").toString());
      const checkpointAt = claim?.checkpointAt;
      const markedFor = marker?.sandboxId === info.id ? named(marker.repository) : undefined;
      if (marker && markedFor) {
        const { options } = marker;
        return {
          info,
          assignment: { repository: markedFor, options, marked: true, untended: reply.untended, checkpointAt },
        };
      }

      const parsed = v.safeParse(AnyMarker, reply.marker);
      const unsigned = parsed.success ? parsed.output : undefined;
      const disputed = unsigned?.sandboxId === info.id ? named(unsigned.repository)?.key : undefined;
      const unsignedOptions = unsigned && disputed ? harmless(unsigned.options) : undefined;

      const age = info.createdAt - (claim?.issuedAt ?? 0);
      const isTimely = ownClaim !== undefined || (age > -CLAIM_SKEW_MS && age < CLAIM_LIFE_MS);
      const repository = claim && isTimely && named(claim.repository);
      if (!claim || !repository) return { info, disputed, unsignedOptions };

      // One that names this very sandbox did not come with the checkpoint: it was spoilt here, after work began.
      const cameAlong = checkpointAt && !disputed && unsigned?.repository === claim.repository;
      const earlier = cameAlong ? unsigned.options : undefined;
      const inherited = earlier && (marker ? marker.options : harmless(earlier));
      const networkDropped =
        (earlier?.networkIsolation === "PRIVATE" && !marker && info.network !== "PRIVATE") || undefined;
      const assignment = { repository, options: claim.options, marked: false, checkpointAt, inherited, networkDropped };
      const lostMarker = reply.untended === false || undefined;
      return { info, disputed, unsignedOptions, assignment: { ...assignment, lostMarker } };
    },
  };
}
