import { expect, test } from "vitest";
import { createFrameReader, encodeFrame, GREETING } from "../../src/protocol/frames.ts";
import { seeded } from "../support/random.ts";

function randomFrame(random) {
  const stream = random.int(0, 99_999);
  return random.pick([
    {
      kind: "message",
      json: JSON.stringify({ text: random.text(0, 20, ["a", "\n", "\r", "😀", "\u2028", " ", '"']) }),
    },
    { kind: "data", stream, bytes: Buffer.from(random.list(0, 50, () => random.int(0, 255))) },
    { kind: "ack", stream, count: random.int(0, 2 ** 20) },
    { kind: random.pick(["end", "abort", "cancel"]), stream },
  ]);
}

test("frames survive profile noise, CRLF and being cut anywhere", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const sent = random.list(0, 12, () => randomFrame(random));
    const noise = random.text(0, 5, ["Welcome", "\n", "{not json", "data 1 AAAA\n", "\u001b[1m"]);
    const text = `${noise}${GREETING}\n${sent.map(encodeFrame).join("")}`.replaceAll("\n", () =>
      random.pick(["\n", "\r\n"]),
    );
    const received = [];
    let greetings = 0;
    const read = createFrameReader(
      (frame) => received.push(frame),
      () => greetings++,
    );
    for (let at = 0, length; at < text.length; at += length) {
      length = random.int(1, 40);
      read(text.slice(at, at + length));
    }
    expect({ greetings, received }, `seed ${seed}`).toEqual({ greetings: 1, received: sent });
  }
});

test.each(["hello\n", "\n", "ack 1\n", "ack 1 -5\n", "data x AAAA\n", "x".repeat(200_000)])(
  "garbage %# is refused",
  (text) => {
    expect(() => createFrameReader(() => {})(text)).toThrow(/line/);
  },
);
