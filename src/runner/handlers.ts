import type { Operation, Place, Requests } from "../protocol/messages.ts";
import type { Replies } from "../protocol/replies.ts";

export interface Caller {
  deadline: number;
  /** Tells the server what the call is waiting for. */
  note(text: string): void;
}

export interface Context extends Caller {
  place: Place | undefined;
  /** When the tool call was made, by this machine's clock. */
  askedAt: number;
}

export type Handler<Request, Reply> = (request: Request, context: Context) => Reply | Promise<Reply>;
export type Handlers<Names extends Operation = Operation> = { [Name in Names]: Handler<Requests[Name], Replies[Name]> };
