import { chmodSync, readFileSync, readlinkSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { editFile } from "../../../src/runner/files/edit.ts";
import { findMatches } from "../../../src/runner/files/match.ts";
import { replaceText } from "../../../src/runner/files/replace.ts";
import { seeded } from "../../support/random.ts";
import { contents, folderWith } from "./folder.ts";

const unpaced = () => undefined;

async function edit(text, oldText, newText, replaceAll) {
  const cwd = folderWith({ f: text });
  const outcome = await editFile({ path: "f", edits: [{ oldText, newText, replaceAll }] }, cwd).catch((error) => error);
  return { text: contents(cwd).f, report: outcome.body, error: outcome.message };
}

test.each([
  ["a CRLF file", "foo\r\nbar\r\n", "foo", "FOO", "FOO\r\nbar\r\n"],
  ["LF typed against CRLF", "foo\r\nbar\r\n", "foo\nbar", "a\nb\nc", "a\r\nb\r\nc\r\n"],
  ["CRLF typed against LF", "foo\nbar\n", "foo\r\nbar", "a\r\nb", "a\nb\n"],
  ["a line copied with its CR", "foo\r\nbar\r\n", "foo\r", "a\r", "a\r\nbar\r\n"],
  ["a line split in a CRLF file", "a\r\nb c", "b c", "b\nc", "a\r\nb\r\nc"],
  ["mixed line endings", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "A\nb\nC\nD\n", "A\r\nb\nC\r\nD\n"],
  ["trailing space in the file", "a  \nb\t\nc\n", "a\nb\nc", "a\nB\nc", "a  \nB\nc\n"],
  ["trailing space in oldText", "a\nb\n", "a \nb ", "c\nd", "c\nd\n"],
  ["trailing space that is removed", "a \nb\n", "a \n", "a\n", "a\nb\n"],
  ["no final newline", "a\nb", "b\n", "c\nd\n", "a\nc\nd"],
  ["a final newline that is added", "a\nb", "b", "b\n", "a\nb\n"],
  ["a byte order mark", "\ufeffa\n", "a", "b", "\ufeffb\n"],
  ["a byte order mark that was copied", "\ufeffa\n", "\ufeffa", "\ufeffb", "\ufeffb\n"],
  ["replacement patterns", "x\n", "x", "$$v $& $'", "$$v $& $'\n"],
  ["characters of several bytes", "à 語\n", "à", "😀", "😀 語\n"],
  ["an exact match beside a loose one", "a \nb\na\nb\n", "a\nb", "c", "a \nb\nc\n"],
])("an edit handles %s", async (_, text, oldText, newText, expected) => {
  expect(await edit(text, oldText, newText)).toMatchObject({ text: expected, error: undefined });
});

test("the mode, a symlink and bytes that are not UTF-8 stay", async () => {
  const cwd = folderWith({ artisan: Buffer.from("\xe9\xff old \xc3", "latin1") });
  chmodSync(join(cwd, "artisan"), 0o755);
  symlinkSync("artisan", join(cwd, "link"));
  await editFile({ path: "link", edits: [{ oldText: "old", newText: "new" }] }, cwd);
  expect(readFileSync(join(cwd, "artisan"), "latin1")).toBe("\xe9\xff new \xc3");
  expect(statSync(join(cwd, "artisan")).mode & 0o777).toBe(0o755);
  expect(readlinkSync(join(cwd, "link"))).toBe("artisan");
});

const CODE = "import x;\n\nfunction total(items) {\n  return sum(items);\n}\n\nrun();\n";

test.each([
  ["function total(items) {\n  return invented;\n}", /3\|function total.*\n4\| {2}return sum.*Line 4 differs from/s],
  ["function total(items) {\n\treturn sum(items);", /Line 4 differs in its indentation/],
  ["return sum(things)", /4\| {2}return sum\(items\)/],
  ["zebra crossing", /No lines are like it/],
  ["items", /2 places, at lines 3, 4/],
  ["", /is empty/],
  ["   ", /not found/],
])("oldText %j changes nothing, and the error says why", async (oldText, why) => {
  expect(await edit(CODE, oldText, "new")).toMatchObject({ text: CODE, error: expect.stringMatching(why) });
});

test("matches that overlap are two places, and replaceAll takes the first", async () => {
  expect((await edit("aaa", "aa", "b")).error).toContain("2 places");
  expect((await edit("aaa", "aa", "b", true)).text).toBe("ba");
});

test("edits apply in order, and one miss undoes them all", async () => {
  const cwd = folderWith({ f: "a\n" });
  const step = (oldText, newText) => ({ oldText, newText });
  const failing = editFile({ path: "f", edits: [step("a", "b"), step("a", "c")] }, cwd);
  await expect(failing).rejects.toThrow("edit 2 of 2");
  expect(contents(cwd)).toEqual({ f: "a\n" });
  await editFile({ path: "f", edits: [step("a", "b"), step("b", "c")] }, cwd);
  expect(contents(cwd)).toEqual({ f: "c\n" });
});

test("the result is a short diff", async () => {
  expect((await edit(CODE, "sum", "add")).report).toBe(
    "@@ line 4\n function total(items) {\n-  return sum(items);\n+  return add(items);\n }\n",
  );
  expect((await edit("a\nb\nc\nd\n", "b\n", "")).report).toBe("@@ line 2\n a\n-b\n c\n d\n");
  expect((await edit("x\n1\n2\nx\n", "x", "y", true)).report).toMatch(/^@@ line 1, and likewise at 4\n-x\n\+y\n/);
  expect((await edit("a", "a", "a")).report).toContain("change nothing");
  const long = await edit(`${"x".repeat(1e6)}old${"x".repeat(1e6)}`, "old", "new");
  expect(long.report).toMatch(/^@@ line 1\n-…x{100}oldx{197}…\n\+…x{100}newx{197}…\n$/);
  expect((await edit("a\n", "a", "line\n".repeat(9000))).report).toMatch(/^.{0,4000}Read the file for the rest\]\n$/s);
});

