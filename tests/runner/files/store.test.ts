import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { store } from "../../../src/runner/files/store.ts";
import { contents, git, repositoryWith } from "./folder.ts";

test("at no step of a change, where the runner could be killed, does git see a temporary file", async () => {
  const cwd = repositoryWith({ a: "old", "src/b": "old" });
  git(cwd, "submodule", "add", repositoryWith({ c: "old" }), "sub");
  const paths = ["a", "src/b", "sub/c"];
  const seen = [];
  const look = () => {
    for (const folder of [cwd, join(cwd, "sub")]) {
      seen.push(execFileSync("git", ["ls-files", "--others"], { cwd: folder, encoding: "utf8" }));
    }
  };
  await store(new Map(paths.map((path) => [join(cwd, path), { data: Buffer.from("new") }])), look);
  expect(new Set(seen)).toEqual(new Set([""]));
  expect(contents(cwd)).toMatchObject({ a: "new", "src/b": "new", "sub/c": "new" });
  expect(Object.keys(contents(cwd)).filter((path) => path.endsWith(".tmp"))).toEqual([]);
});
