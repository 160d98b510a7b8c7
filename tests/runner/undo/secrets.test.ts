import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { createGit } from "../../../src/runner/git/run.ts";
import { holdSecrets } from "../../../src/runner/secrets/held.ts";
import { ensureStore, storeGit } from "../../../src/runner/undo/objects.ts";
import { addWithoutSecrets } from "../../../src/runner/undo/secrets.ts";

function newStore() {
  const home = mkdtempSync(join(tmpdir(), "undo-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const [folder, store] = [join(home, "work"), join(home, "store")];
  mkdirSync(folder);
  ensureStore(store);
  const git = storeGit(createGit(folder, { PATH: process.env.PATH }), store);
  holdSecrets({ KEY: "hush-value" });
  return { folder, store, git };
}

test("files that hold a secret and have not changed cost the next snapshot one git process in all", async () => {
  const { folder, store, git } = newStore();
  const paths = ["a", "b", "c"];
  for (const path of paths) writeFileSync(join(folder, path), `${path}=hush-value`);
  await addWithoutSecrets(git, store, paths, async () => "");
  const tree = await git.text(["write-tree"]);
  const text = vi.fn(git.text);
  await addWithoutSecrets({ ...git, text }, store, paths, async () => "");
  expect(text).toHaveBeenCalledOnce();
  expect(await git.text(["write-tree"])).toBe(tree);
});

test("a secret that a process writes while a snapshot is being taken does not stay in the store", async () => {
  const { folder, store, git } = newStore();
  writeFileSync(join(folder, ".env"), "KEY=");

  await addWithoutSecrets(git, store, [".env"], async (paths) => {
    // File times move in ticks of the kernel's clock.
    await sleep(20);
    writeFileSync(join(folder, ".env"), "KEY=hush-value");
    return git.text(["update-index", "--add", ...paths]);
  });
  expect(await git.text(["cat-file", "--batch-all-objects", "--batch"])).not.toContain("hush-value");
  expect(await git.text(["cat-file", "blob", ":.env"])).toMatch(/^KEY=.*KEY whole/);
});