test("repetitive text is matched within the deadline", async () => {
  const half = "a".repeat(200_000);
  expect((await edit(`${half.repeat(10)}b${half}`, `${half}b${half}`, "c")).text).toBe(`${half.repeat(9)}c`);
  expect((await edit(`${" ".repeat(1e6)}x\n`, `${" ".repeat(5e5)}y`, "c")).error).toContain("not found");
});

test("the limits are stated", async () => {
  expect((await edit("a".repeat(100_001), "a", "b", true)).error).toContain("over 100000 places");
  expect((await edit("a".repeat(1000), "a", "b".repeat(1e6), true)).error).toContain("10 MB");
  const cwd = folderWith({ f: "a" });
  truncateSync(join(cwd, "f"), 2 ** 31);
  await expect(editFile({ path: "f", edits: [{ oldText: "a", newText: "" }] }, cwd)).rejects.toThrow("10 MB");
});

test("the matcher finds what a plain search of the normalised text finds", async () => {
  const pieces = ["a", "a", "b", " ", "\t", "\n", "\r\n", "\r"];
  for (let seed = 0; seed < 3000; seed++) {
    const random = seeded(seed);
    const [tolerance, loose] = random.pick([
      ["lineEndings", /\r+\n/g],
      ["trailingSpace", /[ \t\r]+\n/g],
    ]);
    const plain = (text) => text.replace(loose, "\n");
    const [text, wanted] = [random.text(0, 200, pieces), random.text(1, 6, pieces)];
    const expected = [...plain(text)].filter((_, at) => plain(text).startsWith(plain(wanted), at));
    const matches = await findMatches(text, wanted, tolerance, unpaced);
    expect(
      matches.map(({ start, end }) => plain(text.slice(start, end))),
      `seed ${seed}`,
    ).toEqual(expected.map(() => plain(wanted)));
  }
});

test("replaceAll agrees with String.replaceAll, in either line ending", async () => {
  const pieces = ["a", "b", " ", "\n", "\n", "$&"];
  for (let seed = 0; seed < 3000; seed++) {
    const random = seeded(seed);
    const [oldText, newText] = [random.text(1, 6, pieces), random.text(0, 8, pieces)];
    const text = `${random.text(0, 20, pieces)}\n${oldText}${random.text(0, 20, pieces)}`;
    const ending = random.pick(["\n", "\r\n"]);
    const saved = (plain) => plain.replaceAll("\n", ending);
    const result = await replaceText(saved(text), { oldText, newText, replaceAll: true }, "oldText", unpaced);
    expect(result.text, `seed ${seed}`).toBe(saved(text.replaceAll(oldText, () => newText)));
  }
});

test("lines that an edit only quotes keep every byte", async () => {
  for (let seed = 0; seed < 1000; seed++) {
    const random = seeded(seed);
    const lines = random.list(1, 12, (index) => ({
      old: `<${index}>`,
      changed: random.chance(0.3),
      space: random.pick(["", " ", "\t "]),
      ending: random.pick(["\n", "\r\n"]),
    }));
    const join = (show) => lines.map(show).join("");
    const edit = {
      oldText: join(({ old }) => `${old}\n`),
      newText: join(({ old, changed }) => (changed ? "new\n" : `${old}\n`)),
    };
    const text = join(({ old, space, ending }) => old + space + ending);
    expect((await replaceText(text, edit, "oldText", unpaced)).text, `seed ${seed}`).toBe(
      join(({ old, changed, space, ending }) => (changed ? "new" : old + space) + ending),
    );
  }
});
