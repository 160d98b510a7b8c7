import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { CLI } from "../support/world.ts";
import { runCommand, startProgram } from "./command.ts";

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
  [["--config"], "--config takes one file."],
  [["--config="], "--config takes one file."],
  [["token", "--config-if-exists", "--help"], "--config takes one file."],
  [["doctor", "--config", "a.env", "--config", "b.env"], "--config takes one file."],
])("%j is refused, with the usage", async (args, problem) => {
  const { code, stdout, stderr } = await runCommand(args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toContain(`${problem}\n\nUsage: `);
});

/** Runs the command on a Node that gives this version, and lacks a function that the commands need. */
function runOnNode(version, args) {
  const pretend = `Object.defineProperty(process.versions, "node", { value: "${version}" }); delete process.getBuiltinModule;`;
  return startProgram(process.execPath, ["--import", `data:text/javascript,${pretend}`, CLI, ...args], { env: {} })
    .ended;
}

test.each([
  ["18.20.4", []],
  ["20.19.2", ["doctor"]],
  ["22.9.0", ["proxy", "http://127.0.0.1:1/mcp"]],
])("on Node %s, %j says which Node it needs and does nothing else", async (version, args) => {
  const { code, stdout, stderr } = await runOnNode(version, args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(
    new RegExp(`^railway-sandbox-mcp needs Node.js 22.18 or newer, and .* is ${version}\\. .*\n$`),
  );
});
