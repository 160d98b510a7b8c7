import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  EVENTUALLY,
  FRESH,
  pathWithCopyHooks,
  put,
  setUp,
  shell,
  startServer,
  stoppedOf,
  temporaryFolder,
} from "./support.ts";

test("forks and checkpoints copy the disk as it is, without the variables or what links point to", async () => {
  const { backend } = await setUp();
  const outside = temporaryFolder();
  put(join(outside, "secret"), "the host's");
  const { id } = await backend.create({ ...FRESH, variables: { ORIGINAL: "yes" } });
  const describe = "find /root /tmp -mindepth 1 ! -type d -printf '%p %y %m %n %s %T@ %l\\n' | sort";
  const before = await shell(
    backend,
    id,
    `echo a >a; ln a hard; echo b >/tmp/b; echo c >shut; chmod 0 shut; mkfifo fifo
    mkdir fixed; echo d >fixed/d; chmod 500 fixed; ln -s ${outside} folder; ln -s ${outside}/secret file; ${describe}`,
  );
  expect(before).toContain("/root/file l");
  await backend.checkpoint(id, "saved");
  for (const source of [{ forkOf: id }, { checkpoint: "saved" }]) {
    const copy = await backend.create({ ...FRESH, source });
    expect(await shell(backend, copy.id, `${describe}; echo $ORIGINAL; echo changed >a`)).toBe(before);
  }
  expect(await shell(backend, id, "cat a")).toBe("a");
});

test("a checkpoint of any name is replaced, outlives its sandbox and can be deleted", async () => {
  const { backend, dataDir } = await setUp();
  const { id } = await backend.create(FRESH);
  const name = `../../sandboxes/${id}`;
  await backend.checkpoint(id, name);
  await shell(backend, id, "echo second >a");
  await Promise.all([backend.checkpoint(id, name), backend.checkpoint(id, name)]);
  await backend.destroy(id);
  expect(await backend.checkpoints()).toEqual([{ name, createdAt: expect.any(Number) }]);
  const [hash] = readdirSync(join(dataDir, "checkpoints"));
  expect(readdirSync(join(dataDir, "checkpoints", hash))).toHaveLength(2);
  const restore = () => backend.create({ ...FRESH, source: { checkpoint: name } });
  expect(await shell(backend, (await restore()).id, "cat a")).toBe("second");
  expect([await backend.deleteCheckpoint(name), await backend.deleteCheckpoint(name)]).toEqual([true, false]);
  await expect(restore()).rejects.toThrow("There is no checkpoint");
  expect(await backend.checkpoints()).toEqual([]);
});

test("a checkpoint succeeds while files come and go", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  await shell(
    backend,
    id,
    "while :; do mkdir -p churn/{1..20}; touch churn/{1..20}/{1..9}; rm -r churn; done &>/dev/null &",
  );
  for (let round = 0; round < 10; round++) await backend.checkpoint(id, `round ${round}`);
  expect(await backend.checkpoints()).toHaveLength(10);
});

test.each([
  [`echo "tar: a: Cannot write: No space left on device" >&2; exit 1`, "No space left"],
  ["exit 137", "the copy was interrupted"],
  ["kill -KILL $$", "killed by SIGKILL"],
])("a copy that fails keeps the old checkpoint, and the sandbox goes on: %s", async (failure, cause) => {
  const { backend, dataDir } = await setUp();
  const { id } = await backend.create(FRESH);
  await backend.checkpoint(id, "saved");
  const before = await backend.checkpoints();
  await shell(backend, id, "touch new; sleep 600 &>/dev/null &");
  const full = await setUp({ dataDir, path: pathWithCopyHooks({ frozen: failure }) });
  await expect(full.backend.checkpoint(id, "saved")).rejects.toThrow(cause);
  expect(stoppedOf(id)).toEqual([]);
  expect(await backend.checkpoints()).toEqual(before);
});

test("a server killed halfway through a fork leaves nothing listed, and its remains are swept", async () => {
  const { backend, dataDir } = await setUp();
  const { id } = await backend.create(FRESH);
  const path = pathWithCopyHooks({ copied: "kill -KILL $PPID" });
  const server = await startServer(
    { dataDir, path },
    `await backend.create({ ...FRESH, source: { forkOf: "${id}" } })`,
  );
  await expect.poll(() => server.signalCode, EVENTUALLY).toBe("SIGKILL");
  expect(await backend.list()).toMatchObject([{ id }]);
  expect(readdirSync(join(dataDir, "scratch"))).toHaveLength(1);
  await backend.create(FRESH);
  expect(readdirSync(join(dataDir, "scratch"))).toEqual([]);
});
