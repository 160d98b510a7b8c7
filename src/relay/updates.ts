import { UserError } from "../errors.ts";

/** Far more than one update and the `shallow` lines of a shallow clone take. */
const MOST_BYTES = 256 * 1024;
const ID = "[0-9a-f]{40}(?:[0-9a-f]{24})?";
const UPDATE = new RegExp(`^${ID} (${ID}) ([^\\0\\n]+)(?:\\0[^\\n]*)?\\n?$`);
const SHALLOW = new RegExp(`^shallow ${ID}\\n?$`);

export interface Update {
  commit: string;
  ref: string;
}

/**
 * Reads the ref updates that open a push, as pkt-lines up to a flush (gitprotocol-pack). Undefined means that more
 * bytes are needed. Anything else in their place, a push certificate included, is refused.
 */
export function parseUpdates(bytes: Buffer): Update[] | undefined {
  const updates: Update[] = [];
  for (let at = 0; at + 4 <= bytes.length; ) {
    const prefix = bytes.toString("latin1", at, at + 4);
    const length = Number.parseInt(prefix, 16);
    if (prefix === "0000") return updates;
    if (!/^[0-9a-f]{4}$/.test(prefix) || length <= 4 || at + length > MOST_BYTES) throw malformed();
    if (at + length > bytes.length) break;
    const line = bytes.toString("utf8", at + 4, at + length);
    const [, commit, ref] = UPDATE.exec(line) ?? [];
    if (commit && ref) updates.push({ commit, ref });
    else if (!SHALLOW.test(line)) throw malformed();
    at += length;
  }
  return undefined;
}

const malformed = () => new UserError("The push does not open with a plain list of ref updates.");
