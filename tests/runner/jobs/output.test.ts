import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { BODY_CHARS } from "../../../src/report.ts";
import { plainText, readOutput } from "../../../src/runner/jobs/output.ts";
import { seeded } from "../../support/random.ts";

const folder = mkdtempSync(join(tmpdir(), "output-"));
const log = join(folder, "log");
afterAll(() => rmSync(folder, { recursive: true }));

test.each([
  ["a\r\nb\r\n", "a\nb\n"],
  ["\u001b[32mok\u001b[0m\ttab", "ok\ttab"],
  ["10%\r50%\r100%\r\n", "100%\n"],
  ["10%\u001b[2K\u001b[1G100%\n", "100%\n"],
  ["busy\r    \rdone\n", "done\n"],
  ["wait |\b/\b-\bok\n", "wait ok\n"],
  ["\u001b]8;;https://example.com\u0007link\u001b]8;;\u0007", "link"],
  ["a\0b\u0007", "ab"],
])("%j is shown as %j", (raw, shown) => {
  expect(plainText(raw)).toBe(shown);
});

test("reading a growing log by cursor gives each character once, wherever it was cut", () => {
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const raw = random.text(1, 60, ["word", "é", "€", "😀", "\n", "\u001b[1;31m", "\u001b[0m"]);
    const bytes = Buffer.from(raw);
    writeFileSync(log, "");
    let [text, cursor] = ["", 0];
    for (let at = 0, length; at < bytes.length; at += length) {
      length = random.int(1, 9);
      appendFileSync(log, bytes.subarray(at, at + length));
      const output = readOutput(log, { cursor, growing: true });
      [text, cursor] = [text + output.text, output.cursor];
    }
    expect(text, `seed ${seed}`).toBe(plainText(raw));
  }
});

test("output of any length keeps its two ends within the limit, and says when it is cut", () => {
  for (let seed = 0; seed < 60; seed++) {
    const random = seeded(seed);
    const piece = random.pick(["x", "😀", "a line\n", `${"long ".repeat(3000)}\n`]);
    const raw = `HEAD${piece.repeat(random.pick([20_000, 30_000, 700_000]) / piece.length)}TAIL`;
    writeFileSync(log, raw);
    const { text, cut } = readOutput(log);
    expect(text, `seed ${seed}`).toMatch(/^HEAD.*TAIL$/s);
    expect([text.length <= BODY_CHARS, text.isWellFormed(), cut]).toEqual([true, true, text !== raw]);
  }
});

test("a long line of backspaces leaves only its last drawing", () => {
  expect(plainText(`${"x".repeat(200_000)}${"|\b".repeat(150_000)}!`)).toBe(`${"x".repeat(200_000)}!`);
});
