import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { runCommand } from "./command.ts";

test.each([["--help"], ["-h"], ["help"], ["doctor", "--help"]])("%s names every command", async (...args) => {
  const { code, stdout } = await runCommand(args, { PORT: "wrong" });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^Usage: .*serve.*proxy <url>.*doctor.*adopt <sandboxId> <repository>/s);
});

test("--version prints the package's version", async () => {
  expect(await runCommand(["--version"])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
});

test.each([
  [["docter"], "Unknown command docter."],
  [["constructor"], "Unknown command constructor."],
  [["proxy"], "Wrong arguments for proxy."],
  [["adopt", "only-an-id"], "Wrong arguments for adopt."],
  [["serve", "--port", "80"], "Wrong arguments for serve."],
])("%j is refused, with the usage", async (args, problem) => {
  const { code, stdout, stderr } = await runCommand(args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toContain(`${problem}\n\nUsage: `);
});
