import { at, textAt } from "./json.ts";
import { idText, isResponse, type Message, readMessage, requestIds } from "./message.ts";

/** Takes what the server sends on one stream, and on the streams that resume it. */
export interface Receiver {
  receive(text: string): void;
  /** Whether nothing more is expected. */
  done(): boolean;
  signal: AbortSignal;
  lastEventId?: string;
  retryMs?: number;
}

/** A message on its way to the server. */
export interface Call extends Receiver {
  message: Message;
  /** The ids that have had no answer yet. */
  owed: Set<string>;
  abort(): void;
}

/** `deliver` gets the server's own requests and notifications, and one answer for each id. */
export function createCall(message: Message, deliver: (reply: Message) => void): Call {
  const owed = new Set(requestIds(message));
  const controller = new AbortController();
  const wanted = (item: unknown) =>
    isResponse(item) ? owed.delete(idText(at(item, "id")) ?? "") : textAt(item, "method") !== undefined;
  return {
    message,
    owed,
    signal: controller.signal,
    abort: () => controller.abort(),
    done: () => owed.size === 0,
    receive(text) {
      const reply = readMessage(text);
      if (reply?.items.filter(wanted).length) deliver(reply);
    },
  };
}
