import { expect, test } from "vitest";
import { makeWorld } from "./world.ts";

test.each([
  ["a file", ".env", ".env"],
  ["a folder where the branch has a file", ".env/inner", ".env"],
  ["a file where the branch has a folder", ".env", ".env/inner"],
])("%s that is ignored here is never overwritten", async (_, mine, theirs) => {
  const w = makeWorld();
  w.publish("B", { [theirs]: "theirs" });
  await w.prepare("A");
  w.write({ [mine]: "mine", "a.txt": "edit" });
  const before = w.picture();
  await expect(w.prepare("B")).rejects.toThrow(/would overwrite.*\.env/);
  expect([w.picture(), w.branch()]).toEqual([before, "A"]);
  w.sh("mv .env ..");
  await w.prepare("B");
  expect(w.read(theirs)).toBe("theirs");
});

test.each(["", "!*.key\n"])(
  "what only A ignores is not committed or shelved on B, whose rules are %j",
  async (rules) => {
    const w = makeWorld({ ".gitignore": rules, "a.txt": "a" });
    await w.prepare("A");
    w.write({ ".gitignore": "*.key\nvendor/\n", "[a] *.key": "secret", "vendor/lib/x": "x" });
    const before = w.picture();
    expect(await w.prepare("B")).toMatch(/Left by another branch.*\.key/);
    w.write({ "a.txt": "b" });
    await w.commit("B");
    expect(w.sh("git ls-files")).toBe(".gitignore\na.txt");
    await w.prepare("C");
    expect(await w.prepare("A")).not.toContain("Left by");
    expect(w.picture()).toBe(before);
    expect(w.read(".git/info/exclude")).not.toContain("vendor");
  },
);

test("a folder that A ignores does not hide the new files that B has in it", async () => {
  const w = makeWorld();
  await w.prepare("B");
  w.write({ "build/script": "mine" });
  await w.prepare("A");
  w.write({ ".gitignore": "build/\n", "build/out/x": "x" });
  await w.prepare("B");
  expect([w.status(), w.read("build/out/x")]).toEqual(["?? build/script", "x"]);
});

test("a nested repository stays in place, out of commits, and is never overwritten", async () => {
  const w = makeWorld();
  w.publish("C", { inner: "a file" });
  await w.prepare("A");
  w.sh("git init -q inner; echo work >inner/file");
  expect(await w.prepare("B")).toMatch(/cannot be shelved.*inner\//);
  expect(w.status()).toBe("");
  await expect(w.prepare("C")).rejects.toThrow(/would overwrite.*inner\//);
  expect(w.read("inner/file")).toBe("work\n");
});
