import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf, UserError } from "../../errors.ts";
import type { Backend, Creation, SandboxInfo } from "../backend.ts";
import { findBubblewrap } from "./bubblewrap.ts";
import { createCheckpoints } from "./checkpoints.ts";
import { copyDisk, copySandboxDisk } from "./copy.ts";
import { createNetwork, whyOffline } from "./network.ts";
import { toPipe } from "./pipe.ts";
import type { NetworkException } from "./policy.ts";
import { attach, stop } from "./processes.ts";
import { readRecord, SandboxRecord, writeRecord } from "./records.ts";
import type { Secrets } from "./secrets.ts";
import { withStaging } from "./staging.ts";

export interface LocalSettings extends Secrets {
  networkAllow?: NetworkException[];
  /** The server's PATH, where bwrap, the network's programs and the tools for sandboxes are looked for. */
  path: string;
  /** How long background processes keep a sandbox up when it has no job and no server. */
  lingerSeconds?: number;
  /** How often the firewall of a sandbox in use catches up with addresses that have changed. */
  recheckMs?: number;
}

const ID = /^[0-9a-f-]{36}$/;
const RECORD = "sandbox.json";

function checkCreation({ options, variables }: Creation): void {
  const { idleTimeoutMinutes, region, cpu, memoryGB, ports } = options;
  const asked = { idleTimeoutMinutes: idleTimeoutMinutes || undefined, region, cpu, memoryGB, ports: ports?.[0] };
  const refused = Object.entries(asked).flatMap(([name, value]) => (value === undefined ? [] : [name]));
  if (refused.length > 0) {
    throw new UserError(
      `The local backend cannot honour ${refused.join(", ")}: its sandboxes share this machine, never expire and have no public URL. Leave that out, or use the Railway backend.`,
    );
  }
  // A NUL would end the value and start an option of bubblewrap's.
  const [bad] =
    Object.entries(variables).find(([name, value]) => !/^[^=\0]+$/.test(name) || value.includes("\0")) ?? [];
  if (bad !== undefined) throw new UserError(`${JSON.stringify(bad)} cannot be a variable: remove any "=" or NUL.`);
}

function gone(id: string): UserError {
  return new UserError(`There is no sandbox ${JSON.stringify(id)}. sandbox_list shows the live ones.`, "gone");
}

export async function createLocalBackend(settings: LocalSettings): Promise<Backend> {
  const { path, settingsFile, networkAllow = [], lingerSeconds = 600, recheckMs = 10_000 } = settings;
  const dataDir = resolve(settings.dataDir);
  const sandboxes = join(dataDir, "sandboxes");
  const stagingRoot = join(dataDir, "scratch");
  const checkpointRoot = join(dataDir, "checkpoints");
  const checkpoints = createCheckpoints(checkpointRoot, stagingRoot);
  const bwrap = await findBubblewrap(path, process.platform);
  const host = {
    dataDir,
    settingsFile,
    path,
    lingerSeconds,
    bwrap,
    network: createNetwork(path, networkAllow, recheckMs),
  };

  function explain(error: unknown): never {
    if (error instanceof UserError) throw error;
    throw new UserError(
      `The local backend failed: ${messageOf(error)}. Check that DATA_DIR (${dataDir}) is writable and has room, then try again.`,
    );
  }

  const exists = (id: string) => ID.test(id) && existsSync(join(sandboxes, id));

  /** Whatever fails because the sandbox was destroyed meanwhile is reported as that. */
  async function inSandbox<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    if (!exists(id)) throw gone(id);
    return work(join(sandboxes, id)).catch((error) => explain(exists(id) ? error : gone(id)));
  }

  const read = (id: string) => readRecord(join(sandboxes, id, RECORD), SandboxRecord);

  function describe(id: string, { createdAt, network }: SandboxRecord): SandboxInfo {
    const networkProblem = whyOffline(join(sandboxes, id));
    return {
      id,
      status: "running",
      createdAt,
      idleTimeoutMinutes: 0,
      network: networkProblem ? "none" : network,
      ...(networkProblem && { networkProblem }),
      previewUrls: [],
    };
  }

  const copySandbox = (id: string, to: string) =>
    inSandbox(id, async (folder) => {
      await copySandboxDisk(bwrap, folder, to);
      if (!exists(id)) throw gone(id);
    });

  const destroy = (id: string) =>
    inSandbox(id, (folder) =>
      withStaging(stagingRoot, async (staging) => {
        await rename(folder, join(staging, id));
        await stop(join(staging, id));
      }),
    );

  async function list(): Promise<SandboxInfo[]> {
    const ids = (await readdir(sandboxes)).filter((id) => ID.test(id));
    const found = await Promise.all(ids.map(async (id) => ({ id, record: await read(id) })));
    return found.flatMap(({ id, record }) => (record ? [describe(id, record)] : []));
  }

  async function create(creation: Creation): Promise<SandboxInfo> {
    checkCreation(creation);
    const { source, options, variables } = creation;
    const id = randomUUID();
    const network = options.networkIsolation ?? "ISOLATED";
    const record = await withStaging(stagingRoot, async (staging) => {
      const disk = join(staging, id, "disk");
      await mkdir(disk, { recursive: true });
      if (!source) await Promise.all(["root", "tmp"].map((name) => mkdir(join(disk, name))));
      else if ("forkOf" in source) await copySandbox(source.forkOf, disk);
      else await checkpoints.withDisk(source.checkpoint, (from) => copyDisk(bwrap, from, disk));
      await Promise.all(["attached", "running"].map((name) => writeFile(join(staging, id, name), "")));
      const record: SandboxRecord = { version: 1, createdAt: Date.now(), network, variables };
      await writeRecord(join(staging, id, RECORD), record);
      await rename(join(staging, id), join(sandboxes, id));
      return record;
    });
    try {
      (await attach(join(sandboxes, id), record, host)).destroy();
    } catch (error) {
      await destroy(id);
      throw error;
    }
    return describe(id, record);
  }

  for (const folder of [sandboxes, stagingRoot, checkpointRoot]) {
    await mkdir(folder, { recursive: true, mode: 0o700 }).catch(explain);
  }
  // Those that still run were started under other settings, or by a release that had no firewall.
  for (const id of await readdir(sandboxes).catch(explain)) await host.network.enforce(join(sandboxes, id));

  return {
    list: () => list().catch(explain),
    create: (creation) => create(creation).catch(explain),
    destroy,
    heartbeat: async () => {},
    checkpoints: () => checkpoints.list().catch(explain),
    checkpoint: (id, name) => checkpoints.save(name, (disk) => copySandbox(id, disk)).catch(explain),
    deleteCheckpoint: (name) => checkpoints.delete(name).catch(explain),
    open: (id, program, listener) =>
      inSandbox(id, async (folder) => {
        const record = await read(id);
        if (!record) throw gone(id);
        const socket = await attach(folder, record, host);
        const reason = () => (exists(id) ? new UserError("The program in the sandbox ended.", "dropped") : gone(id));
        try {
          if (record.network === "ISOLATED") await host.network.guard(folder, socket);
          if (socket.destroyed) throw reason();
        } catch (error) {
          socket.destroy();
          throw error;
        }
        socket.write(`${program}\0`);
        return { pipe: toPipe(socket, listener, reason), info: describe(id, record) };
      }),
  };
}
