import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BODY_CHARS } from "../../../src/report.ts";
import { listFiles } from "../../../src/runner/files/list.ts";
import { folderWith, git, mixedRepository, put, repositoryWith, SELECTIONS } from "./folder.ts";

const list = async (cwd, request = {}) => (await listFiles(request, cwd)).body.split("\n");

test("paths and globs select the files that people mean", async () => {
  const cwd = mixedRepository();
  for (const [request, files] of SELECTIONS)
    expect.soft(await list(cwd, request), JSON.stringify(request)).toEqual(files);
  expect(await list(cwd, { glob: `${cwd}/src/*.ts` })).toEqual(["src/b.ts"]);
});

test("a folder outside any repository is listed, with the repositories in it", async () => {
  const cwd = folderWith({ ".gitignore": "*.log", "a.log": "", empty: "", "work/app/a.ts": "" });
  git(join(cwd, "work/app"), "init");
  expect(await list(cwd)).toEqual([".gitignore", "empty", "work/app/a.ts"]);
  expect(await list(cwd, { glob: "*.ts" })).toEqual(["work/app/a.ts"]);
  expect(await list(folderWith(), { path: join(cwd, "work") })).toEqual([`${cwd}/work/app/a.ts`]);
});

test("odd names stay one to a line", async () => {
  const cwd = repositoryWith({ "-x": "", "a b": "", "é:1": "", "two\nlines": "" });
  writeFileSync(Buffer.concat([Buffer.from(`${cwd}/`), Buffer.of(0xe9)]), "");
  expect(await list(cwd)).toEqual(['"two\\nlines"', "-x", "a b", "é:1", "\ufffd"]);
});

test("a dangling symlink is listed, and the files of a folder that became a file are not", async () => {
  const cwd = repositoryWith({ "d/f": "" });
  rmSync(join(cwd, "d"), { recursive: true });
  put(cwd, { d: "" });
  symlinkSync("missing", join(cwd, "link"));
  expect(await list(cwd)).toEqual(["d", "link"]);
});

test("a file in conflict is listed once", async () => {
  const cwd = repositoryWith({ f: "1" });
  put(cwd, { f: "2" });
  git(cwd, "stash");
  put(cwd, { f: "3" });
  git(cwd, "commit", "-am", "Change");
  expect(() => git(cwd, "stash", "pop")).toThrow();
  expect(await list(cwd)).toEqual(["f"]);
});

test("a submodule that is not checked out says so", async () => {
  const cwd = mixedRepository();
  git(cwd, "submodule", "deinit", "--force", "lib/sub");
  expect(await list(cwd, { path: "lib" })).toEqual(["lib/sub/ (submodule, not checked out)"]);
});

test("a long listing is cut, and says how to narrow it", async () => {
  const cwd = folderWith(
    Object.fromEntries(Array.from({ length: 400 }, (_, index) => [`${index}`.padEnd(200, "x"), ""])),
  );
  const { fields, body } = await listFiles({}, cwd);
  expect(body.length).toBeLessThanOrEqual(BODY_CHARS);
  expect(fields).toEqual({ files: 129, note: "Cut to fit: there are more. Narrow it with path or glob." });
});

test("nothing found, a missing path and a bad glob each say so", async () => {
  const cwd = folderWith();
  expect((await listFiles({}, cwd)).body).toContain("No files found");
  await expect(listFiles({ glob: "../*" }, cwd)).rejects.toThrow("as path");
  await expect(listFiles({ path: "missing" }, cwd)).rejects.toThrow("does not exist");
  await expect(listFiles({ glob: "{a,b}".repeat(40) }, cwd)).rejects.toThrow("over 200 choices");
});
