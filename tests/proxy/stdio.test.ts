import { expect, test } from "vitest";
import { splitLines } from "../../src/proxy/stdio.ts";
import { seeded } from "../support/random.ts";

test("lines come out the same however the text is cut, and one over the limit costs only itself", () => {
  const random = seeded(4);
  for (let round = 0; round < 500; round++) {
    const written = random.list(0, 8, () => random.text(0, 14, ["a", "{", " ", "\r", "\u2028", "é"]));
    const lines = [];
    const feed = splitLines(10, (line) => lines.push(line));
    for (let rest = `${written.join("\n")}\n`; rest; ) {
      const size = random.int(1, 20);
      feed(rest.slice(0, size));
      rest = rest.slice(size);
    }
    expect(lines).toEqual(
      written.map((line) => (line.length > 10 ? undefined : line.trim())).filter((line) => line !== ""),
    );
  }
});
