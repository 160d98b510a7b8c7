import { createHash } from "node:crypto";
import { UserError } from "../errors.ts";
import type { LfsObject } from "./policy.ts";

/**
 * Passes an object's bytes on, and the last of them only once all have proved to be that object. So storage never
 * gets a whole upload with other content, nor bytes beyond the length that was declared.
 */
export async function* exactly({ oid, size }: LfsObject, source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  const last: Buffer[] = [];
  let seen = 0;
  for await (const chunk of source) {
    seen += chunk.length;
    if (seen > size) break;
    hash.update(chunk);
    if (seen < size) yield chunk;
    else if (chunk.length > 0) last.push(chunk);
  }
  if (seen !== size || hash.digest("hex") !== oid) {
    throw new UserError("The sandbox's copy of this LFS object is damaged. `git lfs fsck` names the file.");
  }
  yield* last;
}
