import { describe, expect, test } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { FRESH, failureOf, open, setUp } from "./setup.ts";

const soon = (read) => expect.poll(read, { timeout: 20_000, interval: 10 });
/** Why a pipe ended, whether `open` threw it or `onClose` was given it. */
const endOf = (opening) => opening.then(({ closed }) => closed).catch((error) => error);

describe.each(["intercept", "listen"])("through %s", (transport) => {
  test("a pipe costs one request, and carries text of any size both ways", async () => {
    const { fake, backend } = await setUp({ transport, latencyMs: 2 });
    const created = await backend.create(FRESH);
    fake.requests.splice(0);
    const { pipe, info, seen } = await open(backend, created.id);
    const text = "héllo 🌍\n".repeat(60_000);
    await pipe.write(text);
    await soon(() => seen.text.length).toBe(text.length);
    expect(seen.text === text).toBe(true);
    expect(info).toEqual(created);
    expect(fake.requests).toEqual(["generateShellToken"]);
  });

  test("the program arrives as written, and runs as root in /root with the creation's variables", async () => {
    const { backend } = await setUp({ transport });
    const { id } = await backend.create({ options: {}, variables: { GREETING: "a=b c" } });
    const awkward = `it's "$(id)" \`id\` \\ $HOME !\n`;
    const program = `const { env } = process;
      console.log(JSON.stringify([${JSON.stringify(awkward)}, process.getuid(), process.cwd(), env.HOME, env.GREETING]))`;
    const { seen, closed } = await open(backend, id, program);
    await closed;
    expect(JSON.parse(seen.text)).toEqual([awkward, 0, "/root", "/root", "a=b c"]);
  });

  test("close ends the program, reports nothing and spends nothing", async () => {
    const { fake, backend } = await setUp({ transport });
    const { id } = await backend.create(FRESH);
    const { pipe, seen } = await open(backend, id, "console.log(process.pid); setInterval(() => {}, 1000)");
    await soon(() => seen.text).toMatch(/\n/);
    const alive = async () => (await fake.run(id, `kill -0 ${seen.text}`)).exitCode === 0;
    expect(await alive()).toBe(true);
    fake.requests.splice(0);
    pipe.close();
    await soon(alive).toBe(false);
    await pipe.write("too late");
    expect([seen.reasons, fake.requests]).toEqual([[], []]);
  });

  test("close releases a half-open socket, and a write that was waiting on it", async () => {
    const { fake, backend } = await setUp({ transport });
    const { id } = await backend.create(FRESH);
    const [frozen, other] = [await open(backend, id), await backend.create(FRESH).then((it) => open(backend, it.id))];
    expect(fake.freezeSockets(id)).toBe(1);
    const writing = frozen.pipe.write("x".repeat(1_000_000));
    frozen.pipe.close();
    await writing;
    await soon(() => fake.openSockets(id)).toBe(0);
    await other.pipe.write("still here");
    await soon(() => other.seen.text).toBe("still here");
  });

  test("a later drop is reported once, and spends nothing", async () => {
    const { fake, backend } = await setUp({ transport });
    const { id } = await backend.create(FRESH);
    const { pipe, seen, closed } = await open(backend, id);
    await pipe.write("hello");
    await soon(() => seen.text).toBe("hello");
    fake.requests.splice(0);
    fake.dropSockets();
    expect(await closed).toBeInstanceOf(UserError);
    await pipe.write("too late");
    expect(seen.reasons.map(({ code }) => code)).toEqual(["dropped"]);
    expect(fake.requests).toEqual([]);
  });

  test("a program that fails is reported with the end of its stderr", async () => {
    const { fake, backend } = await setUp({ transport });
    const { id } = await backend.create(FRESH);
    fake.requests.splice(0);
    const program = "console.error('x'.repeat(50000) + ' the cause'); process.exitCode = 3";
    const reason = await endOf(open(backend, id, program));
    expect(reason).toBeInstanceOf(UserError);
    expect(reason.code).toBeUndefined();
    expect(reason.message).toMatch(/code 3.* the cause$/s);
    expect(reason.message.length).toBeLessThan(2500);
    expect(fake.requests).toEqual(["generateShellToken", "sandbox"]);
  });

  test.each([
    ["token", 0],
    ["socket", 1],
    ["exit", 1],
  ])("an expired sandbox is gone when Railway shows it at the %s", async (goneAt, lookUps) => {
    const { fake, backend } = await setUp({ transport, goneAt });
    const { id } = await backend.create(FRESH);
    await fake.expire(id);
    fake.requests.splice(0);
    expect(await endOf(open(backend, id))).toMatchObject({ code: "gone" });
    expect(fake.requests.filter((it) => it === "sandbox")).toHaveLength(lookUps);
  });

  test.each(["generateShellToken", "socket"])("a hang at %s ends in an error, and the next open works", async (at) => {
    const { fake, backend } = await setUp({ transport, timing: { request: 1500, route: 1500 } });
    const { id } = await backend.create(FRESH);
    fake.fail(at, { hang: true });
    const error = await failureOf(open(backend, id));
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(/no answer in .*Try again/);
    const { pipe, seen } = await open(backend, id);
    await pipe.write("ok");
    await soon(() => seen.text).toBe("ok");
  });

  test("a refused socket does not make a live sandbox gone", async () => {
    const { fake, backend } = await setUp({ transport });
    const { id } = await backend.create(FRESH);
    fake.fail("socket", { status: 429, times: 2 });
    const error = await failureOf(open(backend, id));
    expect(error).toBeInstanceOf(UserError);
    expect(error.code).toBeUndefined();
  });
});

