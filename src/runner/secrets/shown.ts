// Masks what leaves the runner. By then a limit may have cut a secret in two, so the edges of each cut are masked too.
import { createMasker, type Form, LEAST_SECRET_CHARS } from "../../masking.ts";
import { BODY_CHARS } from "../../report.ts";
import { heldSecrets } from "./held.ts";

/** How results mark what they leave out: a gap or a sentence in brackets on a line of its own, or an ellipsis in a line. */
const CUT = /(\n\[(?:… [^\n]*|\w+ [^\n]*\.)\]\n?|…)/;
const LEAST_AT_CUT = 4;
/** Where a text may simply end, a few more characters can match by chance. */
export const CHANCE_CHARS = 4;
/** The server reads these back, or they are no text. */
const UNMASKED_KEYS = ["branch", "marker", "claim", "image"];

/** Replaces the longest end of a secret that the text starts with. */
function maskStart(text: string, forms: Form[], least: number): string {
  let best = { length: 0, mask: "" };
  const start = text.slice(0, least);
  if (start.length < least) return text;
  for (const { text: secret, mask } of forms) {
    let at = secret.indexOf(start, 1);
    while (at >= 0 && !text.startsWith(secret.slice(at))) at = secret.indexOf(start, at + 1);
    if (at >= 0 && secret.length - at > best.length) best = { length: secret.length - at, mask };
  }
  return best.mask + text.slice(best.length);
}

function maskPiece(piece: string, forms: Form[], cut: { before: boolean; after: boolean }): string {
  const around =
    cut.before && cut.after && piece.length >= LEAST_AT_CUT && forms.find(({ text }) => text.includes(piece));
  if (around) return around.mask;
  const masked = createMasker(forms).end(piece, cut.after ? 0 : CHANCE_CHARS);
  return maskStart(masked, forms, cut.before ? LEAST_AT_CUT : LEAST_SECRET_CHARS);
}

export function maskText(text: string, forms = heldSecrets().forms): string {
  if (forms.length === 0) return text;
  // A secret may have a cut's mark in it, so those that do are masked before the text is split.
  const marked = forms.filter((form) => CUT.test(form.text));
  const parts = createMasker(marked).end(text, CHANCE_CHARS).split(CUT);
  // A file's line that fills a whole result is cut with no mark.
  const isFull = text.length >= BODY_CHARS - 1;
  const maskPart = (part: string, index: number) =>
    maskPiece(part, forms, { before: index > 0, after: index < parts.length - 1 || isFull });
  return parts.map(maskPart).join("");
}

/** Masks every text in a reply. */
export function maskReply(reply: unknown): unknown {
  if (typeof reply === "string") return maskText(reply);
  if (typeof reply !== "object" || reply === null || heldSecrets().forms.length === 0) return reply;
  if (Array.isArray(reply)) return reply.map(maskReply);
  const entries = Object.entries(reply);
  return Object.fromEntries(
    entries.map(([key, value]) => [key, UNMASKED_KEYS.includes(key) ? value : maskReply(value)]),
  );
}
