import { UserError } from "../errors.ts";
import { createFrameReader, GREETING } from "../protocol/frames.ts";
import type { Attachment, Envelope, Operation, RelayResponse } from "../protocol/messages.ts";
import { createPeer, type Packet } from "../protocol/peer.ts";
import { withOperatorVariables } from "./environment.ts";
import { explainFailure } from "./failure.ts";
import { createOperations } from "./operations.ts";
import type { AskServer } from "./relay/listener.ts";
import { heldSecrets } from "./secrets/held.ts";
import { checkRequest } from "./secrets/requests.ts";
import { maskReply, maskText } from "./secrets/shown.ts";

/** The server speaks at least every five minutes, so after this long the socket is half-open. */
const SILENCE_MS = 15 * 60_000;

const write = (text: string) => new Promise<void>((resolve) => process.stdout.write(text, () => resolve()));
const leave = () => process.exit();

// The server sent this very program, so what it says has the types that both were built with.
const askServer: AskServer = (value, body) => {
  return peer.call("relay", { value, body }).reply as Promise<Packet & { value: RelayResponse }>;
};
let operations = createOperations(process.env, askServer);
let isAttached = false;
const peer = createPeer({
  write,
  handle(name, { value }, note) {
    if (name === "attach") useVariables((value as Envelope<"attach">).request);
    return perform(name as Operation, value as Envelope, (text) => note(maskText(text)));
  },
  onBroken: leave,
});

/** Before a server attaches, it only asks whose the sandbox is. Its variables then stay the same. */
function useVariables({ variables }: Attachment): void {
  if (!isAttached) operations = createOperations(withOperatorVariables(process.env, variables), askServer);
  isAttached = true;
}

async function perform<Name extends Operation>(name: Name, envelope: Envelope<Name>, note: (text: string) => void) {
  const { request, place, withinMs, ageMs } = envelope;
  try {
    const context = { place, deadline: Date.now() + withinMs, askedAt: Date.now() - ageMs, note };
    if (heldSecrets().forms.length > 0) await checkRequest(name, request);
    return { value: maskReply(await operations[name](request, context)) };
  } catch (error) {
    const { message, code } = explainFailure(error);
    throw new UserError(maskText(message), code);
  }
}

const read = createFrameReader(peer.receive);
const silence = setTimeout(leave, SILENCE_MS);
process.stdout.on("error", leave).write(`${GREETING}\n`);
process.stdin.setEncoding("utf8").on("end", leave);
process.stdin.on("data", (text: string) => {
  silence.refresh();
  read(text);
});
