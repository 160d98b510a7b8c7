// Undo stores a file with a placeholder for each secret, and fills the value in when it puts the file back.
import { maskOf } from "../../masking.ts";
import { formsIn, heldSecrets } from "./held.ts";

/** No file is likely to hold this by itself, not even this program's source. */
const TAG = "\0\x01secret ";
const PLACEHOLDER = new RegExp(`${TAG}(\\w+) (\\w+)\0`, "g");

/** Undefined if the bytes hold no secret. */
export function conceal(bytes: Buffer): Buffer | undefined {
  const forms = formsIn(bytes).sort((a, b) => b.text.length - a.text.length);
  if (forms.length === 0) return undefined;
  const placeholders = new Map(forms.map(({ text, name, kind }) => [text, `${TAG}${name} ${kind}\0`]));
  const any = new RegExp(forms.map(({ text }) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  return Buffer.from(
    bytes.toString("latin1").replace(any, (text) => placeholders.get(text) ?? ""),
    "latin1",
  );
}

/** Undefined if the bytes hold no placeholder. `missing` names the secrets that are no longer set. */
export function reveal(bytes: Buffer): { bytes: Buffer; missing: string[] } | undefined {
  if (!bytes.includes(TAG)) return undefined;
  const missing: string[] = [];
  const text = bytes.toString("latin1").replace(PLACEHOLDER, (_, name: string, kind: string) => {
    const forms = heldSecrets().byteForms.filter((form) => form.name === name);
    // A new value may need no escaping, and then it has only its plain form.
    const isSpelling = kind === "json" || kind === "url";
    const form = forms.find((one) => one.kind === kind) ?? (isSpelling ? forms[0] : undefined);
    if (!form) missing.push(name);
    return form?.text ?? maskOf(name);
  });
  return { bytes: Buffer.from(text, "latin1"), missing };
}
