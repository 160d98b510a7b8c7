import { serveExec } from "./exec.ts";
import { serveFiles } from "./files.ts";
import { errorBody, operationOf } from "./graphql.ts";
import { createLine } from "./line.ts";
import { isLive } from "./platform.ts";

const json = (body) => ({ status: 200, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

function failureOf({ status, retryAfter, location, error }) {
  if (error) return json(errorBody(error));
  const headers = { "content-type": "text/html", ...(retryAfter && { "retry-after": String(retryAfter) }) };
  if (location) headers.location = location;
  return { status, headers, body: `<html><body><h1>Error ${status}</h1></body></html>` };
}

/** What lies between a transport and the platform: latency, faults and the record of what passed. */
export function createNetwork({ platform, resolve, grants, options }) {
  const requests = [];
  const faults = [];
  const received = new Map();
  const connections = new Set();
  const closing = Promise.withResolvers();
  const [inward, outward] = [createLine(options.latencyMs / 2), createLine(options.latencyMs / 2)];
  const cross = (line) => new Promise((done) => line(done));

  function record(id, bytes) {
    if (!options.record) return;
    if (!received.has(id)) received.set(id, []);
    received.get(id).push(bytes);
  }

  /** Takes the operation's next fault, if it has one, and serves its delay or its hang. */
  async function suffer(operation, effect) {
    const fault = faults.find((it) => it.times > 0 && [operation, "*"].includes(it.operation));
    if (!fault) return { result: await effect() };
    fault.times--;
    const early = fault.after ? await effect() : undefined;
    if (fault.delayMs) await new Promise((done) => setTimeout(done, fault.delayMs).unref());
    if (fault.until) await fault.until;
    if (fault.hang) await closing.promise;
    if (fault.hang || fault.status || fault.error) return { fault: { status: 503, ...fault } };
    return { result: early ?? (await effect()) };
  }

  async function request(text, headers) {
    await cross(inward);
    const body = JSON.parse(text);
    const { operation } = operationOf(body.query);
    requests.push(operation);
    const { fault, result } = await suffer(operation, async () => {
      const answer = await resolve(body, headers);
      const created = answer.data?.sandboxCreate;
      if (created) record(created.id, Buffer.from(JSON.stringify(body.variables)));
      return answer;
    });
    await cross(outward);
    return fault ? failureOf(fault) : json(result);
  }

  /** `socket` is the transport's end: send, close, drop and freeze. Returns where it delivers its events. */
  function attach(socket, sandbox, serve) {
    let open = true;
    let frozen = false;
    const connection = {
      sandbox,
      send: (data) => open && outward(() => frozen || socket.send(data)),
      close(code, reason) {
        if (open) outward(() => frozen || socket.close(code, reason));
        open = false;
      },
      drop() {
        open = false;
        frozen = true;
        socket.drop();
      },
      freeze() {
        frozen = true;
        socket.freeze();
      },
      inject: (text) => session.inject?.(text),
    };
    const session = serve(connection, sandbox, { platform, options, record: (bytes) => record(sandbox.id, bytes) });
    for (const set of [connections, sandbox.connections]) set.add(connection);
    return {
      message: (data) => frozen || inward(() => open && session.message(data)),
      closed() {
        for (const set of [connections, sandbox.connections]) set.delete(connection);
        inward(() => {
          open = false;
          session.closed?.();
        });
      },
    };
  }

  /** Resolves to what attaches the socket, or to undefined if the handshake is refused. */
  async function handshake(path, protocols) {
    await cross(inward);
    const { result: grant } = await suffer("socket", () => grants.get(protocols.at(-1)));
    await cross(outward);
    const isExec = path === "/ws/exec";
    if (!grant || isExec !== (grant.scope === "shell")) return undefined;
    if (!isLive(grant.sandbox) && options.goneAt !== "exit") return undefined;
    return (socket) => attach(socket, grant.sandbox, isExec ? serveExec : serveFiles);
  }

  return { requests, faults, received, connections, request, handshake, close: closing.resolve };
}
