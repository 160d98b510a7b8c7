import { appendFileSync, cpSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startProgram } from "../commands/command.ts";
import { until } from "../support/world.ts";
import { ROOT, scratchFolder } from "./checkout.ts";

test("npm start reads .env, and the example as copied starts the local backend", async () => {
  const cwd = scratchFolder();
  cpSync(join(ROOT, "package.json"), join(cwd, "package.json"));
  cpSync(join(ROOT, "wrangler-free.env.example"), join(cwd, ".env"));
  appendFileSync(join(cwd, ".env"), "PORT=0\nDATA_DIR=from-the-file\n");
  symlinkSync(join(ROOT, "dist"), join(cwd, "dist"));
  const env = { PATH: process.env.PATH, HOME: cwd, npm_config_update_notifier: "false" };
  const { child, printed, ended } = startProgram("npm", ["start"], { cwd, env, detached: true });
  onTestFinished(async () => {
    process.kill(-child.pid, "SIGKILL");
    await ended;
  });
  await until(() => printed.stderr.includes("listening"));
  expect(printed.stderr).toMatch(/Backend: +local.*from-the-file\/token/s);
});

test("the demo goes from a failing test to a merge, and leaves nothing behind", async () => {
  const temporary = scratchFolder();
  const env = { PATH: process.env.PATH, TMPDIR: temporary };
  const { code, stdout } = await startProgram(process.execPath, [join(ROOT, "scripts/demo.ts")], { env }).ended;
  expect(stdout).toMatch(/exitCode: 1.*\+ .*item\.quantity.*exitCode: 0.*pushed.*status: passed.*status: merged/s);
  expect(stdout, "every step shows some of its result").not.toMatch(/^ {3}[a-z]+_.*\n\n/m);
  expect(code).toBe(0);
  expect(readdirSync(temporary).filter((entry) => entry !== "node-compile-cache")).toEqual([]);
});
