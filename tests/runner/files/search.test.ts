import { execFileSync } from "node:child_process";
import { expect, onTestFinished, test, vi } from "vitest";
import { BODY_CHARS } from "../../../src/report.ts";
import { DEADLINE_MS } from "../../../src/runner/files/pace.ts";
import { search } from "../../../src/runner/files/search.ts";
import { folderWith, git, mixedRepository, repositoryWith, SELECTIONS } from "./folder.ts";

test("paths and globs select the same files as in a listing", async () => {
  const cwd = mixedRepository();
  for (const [request, files] of SELECTIONS) {
    const { body } = await search({ pattern: "hit", ...request }, cwd);
    expect.soft(body.split("\n").sort(), JSON.stringify(request)).toEqual(files.map((file) => `${file}:1:hit`));
  }
});

test.each([
  [{ pattern: String.raw`\b(?:foo|bar)\d{2}\b` }, "f:1:foo12"],
  [{ pattern: "12$" }, "f:1:foo12"],
  [{ pattern: "--force" }, "f:2:--force a.b("],
  [{ pattern: "a.b(", literal: true }, "f:2:--force a.b("],
  [{ pattern: "FOO12\n", ignoreCase: true }, "f:1:foo12"],
  [{ pattern: "CAF[É]", ignoreCase: true }, "f:4:café"],
  [{ pattern: "force", context: 1 }, "f-1-foo12\nf:2:--force a.b(\nf-3-7"],
])("%j finds %j, outside any repository", async (request, body) => {
  const cwd = folderWith({ f: "foo12\r\n--force a.b(\n7\ncafé", binary: "\0foo12\n" });
  execFileSync("mkfifo", ["pipe"], { cwd });
  expect((await search(request, cwd)).body).toBe(body);
});

test("odd names and git's settings do not change the form", async () => {
  const cwd = repositoryWith({ "d/é:1": "hit", "d/two\nlines": "hit" });
  git(cwd, "config", "color.ui", "always");
  git(cwd, "config", "grep.fullName", "true");
  git(cwd, "config", "submodule.recurse", "true");
  expect((await search({ pattern: "hit", path: "d" }, cwd)).body).toBe('"d/two\\nlines":1:hit\nd/é:1:1:hit');
});

test("a huge line is clipped around its match", async () => {
  const cwd = folderWith({ f: `${"x".repeat(5e6)}hit${"y".repeat(5e6)}\n` });
  expect((await search({ pattern: "hit" }, cwd)).body).toMatch(/^f:1:…x{99}hity{198}…$/);
});

test("too many matches are cut, with how to narrow them", async () => {
  const { fields, body } = await search({ pattern: "hit" }, folderWith({ f: "hit\n".repeat(500_000) }));
  expect(body.length).toBeLessThanOrEqual(BODY_CHARS);
  expect(body).toMatch(/^f:1:hit\n.*:hit$/s);
  expect(fields.note).toContain("Narrow it");
});

test("at the deadline the search stops, and does not claim that nothing matches", async () => {
  const cwd = folderWith({ f: "hit" });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const searching = search({ pattern: "hit" }, cwd);
  vi.advanceTimersByTime(DEADLINE_MS);
  expect(await searching).toEqual({ fields: { lines: 0, note: expect.stringContaining("after 20 s") }, body: "" });
});

test("a pattern that backtracks without end is refused", async () => {
  const cwd = folderWith({ f: `${"a".repeat(5000)}b\n` });
  await expect(search({ pattern: "(a+)+$" }, cwd)).rejects.toThrow("too many steps");
});

test("no match, a bad pattern and a pattern of two lines each say so", async () => {
  const cwd = repositoryWith({ f: "a\nb\n" });
  expect((await search({ pattern: "z" }, cwd)).body).toContain("No matches");
  await expect(search({ pattern: "a($" }, cwd)).rejects.toThrow(/regular expression: missing closing paren.*literal/);
  await expect(search({ pattern: "a\nb" }, cwd)).rejects.toThrow("line break");
});
