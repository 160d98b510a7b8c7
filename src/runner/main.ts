import { createFrameReader, GREETING } from "../protocol/frames.ts";
import type { Envelope, Operation, RelayResponse } from "../protocol/messages.ts";
import { createPeer, type Packet } from "../protocol/peer.ts";
import { explainFailure } from "./failure.ts";
import { createOperations } from "./operations.ts";

/** The server speaks at least every five minutes, so after this long the socket is half-open. */
const SILENCE_MS = 15 * 60_000;

const write = (text: string) => new Promise<void>((resolve) => process.stdout.write(text, () => resolve()));
const leave = () => process.exit();

// The server sent this very program, so what it says has the types that both were built with.
const operations = createOperations(process.env, (value, body) => {
  return peer.call("relay", { value, body }).reply as Promise<Packet & { value: RelayResponse }>;
});
const peer = createPeer({
  write,
  handle: (name, { value }, note) => perform(name as Operation, value as Envelope, note),
  onBroken: leave,
});

async function perform<Name extends Operation>(name: Name, envelope: Envelope<Name>, note: (text: string) => void) {
  const { request, place, withinMs, ageMs } = envelope;
  try {
    const context = { place, deadline: Date.now() + withinMs, askedAt: Date.now() - ageMs, note };
    return { value: await operations[name](request, context) };
  } catch (error) {
    throw explainFailure(error);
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
