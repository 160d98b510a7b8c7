import { expect, test } from "vitest";
import { excerptOf } from "../../src/github/excerpt.ts";
import { seeded } from "../support/random.ts";

const START = Date.parse("2027-01-01T00:00:00Z");
const at = (second, ...lines) =>
  lines.map((line) => `${new Date(START + second * 1000).toISOString()} ${line}\n`).join("");
const step = (second, command, ...lines) => at(second, `##[group]Run ${command}`, "env:", "##[endgroup]", ...lines);
const FAILED = "##[error]Process completed with exit code 1.";
const passes = (count) => Array.from({ length: count }, (_, n) => `ok ${n} - throws TypeError: when empty`);

test("the failing step is told from tolerated and later errors by when it ended", async () => {
  const log =
    step(1, "lint", "style", FAILED) + step(2, "test", "wrong sum", FAILED) + step(9, "upload", "none", FAILED);
  expect(await excerptOf([log], START + 2000)).toEqual(["Run test", "wrong sum", FAILED]);
});

test("a failure far from the end is kept, and passing tests that mention errors are not", async () => {
  const log = step(1, "test", ...passes(500), "not ok 501 - sums", "  expected: 3", ...passes(500), "# fail 1", FAILED);
  const lines = await excerptOf([log], START + 1000);
  expect(lines.slice(0, 4)).toEqual(["Run test", "[… 500 lines]", "not ok 501 - sums", "  expected: 3"]);
  expect(lines.slice(-2)).toEqual(["# fail 1", FAILED]);
  expect(lines.length).toBeLessThan(50);
});

test("colours, progress bars and CRLF come out as plain lines", async () => {
  const log = step(1, "test", "10%\r50%\r100%\r", "\x1b[31mFAIL\x1b[0m a\r", FAILED);
  expect(await excerptOf([log], START + 1000)).toEqual(["Run test", "100%", "FAIL a", FAILED]);
});

test.each([Number.NaN, START + 1000])("a log with no error ends before its clean-up (%d)", async (endedAt) => {
  const log = step(1, "test", "last words") + at(1, "Post job cleanup.", ...passes(50));
  expect(await excerptOf([log], endedAt)).toEqual(["Run test", "last words"]);
});

test("a line longer than any string can be is passed over", async () => {
  const chunk = "x".repeat(1 << 20);
  function* log() {
    for (let megabytes = 0; megabytes < 600; megabytes++) yield chunk;
    yield `\n${at(1, FAILED)}`;
  }
  expect(await excerptOf(log(), Number.NaN)).toEqual(["x".repeat(2000), FAILED]);
});

test("the excerpt is bounded, ends at the error, and is the same however the log is cut into chunks", async () => {
  const pieces = ["##[group]Run a", "##[endgroup]", "not ok 1", "ok 2", "", "é\r", "y".repeat(2500), "##[error]x"];
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const usual = random.list(0, 200, () => random.pick(random.chance(0.1) ? pieces : pieces.slice(1, 6)));
    const log = at(1, ...usual, FAILED);
    const chunks = log.match(new RegExp(`.{1,${random.int(1, 300)}}`, "gs"));
    const lines = await excerptOf(chunks, START + 1000);
    expect(lines).toEqual(await excerptOf([log], START + 1000));
    expect(lines.at(-1)).toBe(FAILED);
    expect(lines.length).toBeLessThanOrEqual(75);
  }
});
