import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { createFrameReader } from "../../src/protocol/frames.ts";
import { createPeer } from "../../src/protocol/peer.ts";
import { seeded } from "../support/random.ts";

const fail = (error) => {
  throw error;
};

/** Two peers over pipes that take one write a turn. `writes` are the caller's. */
function pair(handle, limits, onBroken = fail) {
  const writes = [];
  const caller = createPeer({
    write: (text) => turn(writes.push(text)).then(() => toCallee(text)),
    handle: fail,
    onBroken,
    limits,
  });
  const callee = createPeer({ write: (text) => turn().then(() => toCaller(text)), handle, onBroken });
  const [toCaller, toCallee] = [caller, callee].map((peer) => createFrameReader(peer.receive));
  return { caller, writes, call: (value, body) => caller.call("test", { value, body }).reply };
}

const echo = async (_name, packet) => packet;
const settle = async () => {
  for (let count = 0; count < 200; count++) await turn();
};

test("calls of any size, with and without bodies, each get their own reply", async () => {
  for (let seed = 0; seed < 15; seed++) {
    const random = seeded(seed);
    const { call } = pair(echo);
    const size = () => random.pick([0, 1, 24_576, 98_290 + random.int(0, 30), random.int(0, 1_500_000)]);
    const check = async (index) => {
      const chunks = random.chance(0.5) ? random.list(0, 3, () => randomBytes(size())) : undefined;
      const value = `${index}${chunks ? "" : random.pick(["x", "é", "😀", "\n"]).repeat(size() / 2)}`;
      const reply = await call(value, chunks && Readable.from(chunks));
      expect(reply.value === value, `seed ${seed}`).toBe(true);
      if (chunks) expect((await buffer(reply.body)).equals(Buffer.concat(chunks)), `seed ${seed}`).toBe(true);
    };
    await Promise.all(random.list(1, 8, check));
  }
});

test("a small call overtakes a large one, whose writes fill whole credits", async () => {
  const { call, writes } = pair(async () => ({ value: null }));
  const large = call("x".repeat(5_000_000));
  await turn();
  const before = writes.length;
  await call("small");
  expect(writes.length - before).toBeLessThan(5);
  await large;
  expect(writes.filter((text) => text.length % 16_384 !== 0).length).toBeLessThan(writes.length / 4);
});

test("a reader that stalls holds its source back, and one that leaves ends it", async () => {
  let produced = 0;
  const source = new Readable({
    read() {
      produced += 65_536;
      this.push(Buffer.alloc(65_536));
    },
  });
  const { body } = await pair(async () => ({ value: null, body: source })).call(null);
  await settle();
  expect(produced).toBeLessThan(1_500_000);
  body.destroy();
  await once(source, "close").catch(() => {});
  expect(source.destroyed).toBe(true);
});

test("a source that fails is an error for its reader, not a short body", async () => {
  const source = new Readable({ read: () => source.destroy(new Error("broken")) });
  const { body } = await pair(echo).call(null, source);
  await expect(buffer(body)).rejects.toThrow("broke off");
});

test("a sender that ignores the window breaks the protocol", () => {
  const peer = createPeer({ write: async () => {}, handle: () => new Promise(() => {}), onBroken: fail });
  peer.receive({ kind: "message", json: '{"id":1,"call":"relay","body":1}' });
  const flood = () => {
    for (let count = 0; count < 20; count++) peer.receive({ kind: "data", stream: 1, bytes: Buffer.alloc(100_000) });
  };
  expect(flood).toThrow("window");
});

test("closing fails the calls that wait, and those that come later", async () => {
  const { caller, call } = pair(() => new Promise(() => {}));
  const waiting = call(1);
  caller.close(new Error("closed"));
  await expect(waiting).rejects.toThrow("closed");
  await expect(call(2)).rejects.toThrow("closed");
});

test("streams that have ended but are not read yet still count against the limit", () => {
  const peer = createPeer({ write: async () => {}, handle: fail, onBroken() {} });
  const flood = () => {
    for (let stream = 1; stream < 100; stream++) {
      peer.receive({ kind: "message", json: `{"large":${stream}}` });
      if (stream > 1) peer.receive({ kind: "end", stream });
    }
  };
  expect(flood).toThrow("too many streams");
});

test.each([
  ["too long", "x".repeat(1_100_000)],
  ["in too many parts", Array.from({ length: 100_000 }, () => ({}))],
])("a reply that is %s is not parsed", async (_name, value) => {
  const broken = Promise.withResolvers();
  pair(async () => ({ value }), { bytes: 1_000_000, parts: 1000 }, broken.resolve).call(null);
  expect((await broken.promise).message).toContain("oversized");
});
