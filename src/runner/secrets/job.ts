// How a job gets the secrets, and keeps them out of its log. Both travel in variables, which no disk holds.
import { createMasker, type Form } from "../../masking.ts";
import { heldSecrets } from "./held.ts";
import { CHANCE_CHARS } from "./shown.ts";

/**
 * Copies a job's output to its log in place of `cat`, as a process of the job's own, which outlives the runner. It is
 * run from its source, so it must use nothing from outside itself.
 */
function copyMasked(fs: typeof import("node:fs"), create: typeof createMasker, slack: number): void {
  const given = Object.entries(process.env).filter(([name]) => name.startsWith("JOB_MASK_"));
  const masker = create(given.map(([, json]): Form => JSON.parse(json ?? "")));
  const buffer = Buffer.alloc(65_536);
  // The wrapper knows a copier that is ready by this name, which also spares it from `pkill node`.
  process.title = "cat";
  for (let size = fs.readSync(0, buffer); size > 0; size = fs.readSync(0, buffer)) {
    fs.writeFileSync(1, masker.push(buffer.toString("latin1", 0, size)), "latin1");
  }
  fs.writeFileSync(1, masker.end("", slack), "latin1");
}

/** `variables` are for the wrapper. `exports` starts the command, after the login profile, and quotes no value. */
export function secretsForJob(): { variables: Record<string, string>; exports: string[] } {
  const { values, byteForms } = heldSecrets();
  const masking = byteForms.length > 0 && {
    JOB_MASKER: `(${copyMasked})(require("fs"), ${createMasker}, ${CHANCE_CHARS})`,
    JOB_MASKER_NODE: process.execPath,
    // One variable holds at most 128 KiB.
    ...Object.fromEntries(byteForms.map((form, index) => [`JOB_MASK_${index}`, JSON.stringify(form)])),
  };
  // Under their own names, they could upset the wrapper.
  const carried = Object.entries(values).map(([name, value]) => [`JOB_SECRET_${name}`, value]);
  return {
    variables: { ...Object.fromEntries(carried), ...masking },
    exports: Object.keys(values).map((name) => `export ${name}="$JOB_SECRET_${name}"; unset JOB_SECRET_${name}; `),
  };
}
