import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { BODY_CHARS } from "../../../src/report.ts";
import { readFile } from "../../../src/runner/files/read.ts";
import { seeded } from "../../support/random.ts";
import { folderWith } from "./folder.ts";

const read = (content, range = {}) => readFile({ path: "f", ...range }, folderWith({ f: content }));

test("text comes back as it is", async () => {
  const text = "\ufeffé\r\n\tb  \nc";
  expect(await read(text)).toEqual({ fields: { lines: "1-3 of 3" }, body: text });
});

test("a range names the next one", async () => {
  expect(await read("a\nb\nc\nd\n", { startLine: 2, lineCount: 2 })).toEqual({
    fields: { lines: "2-3 of 4", note: "Continue with startLine: 4." },
    body: "b\nc\n",
  });
});

test("an empty file says so", async () => {
  expect((await read("")).fields).toEqual({ lines: 0, note: "The file is empty." });
});

test.each(["a\nb\n", "a\nb"])("a start past the end of %j names the last line", async (text) => {
  for (const startLine of [3, 99]) await expect(read(text, { startLine })).rejects.toThrow(/last line of .* is 2/);
});

test("following the notes yields the whole file", async () => {
  for (let seed = 0; seed < 8; seed++) {
    const random = seeded(seed);
    const text = random.list(1, 300, () => `${random.pick(["a", "語", "😀"]).repeat(random.int(0, 900))}\n`).join("");
    const cwd = folderWith({ f: text });
    let all = "";
    for (let startLine = 1; startLine; ) {
      const { fields, body } = await readFile({ path: "f", startLine }, cwd);
      expect(body.length).toBeLessThanOrEqual(BODY_CHARS);
      all += body;
      startLine = Number(/startLine: (\d+)/.exec(fields.note)?.[1]);
    }
    expect(all, `seed ${seed}`).toBe(text);
  }
});

test("a 2 GB log gives its size and the next range", async () => {
  const cwd = folderWith({ log: Array.from({ length: 50_000 }, (_, index) => `line ${index + 1}\n`).join("") });
  truncateSync(join(cwd, "log"), 2 ** 31);
  expect((await readFile({ path: "log" }, cwd)).fields).toMatchObject({
    bytes: 2 ** 31,
    note: expect.stringMatching(/^Cut to fit. Continue with startLine: \d+/),
  });
  expect((await readFile({ path: "log", startLine: 49_000, lineCount: 1 }, cwd)).body).toBe("line 49000\n");
});

test("a 10 MB line is cut, with a command that gives the rest", async () => {
  const cwd = folderWith({ FILE: `${"é".repeat(BODY_CHARS)}rest${"x".repeat(1e7)}\nnext\n` });
  const { fields, body } = await readFile({ path: "FILE" }, cwd);
  expect(body).toBe("é".repeat(BODY_CHARS));
  expect(fields.note).toContain("startLine: 2");
  expect(execFileSync("sh", ["-c", /sed .* 20000/.exec(fields.note)[0]], { cwd }).toString()).toMatch(/^restx/);
  expect((await readFile({ path: "FILE", startLine: 2 }, cwd)).body).toBe("next\n");
});

test.each([
  ["pipe", /FIFO/],
  [".", /directory/],
  ["/dev/zero", /device/],
  ["missing", /does not exist/],
  ["a\0b", /NUL/],
])("%j is refused with its cause", async (path, cause) => {
  const cwd = folderWith();
  execFileSync("mkfifo", ["pipe"], { cwd });
  await expect(readFile({ path }, cwd)).rejects.toThrow(cause);
});

test("a file in /proc is read although its size is 0", async () => {
  expect((await readFile({ path: "/proc/self/status" }, "/")).body).toMatch(/^Name:/);
});

test("~/ is the home folder", async () => {
  vi.stubEnv("HOME", folderWith({ f: "home" }));
  onTestFinished(() => vi.unstubAllEnvs());
  expect((await readFile({ path: "~/f" }, "/")).body).toBe("home");
});

test.each([
  ["image/png", "\x89PNG\r\n\x1a\n\0\0"],
  ["image/jpeg", "\xff\xd8\xff\xe0\0"],
  ["image/gif", "GIF89a\x01\0"],
  ["image/webp", "RIFF\n\0\0\0WEBP"],
])("%s is known by its content, and described when too large", async (mimeType, start) => {
  const data = Buffer.from(start, "latin1");
  expect((await read(data)).image).toEqual({ mimeType, data: data.toString("base64") });
  const large = await read(Buffer.concat([data], 3_500_001));
  expect(large).toEqual({ fields: { type: mimeType, bytes: 3_500_001 }, body: expect.stringContaining("3.5 MB") });
});

test("other binaries are described, and bytes that are not UTF-8 are pointed out", async () => {
  expect((await read("\x7fELF\0")).body).toContain("7f454c4600");
  expect((await read(Buffer.from("caf\xe9", "latin1"))).fields.note).toContain("not UTF-8");
});
