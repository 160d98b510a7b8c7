import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:fs";
import { open, rename, rm, writeFile } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import * as v from "valibot";
import { hasCode, UserError } from "../../errors.ts";
import { betweenFreezes } from "./freeze.ts";
import { HOST_ENV, ifMissing, lock, tryLock } from "./host.ts";
import init from "./init.sh";
import { type Network, UNCONNECTED } from "./network.ts";
import type { SandboxRecord } from "./records.ts";
import type { Secrets } from "./secrets.ts";
import supervisor from "./supervisor.sh";
import { describeView, ownEtc } from "./view.ts";

export interface Host extends Secrets {
  path: string;
  bwrap: string;
  lingerSeconds: number;
  network: Network;
}

const PATIENCE_MS = 35_000;

/** Node has no public way to hand a listening socket to a program that is not Node. */
const Listening = v.object({ _handle: v.object({ fd: v.number() }) });

/** A socket's path holds 107 bytes, so it is reached through a descriptor of its folder. */
async function withShortPath<T>(folder: string, use: (path: string) => Promise<T>): Promise<T> {
  const handle = await open(folder);
  return use(`/proc/self/fd/${handle.fd}`).finally(() => handle.close());
}

/** Resolves to undefined when the sandbox is not running. */
function dial(folder: string): Promise<Socket | undefined> {
  return withShortPath(folder, async (path) => {
    const socket = connect(`${path}/socket`);
    try {
      await once(socket, "connect");
      return socket.on("error", () => {});
    } catch (error) {
      if (hasCode(error, "ECONNREFUSED") || hasCode(error, "EAGAIN")) return undefined;
      return ifMissing(error);
    }
  });
}

/** The supervisor inherits `running`, the descriptor of the lock that lets only one of them exist. */
async function start(folder: string, record: SandboxRecord, host: Host, running: number): Promise<void> {
  const { options, links } = describeView(folder, record, host);
  await Promise.all([
    // In a file, the variables stay out of the host's process list.
    writeFile(join(folder, "arguments"), `${options.join("\0")}\0`),
    ...Object.entries(ownEtc(record)).map(([name, content]) => writeFile(join(folder, `etc.${name}`), content)),
    rm(join(folder, "socket.bound"), { force: true }),
  ]);
  const network = record.network === "ISOLATED" ? await host.network.prepare(folder) : UNCONNECTED;
  const args = [host.bwrap, String(host.lingerSeconds), ...network];
  const command = ["/bin/bash", "--norc", "-c", init, "sandbox-init", ...links];

  const [said, errors] = await withShortPath(folder, async (path) => {
    const server = createServer().listen(`${path}/socket.bound`);
    try {
      await once(server, "listening");
      // Closing unlinks the name that was bound.
      await rename(`${path}/socket.bound`, `${path}/socket.new`);
      const child = spawn("bash", ["--norc", "-c", supervisor, "sandbox-supervisor", ...args, ...command], {
        cwd: folder,
        env: HOST_ENV,
        detached: true,
        stdio: ["ignore", "pipe", "pipe", v.parse(Listening, server)._handle.fd, running],
      });
      child.unref();
      return Promise.all([
        child.stdout && text(child.stdout),
        child.stderr && text(child.stderr),
        once(child, "spawn"),
      ]);
    } finally {
      server.close();
    }
  });
  if (said !== "ready\n") throw new Error(`the sandbox did not start: ${errors?.trim() || "no reason was given"}`);
}

async function dialOrStart(folder: string, record: SandboxRecord, host: Host): Promise<Socket> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
    const socket = await dial(folder);
    if (socket && !socket.destroyed) return socket;
    const running = await tryLock(join(folder, "running"), "exclusive", 0.05);
    if (running) await start(folder, record, host, running.fd).finally(() => running.close());
  }
  throw new UserError("The sandbox runs but takes no connection. Try again, or destroy it.");
}

/** Starts the sandbox unless it runs, and keeps it up until the socket closes. */
export async function attach(folder: string, record: SandboxRecord, host: Host): Promise<Socket> {
  const attached = await lock(join(folder, "attached"), "shared");
  try {
    return await betweenFreezes(folder, async () => {
      const socket = await dialOrStart(folder, record, host);
      return socket.once("close", () => attached.close());
    });
  } catch (error) {
    await attached.close();
    throw error;
  }
}

/** Resolves once every process of the sandbox has ended. */
export async function stop(folder: string): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
    // Opened for reading too, a FIFO takes the line whether or not a supervisor listens.
    await writeFile(join(folder, "stop"), "\n", { flag: constants.O_RDWR }).catch(ifMissing);
    const running = await tryLock(join(folder, "running"), "exclusive", 0.2);
    if (running) return running.close();
  }
  throw new Error("the sandbox's processes did not end");
}
