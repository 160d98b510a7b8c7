// Undo stores a file with a placeholder for each secret, and fills the value in when it puts the file back.
import { createHash } from "node:crypto";
import { maskOf } from "../../masking.ts";
import { formsIn, heldSecrets } from "./held.ts";

/** With a NUL before it, no file is likely to hold this by itself, not even this program's source. */
export const TAG = "\x01secret ";
/** The variable's name, the form's kind, and the value's length and check byte. */
const PLACEHOLDER = new RegExp(`\0${TAG}(\\w+) (\\w+) (\\d+) (\\w+)\0`, "g");

/** Enough to notice that a value has changed, and too little to confirm a guess at it. */
const checkOf = (text: string) => createHash("sha256").update(text, "latin1").digest("hex").slice(0, 2);
const fits = (text: string, length: string, check: string) => text.length === Number(length) && checkOf(text) === check;

/** Undefined if the bytes hold no secret. */
export function conceal(bytes: Buffer): Buffer | undefined {
  const forms = formsIn(bytes).sort((a, b) => b.text.length - a.text.length);
  if (forms.length === 0) return undefined;
  const placeholders = new Map(
    forms.map(({ text, name, kind }) => [text, `\0${TAG}${name} ${kind} ${text.length} ${checkOf(text)}\0`]),
  );
  const any = new RegExp(forms.map(({ text }) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  return Buffer.from(
    bytes.toString("latin1").replace(any, (text) => placeholders.get(text) ?? ""),
    "latin1",
  );
}

export interface Revealed {
  bytes: Buffer;
  /** The secrets that are no longer set, and those that now have another value. */
  missing: string[];
  changed: string[];
}

export function reveal(stored: Buffer): Revealed {
  const missing: string[] = [];
  const changed: string[] = [];
  const fill = (_: string, name: string, kind: string, length: string, check: string) => {
    const forms = heldSecrets().byteForms.filter((form) => form.name === name);
    // A new value may need no escaping, and then it has only its plain form.
    const isSpelling = kind === "json" || kind === "url";
    const form = forms.find((one) => one.kind === kind) ?? (isSpelling ? forms[0] : undefined);
    if (!form) missing.push(name);
    else if (!fits(form.text, length, check)) changed.push(name);
    return form?.text ?? maskOf(name);
  };
  return { bytes: Buffer.from(stored.toString("latin1").replace(PLACEHOLDER, fill), "latin1"), missing, changed };
}

/** Whether the file is the one that was stored, with the values that the secrets had then. */
export function isOriginal(file: Buffer, stored: Buffer): boolean {
  const text = file.toString("latin1");
  let shift = 0;
  const fill = (placeholder: string, _name: string, _kind: string, length: string, check: string, at: number) => {
    const value = text.slice(at + shift, at + shift + Number(length));
    shift += Number(length) - placeholder.length;
    return fits(value, length, check) ? value : placeholder;
  };
  return stored.toString("latin1").replace(PLACEHOLDER, fill) === text;
}
