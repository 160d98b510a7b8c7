import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { GIT_ENV, resolve } from "./git.ts";
import { startGitHub } from "./server.ts";

const github = await startGitHub();
const folder = mkdtempSync(join(tmpdir(), "smart-http-"));
const authorization = `Basic ${btoa(`x-access-token:${github.token}`)}`;
const run = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd: join(folder, cwd), env: GIT_ENV });
const git = (cwd, ...args) => run(cwd, "git", "-c", `http.extraHeader=Authorization: ${authorization}`, ...args);
github.addRepository("Acme/Shop", { fixture: "node-shop", private: true });
github.addRepository("acme/open");

afterAll(async () => {
  await github.close();
  rmSync(folder, { recursive: true });
});

test.each([
  ["acme/open", "upload", {}, 200],
  ["acme/open", "receive", {}, 401],
  ["acme/open", "upload", { authorization: `Basic ${btoa("x-access-token:wrong")}` }, 401],
  ["acme/shop.git", "upload", {}, 401],
  ["acme/nothing", "upload", {}, 401],
  ["acme/nothing", "upload", { authorization }, 404],
  ["ACME/shop", "receive", { authorization }, 200],
])("%s answers %s-pack with %j as GitHub does", async (name, service, headers, status) => {
  const response = await fetch(`${github.serverUrl}/${name}/info/refs?service=git-${service}-pack`, { headers });
  expect(response.status).toBe(status);
});

test("a clone holds the fixture, whose test fails until one line is fixed, and takes a chunked push", async () => {
  await git(".", "clone", `${github.serverUrl}/acme/shop.git`, "shop");
  await expect(run("shop", process.execPath, "--test")).rejects.toMatchObject({ code: 1 });
  const cart = join(folder, "shop/src/cart.js");
  writeFileSync(cart, readFileSync(cart, "utf8").replace("item.price", "item.price * item.quantity"));
  await run("shop", process.execPath, "--test");

  writeFileSync(join(folder, "shop/large"), randomBytes(3_000_000));
  await git("shop", "add", ".");
  await git("shop", "commit", "-m", "Fix");
  await git("shop", "push", "origin", "HEAD:refs/heads/fix");
  expect(resolve(github.gitDir("acme/shop"), "fix")).toBe(resolve(join(folder, "shop/.git"), "HEAD"));
  expect(github.requests.some(({ headers }) => headers["transfer-encoding"] === "chunked")).toBe(true);
});

test("a fetch of many branches, which git sends gzipped, gets them all", async () => {
  await git(".", "clone", `${github.serverUrl}/acme/open`, "open");
  const commits = Array.from({ length: 25 }, (_, n) => github.commit("acme/open", `b${n}`, { "a b.txt": `${n}` }));
  await git("open", "fetch");
  expect(resolve(join(folder, "open/.git"), "origin/b24")).toBe(commits[24]);
  expect(github.requests.at(-1).headers).toMatchObject({ "content-encoding": "gzip", "git-protocol": "version=2" });
});
