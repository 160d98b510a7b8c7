import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { openChannel } from "../../../src/sandbox/channel.ts";
import { createRailway } from "../../../src/sandbox/railway/railway.ts";
import { TIMING } from "../../../src/sandbox/railway/timing.ts";
import { createFakeRailway, settingsOf } from "../../support/railway/fake.ts";

export const FRESH = { options: {}, variables: {} };
const ECHO = "process.stdin.pipe(process.stdout)";

/** A fake, and a backend on it. `connect` gives another client, with other settings. */
export async function setUp({ transport = "intercept", settings, timing, ...options } = {}) {
  const fake = createFakeRailway(options);
  onTestFinished(fake.close);
  const env = await fake[transport]();
  const connect = (more) =>
    createRailway(
      { ...settingsOf(env), ...settings, ...more },
      { ...TIMING, bootPoll: 10, buildPoll: 10, gatewayPoll: 50, ...timing },
    );
  const railway = connect();
  return { fake, env, railway, connect, backend: railway.backend(fake.environmentId) };
}

/** Opens a pipe, and keeps what comes out of it. */
export async function open(backend, id, program = ECHO) {
  const closed = Promise.withResolvers();
  const seen = { text: "", reasons: [] };
  const { pipe, info } = await backend.open(id, program, {
    onText(text) {
      seen.text += text;
    },
    onClose(reason) {
      seen.reasons.push(reason);
      closed.resolve(reason);
    },
  });
  return { pipe, info, seen, closed: closed.promise };
}

/** Opens a channel to the real runner. It attaches, as for a tool call, unless `attach` is false. */
export async function connectTo(backend, id, { attach = true } = {}) {
  const runner = readFileSync(new URL("../../../dist/runner.cjs", import.meta.url), "utf8");
  const channel = await openChannel(id, { backend, runner, onClose() {} });
  onTestFinished(channel.close);
  const call = (name, request) => channel.call(name, request, { deadline: Date.now() + 40_000 });
  if (attach) await call("attach", { author: { name: "A", email: "a@example.com" } });
  const exec = (command) => call("exec", { jobId: randomUUID().slice(0, 8), command, waitSeconds: 30 });
  return { call, exec, close: channel.close };
}

export const count = (fake, operation) => fake.requests.filter((it) => it === operation).length;

/** What a promise rejects with. */
export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error("Expected a failure")),
    (error) => error,
  );
}
