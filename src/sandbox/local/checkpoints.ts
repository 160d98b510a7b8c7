import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../../errors.ts";
import type { CheckpointInfo } from "../backend.ts";
import { ifMissing, withLock } from "./host.ts";
import { CheckpointRecord, readRecord, writeRecord } from "./records.ts";
import { withStaging } from "./staging.ts";

const RECORD = "checkpoint.json";

/** Changes take the lock on `root` and readers of a disk share it, so no disk goes while it is being copied. */
export function createCheckpoints(root: string, stagingRoot: string) {
  const folderOf = (name: string) => join(root, createHash("sha256").update(name).digest("hex"));
  const read = (folder: string) => readRecord(join(folder, RECORD), CheckpointRecord);

  return {
    async list(): Promise<CheckpointInfo[]> {
      const records = await Promise.all((await readdir(root)).map((hash) => read(join(root, hash))));
      return records.flatMap((record) => (record ? [{ name: record.name, createdAt: record.createdAt }] : []));
    },

    save: (name: string, fill: (disk: string) => Promise<void>) =>
      withStaging(stagingRoot, async (staging) => {
        const folder = folderOf(name);
        const record: CheckpointRecord = { version: 1, name, createdAt: Date.now(), disk: randomUUID() };
        await mkdir(join(staging, record.disk));
        await fill(join(staging, record.disk));
        await withLock(root, "exclusive", async () => {
          await mkdir(folder, { recursive: true });
          await rename(join(staging, record.disk), join(folder, record.disk));
          // The old disk is the checkpoint until the record names the new one.
          await writeRecord(join(folder, RECORD), record);
          for (const entry of await readdir(folder)) {
            if (entry !== RECORD && entry !== record.disk) await rename(join(folder, entry), join(staging, entry));
          }
        });
      }),

    withDisk: (name: string, use: (disk: string) => Promise<void>) =>
      withLock(root, "shared", async () => {
        const record = await read(folderOf(name));
        if (!record)
          throw new UserError(`There is no checkpoint ${JSON.stringify(name)}. sandbox_list shows them all.`);
        await use(join(folderOf(name), record.disk));
      }),

    delete: (name: string) =>
      withStaging(stagingRoot, (staging) =>
        withLock(root, "exclusive", async () => {
          const record = await read(folderOf(name));
          await rename(folderOf(name), join(staging, "deleted")).catch(ifMissing);
          return record !== undefined;
        }),
      ),
  };
}
