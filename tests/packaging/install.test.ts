import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { BACKENDS } from "../support/world.ts";
import { copyCheckout, expectMainJob, ROOT, run, scratchFolder } from "./checkout.ts";

const { name, version } = manifest;

async function expectWorkingInstall(...source) {
  const project = scratchFolder();
  writeFileSync(join(project, "package.json"), "{}");
  await run(project, "npm", "install", "--no-audit", "--no-fund", ...source);
  const modules = join(project, "node_modules");
  const visible = (folder) => readdirSync(folder).filter((entry) => !entry.startsWith("."));
  expect(visible(modules)).toEqual([name]);
  expect(visible(join(modules, name))).toEqual(
    expect.arrayContaining(["LICENSE", "docs", "wrangler-free.env.example"]),
  );
  const notices = readFileSync(join(modules, name, "dist/THIRD-PARTY-NOTICES.md"), "utf8");
  for (const library of ["@hono/node-server", "hono", "jose", "railway", "graphql", "valibot", "eventsource-parser"]) {
    expect(notices).toMatch(new RegExp(`^## ${library} \\d[^#]*Permission is hereby granted`, "m"));
  }
  const bin = join(modules, ".bin", name);
  expect(await run(project, bin, "--version")).toBe(`${version}\n`);
  for (const backend of BACKENDS) await expectMainJob(backend, bin);
}

test("the packed tarball installs offline, and its bin runs the main job", { timeout: 120_000 }, async () => {
  const copy = await copyCheckout();
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  await run(copy, "npm", "pack", "--offline");
  await expectWorkingInstall("--offline", join(copy, `${name}-${version}.tgz`));
});

// npm builds a git dependency with its devDependencies, which it gets from the registry.
test.runIf(process.env.TEST_GIT_INSTALL)(
  "a git URL installs too (TEST_GIT_INSTALL=1)",
  { timeout: 600_000 },
  async () => {
    const copy = await copyCheckout();
    await run(copy, "git", "init");
    await run(copy, "git", "add", ".");
    await run(copy, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy");
    await expectWorkingInstall(`git+file://${copy}`);
  },
);
