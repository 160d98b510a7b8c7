import { expect, test } from "vitest";
import { parseState } from "../../../src/runner/jobs/store.ts";

test.each([
  ["\n", { status: "running" }],
  ["4321\n", { status: "running", pid: 4321 }],
  // A read can also begin before a write and end after it.
  ["\n321\n", { status: "running" }],
  ["4321\nexited 137\n", { status: "exited", exitCode: 137 }],
  ["4321 exited 137\n", { status: "exited", exitCode: 137 }],
  ["4321 timedOut 0\n", { status: "timedOut", exitCode: 0 }],
])("the state %j is read", (text, state) => {
  expect(parseState(text)).toEqual(state);
});

test("a line that is only partly written gives no wrong pid and no ending", () => {
  const line = "4321 exited 137\n";
  for (let length = 0; length < line.length; length++) {
    const state = length > 4 ? { status: "running", pid: 4321 } : { status: "running" };
    expect(parseState(line.slice(0, length))).toEqual(state);
  }
});
