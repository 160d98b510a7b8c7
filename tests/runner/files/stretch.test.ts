import { expect, test } from "vitest";
import { findMatches } from "../../../src/runner/files/match.ts";
import { stretchesOf } from "../../../src/runner/files/stretch.ts";
import { seeded } from "../../support/random.ts";

const pace = async () => {};

test("every match of a run of lines lies within its stretch, and a unique one's stretch is short", async () => {
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const lines = random.list(50, 200, (index) =>
      random.pick(["", "}", "  return a;", `line ${index}`, `line ${index % 7}`]),
    );
    lines.splice(25, 0, "the only one of its kind");
    const text = lines.map((line) => line + random.pick(["\n", "\r\n", " \t\n"])).join("");
    const starts = [25, ...random.list(20, 30, () => random.int(0, lines.length - 1))];
    const wanted = starts.map((start) => `${lines.slice(start, start + random.int(1, 4)).join("\n")}\n`);
    const stretches = await stretchesOf(text, wanted, pace);
    expect(stretches[0].end - stretches[0].start).toBeLessThan(200);
    for (const [index, { start, end }] of stretches.entries()) {
      const matches = await findMatches(
        text,
        wanted[index],
        "trailingSpace",
        pace,
        (at) => at === 0 || text[at - 1] === "\n",
      );
      expect(matches, `seed ${seed}`).not.toEqual([]);
      expect(
        matches.filter((match) => match.start < start || match.end > end),
        `seed ${seed}`,
      ).toEqual([]);
    }
  }
});
