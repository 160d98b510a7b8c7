import { expect, test } from "vitest";
import { chooseLeftOut, FILE_BYTES } from "../../../src/runner/undo/choose.ts";
import { parseSteps } from "../../../src/runner/undo/store.ts";
import { seeded } from "../../support/random.ts";

const textOf = (steps) => steps.map((step) => `\n${JSON.stringify(step)}`).join("");

test("a log keeps every whole step, after a line was cut short", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const steps = random.list(2, 8, (index) => ({
      number: index + 1,
      at: 0,
      what: random.text(0, 6, ["\n", "}", '"', "7", "é"]),
    }));
    const cut = textOf([{ number: 99, at: 0, what: "torn" }]).slice(0, -random.int(1, 30));
    const at = random.int(0, steps.length);
    expect(parseSteps(textOf(steps.slice(0, at)) + cut + textOf(steps.slice(at))), `seed ${seed}`).toEqual(steps);
  }
});

test("when the untracked files do not all fit, the largest folders go and the sources stay", () => {
  const sized = (size, ...paths) => paths.map((path) => ({ path, size }));
  const modules = Array.from({ length: 50 }, (_, index) => `apps/web/node_modules/m${index}/index.js`);
  const crowd = Array.from({ length: 201 }, (_, index) => `data/${index}`);
  const files = [
    ...sized(5000, "src/new.js", "apps/web/src/main.ts"),
    ...sized(10, ...modules, ...crowd),
    ...sized(FILE_BYTES + 1, "src/dump"),
  ];
  expect(chooseLeftOut(files, 100_000)).toEqual(["src/dump", "apps/web/node_modules/", ...crowd]);
});
