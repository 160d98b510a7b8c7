import { spawnSync } from "node:child_process";
import { chmodSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { applyPatch } from "../../../src/runner/files/patch.ts";
import { contents, folderWith } from "./folder.ts";

const wrap = (body) => `*** Begin Patch\n${body}\n*** End Patch\n`;
const apply = (cwd, body) => applyPatch({ patch: wrap(body) }, cwd);

test("one patch adds, updates, moves and deletes", async () => {
  const cwd = folderWith({ u: "a\n", m: "b\n", d: "c\n" });
  const report = await apply(
    cwd,
    "*** Add File: new/é f\n+x\n\n+y\n\n*** Update File: u\n@@\n-a\n+A\n" +
      "*** Update File: m\n*** Move to: n\n@@\n-b\n+B\n*** Delete File: d\n*** Add File: empty",
  );
  expect(report.body).toBe("added new/é f\nupdated u\nmoved m to n\ndeleted d\nadded empty");
  expect(contents(cwd)).toEqual({ new: null, "new/é f": "x\n\ny\n", u: "A\n", n: "B\n", empty: "" });
});

const CLASSES = "class A:\n  def f():\n    pass\n  def g():\n    pass\nclass B:\n  def f():\n    pass\n";
const done = (line) =>
  CLASSES.split("\n")
    .with(line - 1, "    done")
    .join("\n");
const CHANGE = "-    pass\n+    done";

test.each([
  ["no first @@", "a\nb\n", " a\n-b\n+c", "a\nc\n"],
  ["stacked headers", CLASSES, `@@ class A\n@@ \tdef f():\n${CHANGE}`, done(3)],
  ["a header that holds one match", CLASSES, `@@ def g():\n${CHANGE}`, done(5)],
  ["a header that the context repeats", CLASSES, `@@ class B:\n class B:\n   def f():\n${CHANGE}`, done(8)],
  ["a header that only describes", "a\n", "@@ rename it @@\n-a\n+b", "b\n"],
  ["a brace on its own line", "f()\n{\n x\n}\ng()\n{\n x\n}\n", "@@ f()\n- x", "f()\n{\n}\ng()\n{\n x\n}\n"],
  ["unified numbers", CLASSES, `@@ -5,1 +5,1 @@\n${CHANGE}`, done(5)],
  ["wrong unified numbers", "a\nb\n", "--- a/f\n+++ b/f\n@@ -70 +70 @@\n-b\n+c", "a\nc\n"],
  ["an insertion by number", "a\nb\n", "@@ -1,0 +2 @@\n+x", "a\nx\nb\n"],
  ["an insertion under a header", "a\nb\n", "@@ a\n+x", "a\nx\nb\n"],
  ["an insertion with no context", "a\r\n", "@@\n+x", "a\r\nx\r\n"],
  ["End of File", CLASSES, `@@\n${CHANGE}\n*** End of File`, done(8)],
  ["blank context without its space", "a\n\nb\n", "@@\n a\n\n-b\n+c\n", "a\n\nc\n"],
  ["blank context past the end", "a\n", "@@\n-a\n+b\n ", "b\n"],
  ["hunks out of order", "a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A", "A\nB\n"],
  ["hunks that share context", "a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n"],
  ["twins settled by their order", "x\nm\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\nm\n2\n"],
  ["a hunk of context that leads to the next", "x\nm\nx\n", "@@\n m\n@@\n-x\n+2", "x\nm\n2\n"],
  ["the same file twice", "a\n", "-a\n+b\n*** Update File: ./f\n-b\n+c", "c\n"],
  ["context that looks like a marker", "*** End Patch\na\n", " *** End Patch\n-a", "*** End Patch\n"],
  ["whole lines only", "ba\na\nab\n", "-a\n+c", "ba\nc\nab\n"],
  ["odd bytes", "\ufeffa \r\nb\nc", " a\n-b\n+B\n c\n+d", "\ufeffa \r\nB\nc\nd"],
  ["a copied byte order mark", "\ufeffa\n", "-\ufeffa\n+\ufeffb", "\ufeffb\n"],
  ["a final newline that is added", "a", "-a\n\\ No newline at end of file\n+a", "a\n"],
  ["a final newline that is removed", "a\n", "-a\n+a\n\\ No newline at end of file", "a"],
])("an update handles %s", async (_, text, hunks, expected) => {
  const cwd = folderWith({ f: text });
  await apply(cwd, `*** Update File: f\n${hunks}`);
  expect(contents(cwd)).toEqual({ f: expected });
});

test.each([
  [`*** Update File: f\n${CHANGE}`, /3 places, at lines 3, 5, 8/],
  [`*** Update File: f\n@@ def f():\n${CHANGE}`, /2 places, at lines 3, 8/],
  [`*** Update File: f\n@@ class A:\n${CHANGE}`, /2 places, at lines 3, 5/],
  [`*** Update File: f\n@@ class C:\n${CHANGE}`, /3 places/],
  [`*** Update File: f\n@@ class B:\n@@ def g():\n${CHANGE}`, /3 places/],
  [`*** Update File: f\n@@ -4 +4 @@\n${CHANGE}`, /3 places/],
  ["*** Update File: f\n@@ def f():\n+x", /2 places/],
  ["*** Update File: f\n@@ class C:\n+x", /not found/],
  ["*** Update File: f\n@@ class B:\n-  def g():", /line 4, above/],
  ["*** Update File: f\n@@\n class A:\n@@\n+x", /no context/],
  ["*** Update File: f\n@@\n-class A:\n@@\n-class A:", /overlaps/],
  ["*** Update File: f\n class B:\n-  def h():", /Hunk 1 of f was not found.*7\| {2}def f/s],
  ["*** Update File: f", /has no lines/],
  ["*** Update File: missing\n-a", /does not exist/],
  ["*** Delete File: missing", /does not exist/],
  ["*** Delete File: .", /directory/],
  ["*** Delete File: f\n*** Update File: f\n+x", /earlier section/],
  ["*** Add File: f\n+x", /already exists/],
  ["*** Update File: f\n*** Move to: u", /already exists/],
  ["*** Add File: x\n+x\n*** Add File: x/y\n+y", /EPERM|EISDIR/],
])("%j after two good sections changes no file", async (section, why) => {
  const files = { f: CLASSES, u: "a\n" };
  const cwd = folderWith(files);
  await expect(apply(cwd, `*** Update File: u\n-a\n+b\n*** Add File: d/n\n+n\n${section}`)).rejects.toThrow(why);
  expect(contents(cwd)).toEqual(files);
});

test("a disk that refuses the third file leaves the first two as they were", () => {
  const files = { u: "a\n", d: "d\n" };
  const cwd = folderWith(files);
  const patch = wrap(`*** Update File: u\n-a\n+b\n*** Delete File: d\n*** Add File: x/big\n+${"x".repeat(9000)}`);
  const script = `import { applyPatch } from "${new URL("../../../src/runner/files/patch.ts", import.meta.url)}";
    await applyPatch({ patch: process.argv[1] }, process.cwd());`;
  const limited = ["-c", 'ulimit -f 4; exec "$@"', "sh", process.execPath, "--input-type=module", "-e", script, patch];
  expect(spawnSync("sh", limited, { cwd, encoding: "utf8" }).stderr).toContain("EFBIG");
  expect(contents(cwd)).toEqual(files);
});

test("the mode follows a move, and outlasts a rewrite", async () => {
  const cwd = folderWith({ a: "a", b: "b" });
  for (const name of ["a", "b"]) chmodSync(join(cwd, name), 0o750);
  await apply(cwd, "*** Update File: a\n*** Move to: c\n*** Delete File: b\n*** Add File: b\n+B");
  expect(contents(cwd)).toEqual({ c: "a", b: "B\n" });
  for (const name of ["b", "c"]) expect(statSync(join(cwd, name)).mode & 0o777).toBe(0o750);
});

test("an update goes through a symlink, and a delete takes only the link", async () => {
  const cwd = folderWith({ f: "a\n" });
  symlinkSync("f", join(cwd, "link"));
  await apply(cwd, "*** Update File: link\n-a\n+b\n*** Update File: f\n-b\n+c");
  expect(readlinkSync(join(cwd, "link"))).toBe("f");
  await expect(apply(cwd, "*** Update File: link\n*** Move to: other")).rejects.toThrow("symlink");
  await apply(cwd, "*** Delete File: link");
  expect(contents(cwd)).toEqual({ f: "c\n" });
});
