import type { Socket } from "node:net";
import type { Pipe, PipeListener } from "../backend.ts";

/** `reason` says why the other end closed. A write that fails resolves too: the listener hears of the close. */
export function toPipe(socket: Socket, listener: PipeListener, reason: () => Error): Pipe {
  const onText = (text: string) => listener.onText(text);
  const onClose = () => listener.onClose(reason());
  socket.setEncoding("utf8").on("data", onText).once("close", onClose);
  return {
    write: (text) => new Promise((resolve) => socket.write(text, () => resolve())),
    close() {
      socket.off("data", onText).off("close", onClose).destroy();
    },
  };
}
