import { expect, test } from "vitest";
import { installJobOf } from "../../../src/sandbox/railway/toolchain.ts";
import { connectTo, FRESH, setUp } from "./setup.ts";

const PLAIN = { image: "debian", failBuilds: true };
const logOf = ({ call }, id) => call("jobOutput", { jobId: installJobOf(id), waitSeconds: 30 });

/** A sandbox from the plain image, whose install is under way until `release`. */
async function installing(options) {
  const world = await setUp({ ...PLAIN, ...options });
  const { id } = await world.backend.create(FRESH);
  await world.fake.run(id, "touch /tmp/slow-mirror");
  const channel = await connectTo(world.backend, id);
  const { notice } = (await channel.exec("true")).fields;
  return { ...world, id, channel, notice, release: (box = id) => world.fake.run(box, "rm /tmp/slow-mirror") };
}

test("in the plain image the steps run as a job, and each command's result says so until it ends", async () => {
  const { id, channel, notice, release } = await installing();
  expect(notice).toMatch(new RegExp(`plain image. Job ${installJobOf(id)} is installing PHP`));
  expect((await channel.exec("php --version")).fields).toMatchObject({ exitCode: 127, notice });
  expect((await channel.call("listJobs", null)).body).toContain("# Installs the toolchain");

  await release();
  const log = await logOf(channel, id);
  expect(log.body).toMatch(/== packages\n.*Inst php8\.4-cli.*== survey\n.*found php 8\.4/s);
  expect(log.fields.notice).toBeUndefined();
  expect((await channel.exec("php --version")).fields.exitCode).toBe(0);
});

test("the install is started by whichever server first works there, once, and not by a look", async () => {
  const { fake, backend, connect } = await setUp(PLAIN);
  const { id } = await backend.create(FRESH);
  const look = await connectTo(backend, id, { attach: false });
  expect((await look.call("listJobs", null)).fields.jobs).toBe(0);
  const replicas = await Promise.all([1, 2].map(() => connectTo(connect().backend(fake.environmentId), id)));
  await Promise.all(replicas.map(({ exec }) => exec("true")));
  expect((await logOf(look, id)).body.match(/== sources\n/g)).toHaveLength(1);
});

test("an install that a checkpoint cut off is taken up in the restored sandbox", async () => {
  const { backend, id, release } = await installing();
  await backend.checkpoint(id, "halfway");
  const restored = await backend.create({ ...FRESH, source: { checkpoint: "halfway" } });
  const channel = await connectTo(backend, restored.id);
  expect((await channel.exec("true")).fields.notice).toContain(installJobOf(restored.id));
  await release(restored.id);
  expect((await logOf(channel, restored.id)).body).toContain("found php 8.4");
});

test("an install that was stopped is said not to have finished", async () => {
  const { id, channel } = await installing();
  await channel.call("jobControl", { jobId: installJobOf(id), stop: true });
  expect((await channel.exec("true")).fields.notice).toMatch(/did not finish/);
});

test("the install goes on past a step that fails, logs why, and names what is missing", async () => {
  const { id, channel, release } = await installing({ mirrorDown: true });
  await release();
  const { body, fields } = await logOf(channel, id);
  expect(body).toMatch(/Failed to fetch\n== sources failed with code 100.*== node failed/s);
  expect(fields.notice).toContain("without node 22 (it has 24.1.0), git-lfs, php, composer, pnpm, yarn.");
});

test("on an Ubuntu the template has PHP 8.5. That is told once, and when a command is not found", async () => {
  const { fake, backend } = await setUp({ image: "ubuntu", settings: { packages: ["jq", "ripgrap"] } });
  const { exec } = await connectTo(backend, (await backend.create(FRESH)).id);
  const { body, fields } = await exec("php --version");
  expect(fake.sandboxes()[0].input.template).toBeDefined();
  expect(body).toContain("PHP 8.5");
  expect(fields.notice).toContain("without php 8.4 (it has 8.5.1), ripgrap (in SANDBOX_PACKAGES).");
  expect((await exec("true")).fields.notice).toBeUndefined();
  expect((await exec("ripgrap")).fields.notice).toBe(fields.notice);
});

test("a sound template's sandbox and a stranger's get no job and no notice", async () => {
  const { fake, backend } = await setUp({ image: "debian" });
  for (const { id } of [await backend.create(FRESH), await fake.addSandbox()]) {
    const { call, exec } = await connectTo(backend, id);
    expect((await exec("no-such-command")).fields.notice).toBeUndefined();
    expect((await call("listJobs", null)).fields.jobs).toBe(1);
  }
});
