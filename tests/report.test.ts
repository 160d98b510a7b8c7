import { expect, test } from "vitest";
import { clip, RESULT_CHARS, showReport } from "../src/report.ts";
import { seeded } from "./support/random.ts";

test("a clipped text is a true head and tail, within the limit, and counts what is left out", () => {
  for (let seed = 0; seed < 500; seed++) {
    const random = seeded(seed);
    const text = random.text(0, 400, ["a", "word ", "😀", "\n", "\r\n"]);
    const limit = random.int(60, 600);
    const clipped = clip(text, limit);
    if (text.length <= limit) {
      expect(clipped).toBe(text);
      continue;
    }
    const [head, count, tail] = clipped.split(/\n\[… (\d+) characters left out\]\n/);
    const facts = [clipped.length <= limit, clipped.isWellFormed(), text.startsWith(head), text.endsWith(tail)];
    expect(facts, `seed ${seed}`).toEqual([true, true, true, true]);
    expect(head.length + Number(count) + tail.length).toBe(text.length);
  }
});

test("a field cannot start another, and no report is over the limit", () => {
  expect(showReport({ fields: { note: "x\nstatus: ready", gone: undefined }, body: "b" })).toBe(
    "note: x\\nstatus: ready\n\nb",
  );
  expect(showReport({ fields: { note: "x".repeat(40_000) }, body: "y".repeat(40_000) }).length).toBeLessThanOrEqual(
    RESULT_CHARS,
  );
});
