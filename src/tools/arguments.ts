import * as v from "valibot";

export const described = <Schema extends v.GenericSchema>(schema: Schema, description: string) =>
  v.pipe(schema, v.description(description));

export const wholeNumber = (least: number, most = Number.MAX_SAFE_INTEGER) => {
  const atLeast = v.pipe(v.number(), v.integer(), v.minValue(least));
  return most === Number.MAX_SAFE_INTEGER ? atLeast : v.pipe(atLeast, v.maxValue(most));
};

/** Counted with `Buffer.byteLength`, which unlike `v.maxBytes` copies nothing. */
const textUpTo = (bytes: number, advice: string) =>
  v.pipe(
    v.string(),
    v.check(
      (text) => Buffer.byteLength(text) <= bytes,
      () => `is over ${bytes.toLocaleString("en")} bytes. ${advice}`,
    ),
  );

/** Text that ends up in a path, an argument or a variable, none of which can hold a NUL. */
export const Word = v.pipe(
  textUpTo(100_000, "Put long text in a file with sandbox_write_file"),
  v.check((text) => !text.includes("\0"), "cannot hold a NUL character"),
);

export const NonEmpty = v.pipe(Word, v.nonEmpty("cannot be empty"));
export const Payload = textUpTo(5 * 1024 * 1024, "Send it in parts, or download it with sandbox_exec");
export const Flag = v.optional(v.boolean());

export const SandboxRef = described(
  NonEmpty,
  "Handle from repository_prepare, or a sandbox id (paths then start at /root)",
);
export const HandleRef = described(NonEmpty, "Handle from repository_prepare");
export const RepositoryRef = described(NonEmpty, "owner/name or URL");

export const DEFAULT_WAIT_SECONDS = 25;
export const WaitSeconds = v.optional(
  v.pipe(v.number(), v.minValue(0), v.maxValue(40), v.description("Default 25, at most 40")),
);

export const CREATION_OPTIONS = {
  idleTimeoutMinutes: v.optional(
    described(wholeNumber(0), "Until a repository sleeps, or a scratch sandbox is deleted. 0 is never"),
  ),
  networkIsolation: v.optional(v.picklist(["ISOLATED", "PRIVATE"])),
  region: v.optional(v.pipe(v.string(), v.trim(), v.toLowerCase(), v.maxLength(60))),
  cpu: v.optional(v.pipe(v.number(), v.gtValue(0))),
  memoryGB: v.optional(v.pipe(v.number(), v.gtValue(0))),
  ports: v.optional(
    described(v.pipe(v.array(wholeNumber(1, 65_535)), v.maxLength(10)), "Up to 10 public previews; needs PRIVATE"),
  ),
};
