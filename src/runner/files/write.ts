import { UserError } from "../../errors.ts";
import type { FileOperation } from "../../protocol/files.ts";
import { createPace } from "./pace.ts";
import { realPath, resolvePath, statFile } from "./paths.ts";
import { store } from "./store.ts";

export const writeFile: FileOperation<"writeFile"> = async (
  { path, content, encoding, executable },
  cwd,
  beforeChange,
) => {
  if (path.endsWith("/")) throw new UserError(`${path} ends in a slash, so it names a directory. Add a file name.`);
  const data = encoding === "base64" ? decodeBase64(content) : Buffer.from(content);
  const file = resolvePath(path, cwd);
  const like = statFile(file);
  await store(
    new Map([[realPath(file), { data, like, executable }]]),
    createPace("Nothing was written. Try again."),
    beforeChange,
  );
  return { fields: { bytes: data.length }, body: `${like ? "Replaced" : "Created"} ${file}` };
};

/** Node's decoder skips what it does not understand, which would write a damaged file. */
function decodeBase64(content: string): Buffer {
  const digits = content.replace(/\s+/g, "").replace(/==?$/, "");
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) {
    throw new UserError("content is not valid base64. Send only the encoded bytes, or leave encoding out for text.");
  }
  return Buffer.from(digits, "base64");
}
