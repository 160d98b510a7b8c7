import { expect, test } from "vitest";
import { sandboxSideTools } from "../../src/commands/assemble.ts";
import { UserError } from "../../src/errors.ts";
import { inputParser } from "../../src/tools/input.ts";
import { seeded } from "../support/random.ts";

const parse = (name, args) => inputParser(sandboxSideTools.find((tool) => tool.name === name).input)(args);
const EDIT = { oldText: "a", newText: "" };

test.each([
  ["sandbox_create", { checkpoint: "", forkOf: null, region: "", cpu: "", networkIsolation: "" }, {}],
  [
    "sandbox_create",
    { cpu: " 0.5", ports: ["80"], networkIsolation: " private" },
    { cpu: 0.5, ports: [80], networkIsolation: "PRIVATE" },
  ],
  [
    "sandbox_exec",
    { sandbox: "s", command: "12", service: "True", env: { PORT: 3000, EMPTY: "", GONE: null } },
    { sandbox: "s", command: "12", service: true, env: { PORT: "3000", EMPTY: "" } },
  ],
  [
    "sandbox_edit_file",
    { sandbox: "s", path: "p", edits: JSON.stringify([{ ...EDIT, replaceAll: null }]) },
    { sandbox: "s", path: "p", edits: [EDIT] },
  ],
  [
    "sandbox_write_file",
    { sandbox: "s", path: "p", content: '{"a": null}' },
    { sandbox: "s", path: "p", content: '{"a": null}' },
  ],
])("%s reads case %# as it was meant", (name, args, meant) => {
  expect(parse(name, args)).toEqual(meant);
});

test("a number is not taken for a file's text, whose spelling it has lost", () => {
  expect(() => parse("sandbox_write_file", { sandbox: "s", path: "p", content: 1.1 })).toThrow(
    "content must be string",
  );
});

test("an error shows the shape of the arguments", () => {
  expect(() => parse("sandbox_edit_file", { sandbox: "s", path: "p", ...EDIT })).toThrow(
    /edits is required.*Unknown argument oldText.*edits: \[\{oldText, newText, replaceAll\?\}\]/s,
  );
});

test("any arguments are either read or refused in a few lines", () => {
  for (let seed = 0; seed < 1000; seed++) {
    const random = seeded(seed);
    const tool = random.pick(sandboxSideTools);
    const keys = [...Object.keys(tool.input), "oldText", "constructor", "__proto__"];
    const record = (depth) => Object.fromEntries(random.list(0, 4, () => [random.pick(keys), value(depth)]));
    const value = (depth) =>
      depth > 0 && random.chance(0.4)
        ? random.pick([() => record(depth - 1), () => random.list(0, 2, () => value(depth - 1))])()
        : random.pick([null, "", "x", "\0", "null", "[", "[1]", "y".repeat(5000), -1, 1.5, 7, true]);
    try {
      expect(Object.keys(tool.input)).toEqual(expect.arrayContaining(Object.keys(parse(tool.name, record(3)))));
    } catch (error) {
      expect(error instanceof UserError && error.message.length < 1500, `seed ${seed}: ${error}`).toBe(true);
    }
  }
});
