import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, readFileSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFile } from "../../../src/runner/files/write.ts";
import { contents, folderWith } from "./folder.ts";

test("a write makes the parents, counts bytes and leaves nothing else", async () => {
  const cwd = folderWith();
  const name = "n".repeat(255);
  expect((await writeFile({ path: `a/b/${name}`, content: "é\r\n" }, cwd)).fields).toEqual({ bytes: 4 });
  expect(contents(cwd)).toEqual({ a: null, "a/b": null, [`a/b/${name}`]: "é\r\n" });
});

test.each([
  [0o750, undefined, 0o750],
  [0o640, true, 0o750],
  [0o755, false, 0o644],
])("mode %i with executable %s becomes %i", async (before, executable, after) => {
  const cwd = folderWith({ f: "old" });
  chmodSync(join(cwd, "f"), before);
  await writeFile({ path: "f", content: "new", executable }, cwd);
  expect(statSync(join(cwd, "f")).mode & 0o7777).toBe(after);
});

test.runIf(process.getuid() === 0)("the owner and the set-id bits stay", async () => {
  const cwd = folderWith({ f: "old" });
  chownSync(join(cwd, "f"), 33, 34);
  chmodSync(join(cwd, "f"), 0o6755);
  await writeFile({ path: "f", content: "new" }, cwd);
  expect(statSync(join(cwd, "f"))).toMatchObject({ uid: 33, gid: 34, mode: 0o106755 });
});

test("a symlink is written through, even when its target is missing", async () => {
  const cwd = folderWith();
  symlinkSync("deep/target", join(cwd, "link"));
  for (const content of ["first", "second"]) {
    await writeFile({ path: "link", content }, cwd);
    expect(readFileSync(join(cwd, "deep/target"), "utf8")).toBe(content);
    expect(readlinkSync(join(cwd, "link"))).toBe("deep/target");
  }
});

test.each(["AP/+AQ==", "AP/+\r\nAQ==\n", "AP_-AQ"])("base64 %j is decoded", async (content) => {
  const cwd = folderWith();
  await writeFile({ path: "f", content, encoding: "base64" }, cwd);
  expect([...readFileSync(join(cwd, "f"))]).toEqual([0, 255, 254, 1]);
});

test.each([
  [{ content: "not base64!", encoding: "base64" }, /base64/],
  [{ content: "AAAAA", encoding: "base64" }, /base64/],
  [{ content: "AA==AA==", encoding: "base64" }, /base64/],
  [{ path: "pipe" }, /FIFO/],
  [{ path: "." }, /directory/],
  [{ path: "new/" }, /directory/],
  [{ path: "f/below" }, /ENOTDIR/],
])("%j is refused, and nothing changes", async (request, cause) => {
  const cwd = folderWith({ f: "old" });
  execFileSync("mkfifo", ["pipe"], { cwd });
  await expect(writeFile({ path: "f", content: "", ...request }, cwd)).rejects.toThrow(cause);
  expect(contents(cwd)).toEqual({ f: "old", pipe: null });
});
