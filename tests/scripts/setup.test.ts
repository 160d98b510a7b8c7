import { spawnSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../src/sandbox/local/host.ts";
import { put, temporaryFolder } from "../sandbox/local/support.ts";

/** Runs scripts/start from another folder, on a bare machine, with a server that prints its arguments. */
function start(...args) {
  const checkout = temporaryFolder();
  const bin = join(checkout, "bin");
  cpSync(new URL("../../scripts", import.meta.url), join(checkout, "scripts"), { recursive: true });
  put(join(bin, "npm"), "#!/bin/sh\n");
  put(join(checkout, "dist/cli.js"), "console.log(process.argv.slice(2).join(' '))");
  for (const name of ["bash", "dirname", "mkdir", "node", "git"]) {
    symlinkSync(findProgram(name, process.env.PATH), join(bin, name));
  }
  const options = { cwd: bin, env: { PATH: bin, HOME: checkout }, encoding: "utf8" };
  return { cwd: bin, ...spawnSync(join(checkout, "scripts/start"), args, options) };
}

test("with no way to get bubblewrap, scripts/start says so and still starts a server for Railway", () => {
  const started = start();
  expect(started).toMatchObject({ status: 0, stdout: "--config-if-exists .env\n" });
  expect(started.stderr).toMatch(/apt-get install bubblewrap.*RAILWAY_TOKEN/);
});

test("the path of --config starts where scripts/start was called", () => {
  const { cwd, stdout } = start("doctor", "--config", "my.env", "--config=b.env", "--config", "/c.env");
  expect(stdout).toBe(`--config-if-exists .env doctor --config ${cwd}/my.env --config=${cwd}/b.env --config /c.env\n`);
});