test("a listed sandbox opens with one request, and an unknown one with two", async () => {
  const { fake, backend } = await setUp();
  const listed = await fake.addSandbox();
  await backend.list();
  const unknown = await fake.addSandbox();
  fake.requests.splice(0);
  await open(backend, listed.id);
  expect(fake.requests.splice(0)).toEqual(["generateShellToken"]);
  await open(backend, unknown.id);
  expect(fake.requests).toEqual(["sandbox", "generateShellToken"]);
});

test("a sandbox that is starting is waited for, and one that takes too long is pending", async () => {
  const { fake, backend } = await setUp({ bootMs: 400, timing: { request: 1500, bootPoll: 100 } });
  const { id } = await fake.addSandbox();
  await backend.list();
  const { seen, closed } = await open(backend, id, "console.log('ran')");
  await closed;
  expect(seen.text).toBe("ran\n");

  fake.set({ bootMs: 60_000 });
  const slow = await fake.addSandbox();
  fake.requests.splice(0);
  expect(await failureOf(open(backend, slow.id))).toMatchObject({ code: "pending" });
  expect(fake.requests).not.toContain("generateShellToken");
});

test("an expired sandbox whose socket hangs is gone", async () => {
  const { fake, backend } = await setUp({ goneAt: "socket", timing: { route: 1000 } });
  const { id } = await backend.create(FRESH);
  await fake.expire(id);
  fake.fail("socket", { hang: true });
  expect(await failureOf(open(backend, id))).toMatchObject({ code: "gone" });
});

test("a failed look-up never passes for gone", async () => {
  const { fake, backend } = await setUp({ goneAt: "exit" });
  const { id } = await backend.create(FRESH);
  await fake.expire(id);
  fake.fail("sandbox", { status: 500 });
  const reason = await endOf(open(backend, id));
  expect(reason).toBeInstanceOf(UserError);
  expect(reason.code).toBeUndefined();
});

test("no token of Railway's is sent into a sandbox", async () => {
  const { fake, backend, env } = await setUp({ record: true });
  const { id } = await backend.create(FRESH);
  const { seen, closed } = await open(backend, id, "console.log(process.env)");
  await closed;
  expect(fake.received(id).toString()).toContain("console.log(process.env)");
  expect(`${fake.received()}${seen.text}`).not.toContain(env.RAILWAY_TOKEN);
});
