import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { startWorld } from "../support/world.ts";

export const ROOT = join(import.meta.dirname, "../..");

/** Resolves to the program's output. */
export const run = async (cwd, file, ...args) => (await promisify(execFile)(file, args, { cwd })).stdout;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "packaging-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }), 60_000);
  return folder;
}

/** The files that git would keep, in a folder of their own, so that building there leaves dist/ alone. */
export async function copyCheckout() {
  const copy = scratchFolder();
  const listed = await run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  const paths = listed.split("\0").filter((path) => path && existsSync(join(ROOT, path)));
  for (const path of paths) cpSync(join(ROOT, path), join(copy, path));
  return copy;
}

export async function expectMainJob(backend, cli, env) {
  const world = await startWorld(backend);
  onTestFinished(world.close, 60_000);
  world.github.addRepository("acme/shop", { fixture: "node-shop", private: true });
  const server = await world.start(env, cli);
  const { sandbox } = await server.prepare("acme/shop", "fix");
  expect((await server.exec(sandbox, "npm test")).exitCode).toBe("1");
  const edits = [{ oldText: "item.price", newText: "item.price * item.quantity" }];
  await server.call("sandbox_edit_file", { sandbox, path: "src/cart.js", edits });
  expect((await server.exec(sandbox, "npm test")).exitCode).toBe("0");
  return server;
}
