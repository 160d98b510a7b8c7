import { expect, test } from "vitest";
import { makeWorld } from "./world.ts";

async function prepared(files) {
  const w = makeWorld(files);
  await w.prepare("fix");
  return w;
}

async function conflicted(mine, theirs) {
  const w = await prepared();
  w.write(mine);
  await w.commit("Mine");
  w.publish("main", theirs);
  w.sh("git fetch -q; ! git merge origin/main");
  return w;
}

test("everything but ignored files is committed, and a repeated call answers with the same commit", async () => {
  const w = await prepared();
  w.write({ "a.txt": "edit", "b.txt": null, "new/file": "new", ".env": "secret" });
  const message = "Fix $(it)  \r\n\r\n#12 is the issue\r\n";
  const { fields, body } = await w.commit(message);
  expect([fields.commit, w.status()]).toEqual([w.sh("git rev-parse HEAD"), ""]);
  expect(w.sh("git log -1 --format=%B; git ls-files")).toBe(
    "Fix $(it)\n\n#12 is the issue\n\n.gitignore\na.txt\nnew/file",
  );
  expect(body).toContain("3 files changed");
  expect((await w.commit(message)).fields).toEqual(fields);
  await expect(w.commit("Another")).rejects.toThrow("Nothing to commit");
});

test("paths are literal, and other changes stay as they were, staged or not", async () => {
  const w = await prepared();
  w.write({ "*.txt": "star", "a.txt": "staged", "c.txt": "new", "dir/x": "x", "b.txt": null });
  w.sh("git add a.txt");
  const { body } = await w.commit("Some", ["*.txt", `${w.worktree}/dir`, "./b.txt"]);
  expect([w.status(), body]).toEqual(["M  a.txt\n?? c.txt", expect.stringContaining("uncommitted changes: 2")]);
  await expect(w.commit("None", ["missing"])).rejects.toThrow("Nothing to commit under those paths");
  await expect(w.commit("Typo", ["c.txt", "missing"])).rejects.toThrow(/missing.*did not match/);
  await expect(w.commit("Out", ["../state"])).rejects.toThrow("outside repository");
});

test.each([
  [" \n", undefined, "message is empty"],
  ["a\0b", undefined, "NUL"],
  ["x".repeat(100_001), undefined, "100,000 bytes"],
  ["Fine", [], "paths is empty"],
])("bad input %# is refused", async (message, paths, error) => {
  await expect((await prepared()).commit(message, paths)).rejects.toThrow(error);
});

test("a hook runs, and its failure is shown", async () => {
  const w = await prepared();
  w.hook("pre-commit", "echo lint: missing semicolon; exit 1");
  w.write({ "a.txt": "edit" });
  await expect(w.commit("Edit")).rejects.toThrow(/Nothing was committed.*missing semicolon/s);
  expect(w.read("a.txt")).toBe("edit");
});

test.each([
  ["git switch -q main", "HEAD is on main, but this handle is for fix"],
  ["git switch -q --detach", "HEAD is detached"],
])("after %s nothing is committed", async (command, error) => {
  const w = await prepared();
  w.sh(`${command}; echo edit >a.txt`);
  await expect(w.commit("Edit")).rejects.toThrow(error);
});

test("conflict markers are refused, even once added, and a clean edit concludes the merge", async () => {
  const w = await conflicted({ "a.txt": "mine\n", "b.txt": "mine\n" }, { "a.txt": "theirs\n", "b.txt": "theirs\n" });
  w.write({ "a.txt": "mine\n" });
  await expect(w.commit("Merge")).rejects.toThrow("Conflict markers remain in b.txt.");
  w.sh("git add b.txt");
  await expect(w.commit("Merge")).rejects.toThrow("Conflict markers remain in b.txt.");
  w.write({ "b.txt": "mine\n" });
  await w.commit("Merge", ["b.txt"]);
  expect([w.status(), w.sh("git rev-parse HEAD^2")]).toEqual(["", w.sh("git rev-parse origin/main")]);
});

test("a conflict without markers needs a decision", async () => {
  const w = await conflicted({ "a.txt": "mine\n", "b.txt": "\0mine" }, { "a.txt": null, "b.txt": "\0theirs" });
  await expect(w.commit("Merge")).rejects.toThrow(/no markers.*a\.txt, b\.txt/);
  w.write({ "a.txt": null, "b.txt": "\0both" });
  await w.commit("Merge");
  expect([w.status(), w.sh("git ls-files")]).toEqual(["", ".gitignore\nb.txt"]);
});

test("a nested repository is left out, and named", async () => {
  const w = await prepared();
  w.sh("git init -q app; echo x >app/x; echo edit >a.txt");
  expect((await w.commit("Edit")).body).toContain("Left out, as repositories of their own: app/");
});
