import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { Socket } from "node:net";
import * as v from "valibot";

const SENT = "undici:client:sendHeaders";
const Sent = v.object({ headers: v.string(), socket: v.instance(Socket) });

/** How long the other end has to answer a close. */
const CLOSE_MS = 500;

/**
 * The WebSocket class for one exec, and a way to end it. The SDK cannot drop an ephemeral exec, and Node's WebSocket
 * waits for good on a peer that never answers its close, so this also finds the TCP socket underneath.
 */
export function createSockets() {
  const opened: WebSocket[] = [];
  const connections: Socket[] = [];
  /** The shell token of the latest WebSocket, which tells its handshake from any other request. */
  let token: string | undefined;

  function onSent(message: unknown) {
    if (token && v.is(Sent, message) && message.headers.startsWith("GET ") && message.headers.includes(token)) {
      connections.push(message.socket);
    }
  }

  function Tracked(url: string, protocols: string | string[] = []) {
    token = protocols.at(-1);
    const socket = new WebSocket(url, protocols);
    opened.push(socket);
    subscribe(SENT, onSent);
    for (const event of ["open", "error", "close"]) {
      socket.addEventListener(event, () => unsubscribe(SENT, onSent), { once: true });
    }
    return socket;
  }

  return {
    webSocketImpl: new Proxy(WebSocket, { construct: (_, [url, protocols]) => Tracked(url, protocols) }),
    release() {
      for (const socket of opened.splice(0)) socket.close();
      for (const connection of connections.splice(0)) setTimeout(() => connection.destroy(), CLOSE_MS).unref();
    },
  };
}
