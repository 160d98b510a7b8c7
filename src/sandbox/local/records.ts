import { readFile, rename, writeFile } from "node:fs/promises";
import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { ifMissing } from "./host.ts";

// These are stored formats, described in docs/local.md: later releases must go on reading version 1.

export const SandboxRecord = v.object({
  version: v.literal(1),
  createdAt: v.number(),
  network: v.picklist(["ISOLATED", "PRIVATE"]),
  variables: v.record(v.string(), v.string()),
});
export type SandboxRecord = v.InferOutput<typeof SandboxRecord>;

export const CheckpointRecord = v.object({
  version: v.literal(1),
  name: v.string(),
  createdAt: v.number(),
  disk: v.pipe(v.string(), v.uuid()),
});
export type CheckpointRecord = v.InferOutput<typeof CheckpointRecord>;

export async function readRecord<T>(file: string, schema: v.GenericSchema<unknown, T>): Promise<T | undefined> {
  const text = await readFile(file, "utf8").catch(ifMissing);
  if (text === undefined) return undefined;
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), text);
  if (result.success) return result.output;
  throw new UserError(
    `${file} is damaged, or was written by a newer release. Upgrade the server, or move that folder out of DATA_DIR.`,
  );
}

export async function writeRecord(file: string, record: SandboxRecord | CheckpointRecord): Promise<void> {
  await writeFile(`${file}.new`, `${JSON.stringify(record)}\n`, { mode: 0o600, flush: true });
  await rename(`${file}.new`, file);
}
