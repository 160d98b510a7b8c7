import { appendFileSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { copyCheckout, ROOT, run } from "../packaging/checkout.ts";
import { startWorld } from "../support/world.ts";

async function builtCheckout() {
  const copy = await copyCheckout();
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const build = (...args) => run(copy, process.execPath, "scripts/build.ts", ...args);
  await build();
  return { copy, dist: join(copy, "dist"), build };
}

test("while other builds run, every file of dist/ is there and whole at every moment", async () => {
  const { dist, build } = await builtCheckout();
  const files = readdirSync(dist).map((name) => [name, readFileSync(join(dist, name))]);
  let building = true;
  const builds = Promise.all([build(), build()]).finally(() => {
    building = false;
  });
  onTestFinished(() => builds);
  while (building) {
    const changed = files.filter(([name, bytes]) => !readFileSync(join(dist, name)).equals(bytes));
    expect(changed.map(([name]) => name)).toEqual([]);
    await nextTurn();
  }
});

test("a server goes on loading its own code after a build of changed sources", async () => {
  const { copy, dist, build } = await builtCheckout();
  const world = await startWorld("railway");
  onTestFinished(world.close, 60_000);
  const server = await world.start({}, join(dist, "cli.js"));
  appendFileSync(join(copy, "src/auth/oauth.ts"), 'throw new Error("The next build");\n');
  await build();
  expect((await fetch(new URL("/.well-known/oauth-authorization-server", server.url))).status).toBe(200);
});

test("the files of earlier builds go after a week, or at once with --clean", async () => {
  const { dist, build } = await builtCheckout();
  const current = readdirSync(dist);
  const leftOver = () => readdirSync(dist).filter((name) => !current.includes(name));
  for (const name of ["old.js", "recent.js"]) writeFileSync(join(dist, name), "");
  const eightDaysAgo = new Date(Date.now() - 8 * 86_400_000);
  utimesSync(join(dist, "old.js"), eightDaysAgo, eightDaysAgo);
  await build();
  expect(leftOver()).toEqual(["recent.js"]);
  await build("--clean");
  expect(readdirSync(dist)).toEqual(current);
});
