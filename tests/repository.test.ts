import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { UserError } from "../src/errors.ts";
import { allowedRepository, parseBranch, parseRepository } from "../src/repository.ts";
import { parseSandboxRef, showHandle } from "../src/workspace/handle.ts";
import { seeded } from "./support/random.ts";

const GITHUB = "https://github.com";
const RULES = { serverUrl: GITHUB, allowed: [] };

test("every spelling of a repository finds the same one", () => {
  const starts = [
    "",
    "github.com/",
    "https://github.com/",
    "http://www.GitHub.com/",
    "git@github.com:",
    "ssh://git@github.com/",
    "git+https://github.com/",
  ];
  const ends = ["", "/", ".git", ".git/", "/issues/12", "/pull/3/files?w=1#diff", "/tree/fix/x", "#readme"];
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const typed = `${random.pick(["", " "])}${random.pick(starts)}${random.pick(["acme/my.shop", "Acme/My.SHOP"])}${random.pick(ends)}${random.pick(["", "\r\n"])}`;
    expect(parseRepository(typed, GITHUB), typed).toMatchObject({
      key: "acme/my.shop",
      url: `${GITHUB}/acme/my.shop.git`,
      onGitHub: true,
    });
  }
});

test.each([
  ["https://GitLab.com/Group/sub/Shop/-/issues/1", "gitlab.com/Group/sub/Shop"],
  ["git@codeberg.org:acme/shop.git", "codeberg.org/acme/shop"],
  ["https://github.com.example.org/acme/shop", "github.com.example.org/acme/shop"],
  ["https://github.com:8443/acme/shop", "github.com:8443/acme/shop"],
])("%s is on another host, so it gets no credential", (typed, key) => {
  expect(parseRepository(typed, GITHUB)).toMatchObject({ key, url: `https://${key}.git`, onGitHub: false });
});

test.each([
  "",
  "shop",
  "acme/..",
  "acme/shop/../../other/x",
  "acme/%2e%2e",
  "acme/$(id)",
  "a b/c",
  "file:///etc/x",
  "http://example.org/a/b",
  "https://token@github.com/a/b",
])("%j is refused", (typed) => {
  expect(() => parseRepository(typed, GITHUB)).toThrow(/Pass/);
});

test("a pattern allows one owner on one host, and nothing that merely begins like it", () => {
  const rules = { serverUrl: GITHUB, allowed: ["acme/*", "other/lib"] };
  for (const name of ["ACME/any", "other/lib.git"]) expect(allowedRepository(name, rules).onGitHub).toBe(true);
  for (const name of ["acme2/any", "other/library", "gitlab.com/acme/any"]) {
    expect(() => allowedRepository(name, rules)).toThrow("ALLOWED_REPOSITORIES");
  }
});

test("a branch name is accepted exactly when git takes it, and its handle reads back", () => {
  const pieces = [
    "a",
    "b",
    "fix",
    "é",
    "/",
    "/",
    ".",
    "-",
    "@",
    "{",
    "#",
    ".lock",
    "HEAD",
    "$(id)",
    "~",
    ":",
    "*",
    "\\",
    "'",
  ];
  for (let seed = 0; seed < 300; seed++) {
    const branch = seeded(seed).text(1, 4, pieces);
    const gitTakesIt =
      branch !== "@" && spawnSync("git", ["check-ref-format", "--branch", branch], { cwd: "/" }).status === 0;
    if (!gitTakesIt) {
      expect(() => parseBranch(branch), branch).toThrow("not a valid branch name");
      continue;
    }
    const handle = { repository: parseRepository(seed % 2 ? "acme/shop" : "gitlab.com/a/b/c", GITHUB), branch };
    expect(parseSandboxRef(showHandle(handle), RULES)).toEqual(handle);
  }
});

test.each([
  "/home/me/shop",
  "~/shop",
  "./shop",
  "../me/shop",
  ".",
  "C:\\me\\shop",
  "c:/me/shop",
  "file:///me/shop",
  "$HOME/shop",
])("%j is refused as a path", (typed) =>
  expect(() => parseRepository(typed, GITHUB)).toThrow("paths are not supported"),
);

test.each([
  "https://gitea/me/shop",
  "git@gitea:me/shop.git",
  "ssh://git@gitea:2222/me/shop",
  "https://gitea:443/me/shop",
])("%s is refused for its host, unless that is the GitHub server", (typed) => {
  expect(() => parseRepository(typed, GITHUB)).toThrow("The host gitea has no dot in its name");
  expect(parseRepository(typed, "https://gitea")).toMatchObject({ key: "me/shop", onGitHub: true });
});

test("the key of every repository that is let in names that repository again", () => {
  const starts = ["", "https://", "ssh://git@"];
  const hosts = ["", "github.com/", "gitea/", "gitea:3000/", "git.example/", "[::1]/", "github.com:8443/"];
  const segments = ["me", "a.b", "Shop", "shop.git", "shop.git.git", "src", "-", ".x"];
  let admitted = 0;
  for (let seed = 0; seed < 2000; seed++) {
    const { pick, list } = seeded(seed);
    const typed = pick(starts) + pick(hosts) + list(2, 4, () => pick(segments)).join("/");
    const rules = { serverUrl: pick([GITHUB, "https://github.com:8443"]), allowed: [] };
    let repository;
    try {
      repository = allowedRepository(typed, rules);
    } catch (error) {
      expect(error, typed).toBeInstanceOf(UserError);
      continue;
    }
    admitted++;
    expect(allowedRepository(repository.key, rules), typed).toEqual(repository);
  }
  expect(admitted).toBeGreaterThan(500);
});
