import { expect, test } from "vitest";
import { nameCarried } from "../../src/runner/migrate/carried.ts";
import { parseExcludes, parseJournal, parseModes, patternFor, showModes } from "../../src/runner/migrate/formats.ts";
import { seeded } from "../support/random.ts";

const START = "# Ignored on an earlier branch. Delete a line to let repository_commit take that path.\n";
const END = "# End of the paths from earlier branches.\n";
const PIECES = ["a", "n", "\\", "\n", "\r", " ", "*", "?", "[", "\xe9", "\x85", "mode 8180 ", "#", "!"];
const blockOf = (paths) => `${START}${paths.map((path) => `${patternFor(path)}\n`).join("")}${END}`;

test("modes come back from a message, whatever the paths hold", () => {
  const random = seeded(1);
  for (let round = 0; round < 500; round++) {
    const modes = random.list(0, 4, () => [random.text(1, 6, PIECES), random.pick([0o100600, 0o104755, 0o100444])]);
    expect(parseModes(`Uncommitted changes\n\n${showModes([...modes, ["usual", 0o100644]])}`)).toEqual(modes);
  }
});

test("the block's paths are found, and all else in the file is kept", () => {
  const random = seeded(2);
  for (let round = 0; round < 500; round++) {
    const [before, after] = [`${random.text(0, 8, PIECES)}\n`, random.text(0, 8, PIECES)];
    const [file, folder] = [random.text(1, 6, PIECES), `x${random.text(1, 6, PIECES)}/`];
    const { hasBlock, rest, carrierOf } = parseExcludes(before + blockOf([file, folder]) + after);
    expect([hasBlock, rest]).toEqual([true, before + after]);
    expect([file, `${folder}in/side`, `${file}z`].map(carrierOf)).toEqual([file, folder, undefined]);
    expect(parseExcludes(rest).hasBlock).toBe(false);
  }
});

test("a rule that the user wrote inside the block is kept", () => {
  expect(parseExcludes(`${START}/lib/\n*.log\n${END}`).rest).toBe("*.log\n");
});

test("a journal's parts come back, and one that is cut short is refused", () => {
  const random = seeded(3);
  const commit = () => (random.chance(0.7) ? random.text(40, 40, [..."09af"]) : undefined);
  for (let round = 0; round < 200; round++) {
    const branch = random.text(1, 4, ["a", "é", "x/y", "1", "\u00a0"]);
    const keep = random.pick([undefined, `refs/shelves/${branch}.shelf`]);
    const journal = { branch, tip: commit(), shelf: commit(), from: commit(), keep };
    const words = ["1", ...Object.values(journal).map((part) => part ?? "-")];
    expect(parseJournal(`${words.join(" ")}\n`, "journal")).toEqual(journal);
    expect(() => parseJournal(words.slice(0, random.int(1, 5)).join(" "), "journal")).toThrow("damaged");
  }
});

test("node_modules is named whole, and a large folder costs a small one none of its detail", () => {
  const packages = Array.from({ length: 2000 }, (_, index) => `vendor/p${index % 2}/f${index}`);
  const files = ["lib/a", "web/node_modules/x/index.js", "web/out.js", "mine", ...packages];
  expect(nameCarried(files, parseExcludes(blockOf(["lib/", "web/", "vendor/"])))).toEqual([
    "lib/a",
    "web/node_modules/",
    "web/out.js",
    "vendor/p0/",
    "vendor/p1/",
  ]);
});
