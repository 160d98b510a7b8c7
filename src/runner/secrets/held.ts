// The repository's secrets belong to the runner's process, as its environment does. They are only ever in memory.
import { type Form, formsOf } from "../../masking.ts";
import { encode } from "../files/text.ts";

export interface Secrets {
  values: Record<string, string>;
  /** For decoded text. */
  forms: Form[];
  /** For bytes that are held as latin1, one character a byte. */
  byteForms: Form[];
}

function secretsOf(values: Record<string, string>): Secrets {
  const forms = formsOf(Object.entries(values));
  return { values, forms, byteForms: forms.map((form) => ({ ...form, text: encode(form.text) })) };
}

let held = secretsOf({});

export const heldSecrets = () => held;

export function holdSecrets(values: Record<string, string>): void {
  held = secretsOf(values);
}

/** The forms that occur in the bytes. */
export function formsIn(bytes: Buffer): Form[] {
  return held.byteForms.filter(({ text }) => bytes.includes(text, 0, "latin1"));
}
