import { spawnSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../src/sandbox/local/host.ts";
import { put, temporaryFolder } from "../sandbox/local/support.ts";

test("with no way to get bubblewrap, scripts/start says so and still starts a server for Railway", () => {
  const checkout = temporaryFolder();
  const bin = join(checkout, "bin");
  cpSync(new URL("../../scripts", import.meta.url), join(checkout, "scripts"), { recursive: true });
  put(join(bin, "npm"), "#!/bin/sh\n");
  put(join(checkout, "dist/cli.js"), "console.log(process.env.RAILWAY_TOKEN)");
  put(join(checkout, ".env"), "RAILWAY_TOKEN=set");
  for (const name of ["bash", "dirname", "mkdir", "node", "git"]) {
    symlinkSync(findProgram(name, process.env.PATH), join(bin, name));
  }
  const started = spawnSync(join(checkout, "scripts/start"), { env: { PATH: bin, HOME: checkout }, encoding: "utf8" });
  expect(started).toMatchObject({ status: 0, stdout: "set\n" });
  expect(started.stderr).toMatch(/apt-get install bubblewrap.*RAILWAY_TOKEN/);
});
