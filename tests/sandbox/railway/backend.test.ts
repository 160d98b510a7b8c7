import { expect, test } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { FRESH, failureOf, open, setUp } from "./setup.ts";

test("nothing is requested until it is needed", async () => {
  const { fake, railway } = await setUp();
  expect(railway.backend(await railway.resolveEnvironment({}))).toBe(railway.backend(fake.environmentId));
  expect(fake.requests).toEqual([]);
});

test("a listing holds only this environment's live sandboxes, among 2,000 destroyed, for one request", async () => {
  const { fake, backend } = await setUp({ tokenKind: "account" });
  const created = await backend.create(FRESH);
  fake.seedDestroyed(2000);
  await fake.addSandbox({ environmentId: fake.project.environments[1].id });
  fake.set({ bootMs: 60_000 });
  const starting = await fake.addSandbox();
  fake.requests.splice(0);
  expect(await backend.list()).toEqual([expect.objectContaining({ id: starting.id, status: "creating" }), created]);
  expect(fake.requests).toEqual(["sandboxes"]);
});

test("a heartbeat, a checkpoint, a fork and a destroy cost one request each, even for an unknown sandbox", async () => {
  const { fake, railway, backend } = await setUp();
  await railway.identify();
  const [a, b, c, d] = await Promise.all([1, 2, 3, 4].map(() => fake.addSandbox()));
  fake.requests.splice(0);
  await backend.heartbeat(a.id);
  await backend.checkpoint(b.id, "saved");
  await backend.create({ ...FRESH, source: { forkOf: c.id } });
  await backend.destroy(d.id);
  expect(fake.requests).toEqual(["sandboxHeartbeat", "sandboxCheckpointCreate", "sandboxCreate", "sandboxDestroy"]);
  expect(fake.sandboxes().map(({ id }) => id)).not.toContain(d.id);
});

test.each(["destroyed", "unknown"])("every operation on a sandbox that is %s says gone", async (kind) => {
  const { fake, backend } = await setUp();
  const created = await backend.create(FRESH);
  await fake.expire(created.id);
  const id = kind === "destroyed" ? created.id : "no-such-id";
  for (const act of [
    () => backend.checkpoint(id, "saved"),
    () => backend.create({ ...FRESH, source: { forkOf: id } }),
    () => backend.heartbeat(id),
    () => backend.destroy(id),
    () => open(backend, id),
  ]) {
    expect(await failureOf(act())).toMatchObject({ code: "gone", message: expect.stringContaining(id) });
  }
});

test("a checkpoint is listed without the template's, replaced by name, booted from and deleted", async () => {
  const { fake, backend } = await setUp();
  const { id } = await backend.create(FRESH);
  for (const text of ["old", "new"]) {
    await fake.run(id, `printf ${text} >note`);
    await backend.checkpoint(id, "saved");
  }
  expect(await backend.checkpoints()).toEqual([{ name: "saved", createdAt: expect.closeTo(Date.now(), -5) }]);
  await backend.destroy(id);
  const restored = await backend.create({ ...FRESH, source: { checkpoint: "saved" } });
  expect((await fake.run(restored.id, "cat note")).stdout).toBe("new");

  expect([await backend.deleteCheckpoint("saved"), await backend.deleteCheckpoint("saved")]).toEqual([true, false]);
  const error = await failureOf(backend.create({ ...FRESH, source: { checkpoint: "saved" } }));
  expect(error).toMatchObject({ code: undefined, message: expect.stringMatching(/not found.*sandbox_list/) });
});

test("a template's checkpoint can be neither deleted nor replaced", async () => {
  const { fake, backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const [build] = fake.builds();
  fake.requests.splice(0);
  expect(await backend.deleteCheckpoint(build.id)).toBe(false);
  await expect(backend.checkpoint(id, build.id)).rejects.toThrow(UserError);
  expect(fake.requests).toEqual([]);
});

test("a live sandbox on a later page of the listing is found", async () => {
  const { fake, backend } = await setUp({ pageSize: 50 });
  const created = await backend.create(FRESH);
  fake.seedDestroyed(120);
  fake.requests.splice(0);
  expect(await backend.list()).toEqual([created]);
  expect(fake.requests).toEqual(["sandboxes", "sandboxes", "sandboxes"]);
});
