import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { Socket } from "node:net";
import * as v from "valibot";

const SENT = "undici:client:sendHeaders";
/** An HTTP/1.1 handshake, which has its connection to itself. */
const Handshake = v.object({ headers: v.pipe(v.string(), v.startsWith("GET ")), socket: v.instance(Socket) });

/** How long the other end has to answer a close. */
const CLOSE_MS = 500;
const NORMAL_CLOSURE = 1000;

/**
 * The WebSocket class for one exec, and a way to end it. The SDK cannot drop an ephemeral exec, and Node's WebSocket
 * waits for good on a peer that never answers its close, so this also finds the TCP socket underneath.
 */
export function createSockets() {
  const opened: WebSocket[] = [];
  const connections: Socket[] = [];

  function connect(url: string, protocols: string[]): WebSocket {
    // The protocols hold the shell token, which tells this handshake from any other.
    function onSent(message: unknown) {
      if (v.is(Handshake, message) && protocols.every((protocol) => message.headers.includes(protocol))) {
        connections.push(message.socket);
      }
    }
    // On a connection that was kept alive, the handshake leaves before the constructor returns.
    subscribe(SENT, onSent);
    const socket = new WebSocket(url, protocols);
    // On Node 22, closing a socket that never opened fires `error`, on which the SDK closes it again, without end.
    const close = socket.close.bind(socket);
    socket.close = () => {
      socket.close = () => {};
      close(NORMAL_CLOSURE);
    };
    for (const event of ["open", "error", "close"]) socket.addEventListener(event, () => unsubscribe(SENT, onSent));
    opened.push(socket);
    return socket;
  }

  return {
    webSocketImpl: new Proxy(WebSocket, { construct: (_, [url, protocols]) => connect(url, protocols) }),
    release() {
      for (const socket of opened.splice(0)) socket.close();
      for (const connection of connections.splice(0)) setTimeout(() => connection.destroy(), CLOSE_MS).unref();
    },
  };
}
