import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { WebSocketServer } from "ws";

const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"];
/** Nothing listens here: msw answers in its place. */
const INTERCEPTED = "127.0.0.1:2226";
/** Made once, since each link of msw's adds a listener that is never removed. */
let link;

/** Serves the network on a real loopback port. */
export async function listen(network) {
  const sockets = new WebSocketServer({ noServer: true });
  const upgraded = new Set();
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const sent = await text(request).catch(() => "");
    if (!sent) return response.writeHead(400).end();
    const { status, headers, body } = await network.request(sent, request.headers);
    response.writeHead(status, headers).end(body);
  });

  server.on("upgrade", async (request, tcp, head) => {
    upgraded.add(tcp);
    tcp.on("error", () => {}).on("close", () => upgraded.delete(tcp));
    const attach = await network.handshake(request.url, request.headers["sec-websocket-protocol"].split(/,\s*/));
    if (!attach) return tcp.end("HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    sockets.handleUpgrade(request, tcp, head, (socket) => {
      const { message, closed } = attach({
        send: (data) => socket.send(data),
        close: (code, reason) => socket.close(code, reason),
        drop: () => socket.terminate(),
        // Frames are read and thrown away, so not even a close is answered. Only the end of TCP is noticed.
        freeze: () => tcp.removeAllListeners("data").resume(),
      });
      socket.on("message", (data, isBinary) => message(isBinary ? data : data.toString()));
      socket.on("error", () => {}).on("close", closed);
    });
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    host: `127.0.0.1:${server.address().port}`,
    stop() {
      for (const tcp of upgraded) tcp.destroy();
      server.close().closeAllConnections();
    },
  };
}

/** Serves the network inside this process, through msw. Other traffic passes only if it is for loopback. */
export async function intercept(network, otherHandlers) {
  const [{ http }, { ws }, { setupServer }] = await Promise.all([
    import("msw/http"),
    import("msw/ws"),
    import("msw/node"),
  ]);

  const graphql = http.post(`http://${INTERCEPTED}/graphql/v2`, async ({ request }) => {
    const { body, ...init } = await network.request(await request.text(), Object.fromEntries(request.headers));
    return new Response(body, init);
  });

  // msw opens a socket at once, so frames wait here for the handshake.
  link ??= ws.link(`ws://${INTERCEPTED}/ws/*`);
  const sockets = link.addEventListener("connection", ({ client, info }) => {
    const drop = () => client.close(1006, "");
    const attached = network.handshake(client.url.pathname, info.protocols).then((attach) =>
      attach
        ? attach({
            send: (data) => client.send(typeof data === "string" ? data : new Uint8Array(data).buffer),
            // msw delivers frames later, and would let a close overtake them.
            close: (code, reason) => setImmediate(() => client.close(code, reason)),
            drop,
            freeze() {},
          })
        : drop(),
    );
    client.addEventListener("message", ({ data }) =>
      attached.then((events) => events?.message(typeof data === "string" ? data : Buffer.from(data))),
    );
    client.addEventListener("close", () => attached.then((events) => events?.closed()));
  });

  const server = setupServer(graphql, sockets, ...otherHandlers);
  server.listen({
    // Only a callback that throws blocks every kind of request.
    onUnhandledFrame({ frame }) {
      const url = new URL(frame.data.request?.url ?? frame.data.connection.client.url);
      if (!LOOPBACK.includes(url.hostname) || url.host === INTERCEPTED) throw new Error(`A test asked for ${url}`);
    },
  });
  return { host: INTERCEPTED, stop: () => server.close() };
}
