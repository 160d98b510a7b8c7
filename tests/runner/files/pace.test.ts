import { expect, onTestFinished, test, vi } from "vitest";
import { createPace, DEADLINE_MS } from "../../../src/runner/files/pace.ts";

test("long work gives other calls a turn, and ends at the deadline", async () => {
  const now = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => now.mockRestore());
  const pace = createPace("Try less.");
  const other = vi.fn();
  setImmediate(other);
  await pace();
  expect(other).not.toHaveBeenCalled();
  now.mockReturnValue(50);
  await pace();
  expect(other).toHaveBeenCalled();
  now.mockReturnValue(DEADLINE_MS + 1);
  expect(pace).toThrow("Stopped after 20 s. Try less.");
});
