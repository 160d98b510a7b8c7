import { expect, onTestFinished, test, vi } from "vitest";
import { CLAIM_VARIABLE } from "../../../src/protocol/messages.ts";
import { createGateway } from "../../../src/sandbox/railway/gateway.ts";
import { TIMING } from "../../../src/sandbox/railway/timing.ts";
import { connectTo, count, FRESH, failureOf, open, setUp } from "./setup.ts";

const FOR_GOOD = 3_600_000;
const NOT_READY = [{ at: "token" }, { at: "hello", code: 1008 }, { at: "command", code: 1008 }, { at: "exit" }];
const CROWDED = [
  { at: "hello", code: 4001 },
  { at: "command", code: 4001 },
];

test.each([...NOT_READY, ...CROWDED])("an exec that is turned away as %j is tried until it runs", async (way) => {
  const { fake, backend } = await setUp({ transport: "listen", turnAway: { ...way, ms: FOR_GOOD } });
  const { id } = await backend.create(FRESH);
  const connecting = connectTo(backend, id);
  await expect.poll(() => count(fake, "generateShellToken"), { timeout: 20_000 }).toBeGreaterThan(2);
  fake.set({ turnAway: undefined });
  expect((await (await connecting).exec("echo ran")).body).toBe("ran\n");
});

test.each(NOT_READY)("a new sandbox that stays not ready as %j is destroyed", async (way) => {
  const { fake, backend } = await setUp({ turnAway: { ...way, ms: FOR_GOOD }, timing: { gateway: 200 } });
  const { id } = await backend.create(FRESH);
  const error = await failureOf(connectTo(backend, id));
  expect(error).toMatchObject({ code: undefined, message: expect.stringMatching(/ran no command.*been destroyed/) });
  expect(fake.sandboxes()).toEqual([]);
});

test("in an image with no Node, a new sandbox is destroyed, and the error says why", async () => {
  const { fake, backend } = await setUp({ profile: "PATH=/nowhere" });
  const strangers = await fake.addSandbox();
  await expect(connectTo(backend, strangers.id)).rejects.toThrow(/code 127\)\. Try again/);
  await expect(connectTo(backend, (await backend.create(FRESH)).id)).rejects.toThrow(/destroyed.*node: not found/s);
  expect(fake.sandboxes().map(({ id }) => id)).toEqual([strangers.id]);
});

test("a sandbox that may hold work is never destroyed for turning execs away", async () => {
  const { fake, backend } = await setUp({ timing: { gateway: 200 } });
  const [used, strangers, crowded] = [
    await backend.create(FRESH),
    await fake.addSandbox(),
    await backend.create(FRESH),
  ];
  await connectTo(backend, used.id);
  fake.set({ turnAway: { at: "hello", code: 1008, ms: FOR_GOOD } });
  for (const { id } of [used, strangers]) await expect(connectTo(backend, id)).rejects.toThrow(/1008: Sandbox is not/);
  fake.set({ turnAway: { at: "hello", code: 4001, ms: FOR_GOOD } });
  await expect(connectTo(backend, crowded.id)).rejects.toThrow(/4001.*Too many sessions/);
  expect(fake.sandboxes()).toHaveLength(3);
});

test("nor is a new one in which an exec was once taken, and said nothing", async () => {
  const { fake, backend } = await setUp({ timing: { gateway: 200 } });
  const { id } = await backend.create(FRESH);
  (await open(backend, id)).pipe.close();
  fake.set({ turnAway: { at: "hello", code: 1008, ms: FOR_GOOD } });
  await expect(connectTo(backend, id)).rejects.toThrow("ran no command");
  expect(fake.sandboxes()).toHaveLength(1);
});

test("two minutes of refusals take nine attempts, and spare a sandbox that another server had time to use", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const destroy = vi.fn();
  const gateway = createGateway(destroy, TIMING);
  gateway.created("box");
  vi.advanceTimersByTime(TIMING.request);
  const gaps = [];
  for (;;) {
    const { retryMs } = await gateway.turnedAway("box", "starting", "closed");
    if (retryMs === undefined) break;
    gaps.push(retryMs / 1000);
    vi.advanceTimersByTime(retryMs);
  }
  expect(gaps).toEqual([1, 1, 2, 4, 8, 16, 32, 56]);
  expect(destroy).not.toHaveBeenCalled();
});

test("a sandbox that ends while it is turned away is gone", async () => {
  const { fake, backend } = await setUp({ goneAt: "exit", turnAway: { at: "hello", code: 1008, ms: FOR_GOOD } });
  const { id } = await backend.create(FRESH);
  const failure = failureOf(connectTo(backend, id));
  await expect.poll(() => count(fake, "generateShellToken"), { timeout: 20_000 }).toBeGreaterThan(1);
  await fake.expire(id);
  expect(await failure).toMatchObject({ code: "gone" });
});

test("routing may take longer than a request, and up to 100 s with the dial back", async () => {
  const { fake, backend } = await setUp({ routeMs: 2000, timing: { request: 1500 } });
  await connectTo(backend, (await backend.create(FRESH)).id);
  expect(count(fake, "generateShellToken")).toBe(1);
  expect(TIMING.route).toBeGreaterThan(100_000);
});

test.each(["kept", "dropped", "refused"])("variables arrive whole where RAILWAY_* names are %s", async (fate) => {
  const { backend } = await setUp({ reservedNames: fate });
  const value = "two words\n'$(id)' *";
  const { id } = await backend.create({ options: {}, variables: { [CLAIM_VARIABLE]: "claim", RAILWAY_OWN: value } });
  const { call, exec } = await connectTo(backend, id);
  expect((await call("identify", null)).claim).toBe("claim");
  expect((await exec('printf %s "$RAILWAY_OWN"; env | grep SANDBOX_MCP')).body).toBe(value);
});

test("a claim that release 0.1.0 gave is read", async () => {
  const { fake, backend } = await setUp();
  const { id } = await fake.addSandbox({ variables: { RAILWAY_SANDBOX_MCP_CLAIM: "old" } });
  const { call } = await connectTo(backend, id, { attach: false });
  expect((await call("identify", null)).claim).toBe("old");
});

const MISE = "/root/.local/share/mise";
/** Puts a shim ahead of the real Node, as mise does. */
const shim = (body) =>
  `mkdir -p ${MISE}/shims; printf '#!/bin/sh\\n%s\\nexec /opt/node/bin/node "$@"\\n' '${body}' >${MISE}/shims/node
  chmod +x ${MISE}/shims/node`;

test("mise's shim trusts /root in the plain image too, for the runner and for commands", async () => {
  const { fake, backend } = await setUp({ profile: `PATH=${MISE}/shims:$PATH` });
  const { id } = await fake.addSandbox();
  await fake.run(id, shim('[ "$MISE_TRUSTED_CONFIG_PATHS" = /root ] || exit 1'));
  const { exec } = await connectTo(backend, id);
  expect((await exec("node -p 6*7")).body).toBe("42\n");
});

test("a broken shim does not lock the sandbox, since the template's Node is tried next", async () => {
  const { fake, backend } = await setUp({ profile: `PATH=${MISE}/shims:$PATH` });
  const { id } = await fake.addSandbox();
  await fake.run(id, `${shim("exit 1")}; mkdir -p ${MISE}/installs/node; ln -s /opt/node ${MISE}/installs/node/22`);
  const { exec } = await connectTo(backend, id);
  expect((await exec("echo reached")).body).toBe("reached\n");
});
