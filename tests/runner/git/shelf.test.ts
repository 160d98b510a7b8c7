import { expect, test } from "vitest";
import { makeWorld } from "./world.ts";

const rescueIn = (body) => /refs\/rescue\/[\w/-]+/.exec(body)[0];

async function expectRoundTrip(w) {
  const [before, status] = [w.picture(), w.status()];
  expect(await w.prepare("elsewhere")).toContain("Shelved the uncommitted changes");
  expect(w.status()).toBe("");
  expect(await w.prepare("main")).toContain("Put back");
  expect([w.picture(), w.status(), w.sh("git for-each-ref refs/shelves refs/rescue")]).toEqual([before, status, ""]);
}

test("a commit, an edit, a new file and an ignored .env are all there after another branch", async () => {
  const w = makeWorld();
  await w.prepare("A");
  w.write({ "done.txt": "done" });
  await w.commit("Done");
  w.write({ "a.txt": "edit", "new.txt": "new", ".env": "secret" });
  const before = w.picture();
  await w.prepare("B");
  expect([w.status(), w.has("done.txt"), w.has("new.txt"), w.read(".env")]).toEqual(["", false, false, "secret"]);
  await w.prepare("A");
  expect(w.picture()).toBe(before);
});

test("a shelf keeps staged state, modes, symlinks, odd names, and files that became folders", async () => {
  const w = makeWorld({ a: "a", b: "b", c: "c", "d/x": "x", "e/x": "x", "f/x": "x", g: "g", h: "h" });
  await w.prepare();
  w.sh(`echo staged >a; git add a; echo later >a; chmod +x b; rm c; mkdir c; echo in >c/x; rm -r d; echo file >d
    mv e e2; ln -s e2 e; rm -r f; git rm -q --cached g; git mv h h2; echo gone >i; git add i; rm i; ln -s nowhere link`);
  w.write({ "new\nline\\n %s*": "odd", "-rf": "", "é/ key ": "key" });
  w.sh("chmod 600 -- new* é/*");
  await expectRoundTrip(w);
});

test("a shelf keeps exact bytes despite text=auto, eol and filters", async () => {
  const w = makeWorld({ ".gitattributes": "* text=auto\n*.bat eol=crlf\n*.up filter=up\n", a: "a\n", "x.bat": "x\n" });
  await w.prepare();
  w.sh("git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'");
  w.write({ a: "one\r\ntwo\n", staged: "s\r\n", "x.bat": "lf\n", "n.up": "MiXed" });
  w.sh("git add staged");
  await expectRoundTrip(w);
});

test.each(["assume-unchanged", "skip-worktree"])("an edit hidden by %s is not lost", async (mark) => {
  const w = makeWorld();
  await w.prepare();
  w.sh(`git update-index --${mark} a.txt`);
  w.write({ "a.txt": "hidden", "b.txt": "seen" });
  await w.prepare("elsewhere");
  await w.prepare("main");
  expect(w.read("a.txt")).toBe("hidden");
  w.publish("topic", { "a.txt": "theirs" });
  w.sh(`git checkout -q b.txt; git update-index --${mark} a.txt`);
  const ref = rescueIn(await w.prepare("topic"));
  expect([w.read("a.txt"), w.sh(`git show ${ref}:a.txt`)]).toEqual(["theirs", "hidden"]);
});

test("a shelf follows a branch that was committed to by hand, or is rescued when they conflict", async () => {
  const w = makeWorld();
  await w.prepare("A");
  w.write({ "a.txt": "shelved\n" });
  await w.prepare("B");
  w.sh("git switch -q A; echo hand >b.txt; git commit -qam hand");
  await w.prepare("A");
  expect([w.status(), w.read("a.txt"), w.read("b.txt")]).toEqual([" M a.txt", "shelved\n", "hand\n"]);
  await w.prepare("B");
  w.sh("git switch -q A; echo hand >a.txt; git commit -qam hand; git switch -q B");
  expect(w.sh(`git show ${rescueIn(await w.prepare("A"))}:a.txt`)).toBe("shelved");
});

test.each(["A", "B"])("new edits after a checkout by hand displace the old shelf, on preparing %s", async (next) => {
  const w = makeWorld();
  await w.prepare("A");
  w.write({ "a.txt": "old" });
  await w.prepare("B");
  w.sh("git switch -q A; echo new >b.txt");
  const body = await w.prepare(next);
  await w.prepare("A");
  expect(w.status()).toBe(" M b.txt");
  w.sh(/`(git cherry-pick.*?)`/.exec(body)[1]);
  expect([w.read("a.txt"), w.read("b.txt")]).toEqual(["old", "new\n"]);
});

test("commits and edits on a detached HEAD are kept under a named ref", async () => {
  const w = makeWorld();
  await w.prepare("A");
  w.sh("git switch -q --detach; echo c >a.txt; git commit -qam detached; echo e >b.txt");
  const ref = rescueIn(await w.prepare());
  expect([w.branch(), w.status(), w.sh(`git show ${ref}:a.txt ${ref}:b.txt`)]).toEqual(["A", "", "c\ne"]);
});

test("discardChanges resets to the remote or the base, and the suggested command undoes it", async () => {
  const w = makeWorld();
  await w.prepare("A");
  w.write({ "a.txt": "committed" });
  await w.commit("Work");
  w.write({ "b.txt": "edit", "new/file": "new", ".env": "secret" });
  const body = await w.prepare("A", { discardChanges: true });
  expect([w.status(), w.read("a.txt"), w.has("new"), w.read(".env")]).toEqual(["", "a\n", false, "secret"]);
  w.sh(/`(git restore.*?)`/.exec(body)[1]);
  expect(["a.txt", "b.txt", "new/file"].map(w.read)).toEqual(["committed", "edit", "new"]);
  await w.commit("Again");
  await w.push();
  w.write({ "a.txt": "more" });
  await w.prepare("A", { discardChanges: true });
  expect(w.read("a.txt")).toBe("committed");
  expect(await w.prepare("A", { discardChanges: true })).not.toContain("rescue");
});

test("discardChanges for another branch drops that one's work, and shelves this one's", async () => {
  const w = makeWorld();
  await w.prepare("A");
  w.write({ "a.txt": "committed" });
  await w.commit("Work");
  w.write({ "b.txt": "shelved" });
  await w.prepare("B");
  w.write({ "b.txt": "of B" });
  const ref = rescueIn(await w.prepare("A", { discardChanges: true }));
  expect([w.status(), w.read("a.txt"), w.sh(`git show ${ref}:b.txt`)]).toEqual(["", "a\n", "shelved"]);
  await w.prepare("B");
  expect(w.read("b.txt")).toBe("of B");
});
