import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { findBubblewrap } from "../../../src/sandbox/local/bubblewrap.ts";
import { createLocalBackend } from "../../../src/sandbox/local/local.ts";
import { connect, ECHO, EVENTUALLY, FRESH, processesOf, put, setUp, shell, temporaryFolder } from "./support.ts";

test("says how to get bubblewrap when it is missing, broken or not for this system", async () => {
  const folder = temporaryFolder();
  const start = () => createLocalBackend({ dataDir: folder, path: folder });
  await expect(start()).rejects.toThrow(/not on PATH.*apt-get install bubblewrap.*RAILWAY_TOKEN/);
  put(join(folder, "bwrap"), "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1");
  await expect(start()).rejects.toThrow(/cannot make the namespaces.*No permissions.*Railway/);
  put(join(folder, "bwrap"), "#!/no/such/shell");
  await expect(start()).rejects.toThrow(UserError);
  await expect(findBubblewrap(process.env.PATH, "darwin")).rejects.toThrow(/only on Linux.*Railway/);
});

test("lists a sandbox from its creation to its destruction", async () => {
  const { backend, dataDir } = await setUp();
  const info = await backend.create({ ...FRESH, options: { idleTimeoutMinutes: 0 }, preferredIdleMinutes: 5 });
  expect(info).toMatchObject({ status: "running", idleTimeoutMinutes: 0, previewUrls: [] });
  await backend.heartbeat(info.id);
  expect(await backend.list()).toEqual([info]);
  await backend.destroy(info.id);
  expect(await backend.list()).toEqual([]);
  expect(readdirSync(dataDir, { recursive: true }).sort()).toEqual(["checkpoints", "sandboxes", "scratch"]);
  await expect(backend.destroy(info.id)).rejects.toMatchObject({ code: "gone" });
});

test("refuses options and variables that it cannot honour", async () => {
  const { backend } = await setUp();
  for (const [name, value] of Object.entries({
    idleTimeoutMinutes: 5,
    region: "eu",
    cpu: 1,
    memoryGB: 2,
    ports: [80],
  })) {
    await expect(backend.create({ ...FRESH, options: { [name]: value } })).rejects.toThrow(`cannot honour ${name}:`);
  }
  for (const variables of [{ A: "a\0--bind\0/\0/mnt" }, { "A=B": "c" }, { "": "c" }]) {
    await expect(backend.create({ ...FRESH, variables })).rejects.toThrow("cannot be a variable");
  }
  expect(await backend.list()).toEqual([]);
});

test("never takes an id for a path", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  for (const bad of ["", ".", "..", "../checkpoints", `${id}/disk`, `../sandboxes/${id}`, "\0"]) {
    await expect(backend.destroy(bad)).rejects.toMatchObject({ code: "gone" });
    await expect(connect(backend, bad, ECHO)).rejects.toMatchObject({ code: "gone" });
    await expect(backend.checkpoint(bad, "a")).rejects.toMatchObject({ code: "gone" });
    await expect(backend.create({ ...FRESH, source: { forkOf: bad } })).rejects.toMatchObject({ code: "gone" });
  }
  expect(await backend.list()).toHaveLength(1);
});

test("carries text both ways through many pipes at once", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const echo = async (mark) => {
    const program = await connect(backend, id, ECHO);
    const sent = `${mark}€😀\0\r\n`.repeat(100_000);
    await program.pipe.write(sent);
    await expect.poll(() => program.text.length, EVENTUALLY).toBe(sent.length);
    program.pipe.close();
    return program.text === sent;
  };
  expect(await Promise.all(["a", "b", "c", "d"].map(echo))).toEqual([true, true, true, true]);
});

test("tells the listener why a pipe closed, unless the caller closed it", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const [ending, closed, open] = await Promise.all(["0", ECHO, ECHO].map((program) => connect(backend, id, program)));
  expect(await ending.closed).toMatchObject({ code: "dropped" });
  await ending.pipe.write("too late");
  closed.pipe.close();
  await backend.destroy(id);
  expect(await open.closed).toMatchObject({ code: "gone" });
  expect(await Promise.race([closed.closed, "silent"])).toBe("silent");
});

test("destroy ends every process and deletes everything, following no link", async () => {
  const { backend, dataDir } = await setUp();
  const outside = temporaryFolder();
  put(join(outside, "kept"), "kept");
  const { id } = await backend.create(FRESH);
  const made = await shell(
    backend,
    id,
    `set -e; (trap '' TERM HUP; setsid sleep 600 &>/dev/null &)
    mkdir -p shut/in; ln -s ${outside} shut/in/link; chmod 0 shut/in shut
    for i in {1..25}; do mkdir ${"d".repeat(200)}; cd d*; done; chmod 0 /root; echo made`,
  );
  expect(made).toBe("made");
  expect(processesOf(id)).not.toEqual([]);
  await backend.destroy(id);
  expect(processesOf(id)).toEqual([]);
  expect(readdirSync(join(dataDir, "scratch"))).toEqual([]);
  expect(existsSync(join(outside, "kept"))).toBe(true);
});

test("a sandbox that cannot start is reported with the cause, and not kept", async () => {
  const folder = temporaryFolder();
  put(join(folder, "bwrap"), `#!/bin/sh\n[ "$1" != --args ] || { echo 'bwrap: no more mounts' >&2; exit 1; }`);
  const { backend } = await setUp({ path: folder });
  await expect(backend.create(FRESH)).rejects.toThrow(/did not start: bwrap: no more mounts/);
  expect(await backend.list()).toEqual([]);
});

test("opens the stored format of version 1, and refuses to guess at another", async () => {
  const { backend, dataDir } = await setUp();
  const id = "00000000-0000-4000-8000-000000000001";
  const folder = join(dataDir, "sandboxes", id);
  const file = join(folder, "sandbox.json");
  put(file, '{"version":1,"createdAt":1000,"network":"PRIVATE","variables":{"A":"b"}}');
  for (const name of ["attached", "running", "disk/root/work", "disk/tmp/other"]) put(join(folder, name), "");
  expect(await backend.list()).toMatchObject([{ id, createdAt: 1000, network: "PRIVATE" }]);
  expect(await shell(backend, id, "echo $A $(ls work)")).toBe("b work");
  writeFileSync(file, readFileSync(file, "utf8").replace('"version":1', '"version":2'));
  await expect(backend.list()).rejects.toThrow("newer release");
});
