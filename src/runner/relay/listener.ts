import { once } from "node:events";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../errors.ts";
import { type RelayRequest, type RelayResponse, STATE_DIR } from "../../protocol/messages.ts";
import type { Packet } from "../../protocol/peer.ts";
import { ensureFile } from "../state.ts";
import { parseTransfer, transferObject } from "./lfs.ts";

const RELAYS = `${STATE_DIR}/relays`;
/** Files of runners that were killed are cleared away beyond this many. */
const KEPT_FILES = 16;

export type AskServer = (request: RelayRequest, body: Packet["body"]) => Promise<Packet & { value: RelayResponse }>;

/** Opens the loopback port that carries git's HTTP and LFS objects to the server. Resolves to a function that announces it. */
export async function listenForGit(askServer: AskServer): Promise<(patterns: string[]) => string> {
  // A local sandbox can share the host's loopback, so the port alone must not be enough.
  const key = readFileSync("/proc/sys/kernel/random/uuid", "utf8").trim();
  let readable: string[] = [];

  async function serveLfsAgent(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const leaving = new AbortController();
    response.once("close", () => leaving.abort());
    const answer = await transferObject(parseTransfer(await text(request)), readable, askServer, leaving.signal);
    response.end(JSON.stringify(answer));
  }

  async function carry(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", url: path = "/", headers } = request;
    if (headers["x-relay-key"] !== key) return void response.writeHead(403).end();
    try {
      if (path === "/lfs") return await serveLfsAgent(request, response);
      const { value, body } = await askServer({ method, path, headers }, method === "POST" ? request : undefined);
      response.writeHead(value.status, value.headers);
      await pipeline(body ?? [], response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(403, { "content-type": "text/plain" }).end(`${messageOf(error)}\n`);
    }
  }

  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, carry);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  const port = typeof address === "object" ? address?.port : undefined;
  const file = `${RELAYS}/${Date.now()}-${process.pid}`;
  process.once("exit", () => rmSync(file, { force: true }));

  return (patterns) => {
    readable = patterns;
    if (!ensureFile(file, `${port} ${key} ${patterns.join(" ")}\n`)) return file;
    for (const old of readdirSync(RELAYS).sort().slice(0, -KEPT_FILES)) rmSync(`${RELAYS}/${old}`, { force: true });
    return file;
  };
}
