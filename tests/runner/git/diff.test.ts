import { expect, test } from "vitest";
import { BODY_CHARS } from "../../../src/report.ts";
import { showDiff } from "../../../src/workspace/git/diff.ts";
import { makeWorld } from "./world.ts";

const diff = async (w, options) => (await showDiff(w.run, { branch: w.branch(), ...options })).body;

test("status and diff include new files, leave out ignored ones, and change nothing", async () => {
  const w = makeWorld();
  await w.prepare("fix");
  expect(await diff(w)).toContain("No uncommitted changes.");
  w.write({ "a.txt": "edit\n", "né w/file": "new\n", empty: "", ".env": "secret" });
  w.sh("touch -d yesterday b.txt");
  const state = () => w.sh("find .git -type f -exec sha1sum {} + | sort");
  const before = state();
  const body = await diff(w);
  expect(body).toMatch(
    /^ M a\.txt\n.*3 files changed.*-a\n\+edit\n.*\+\+\+ b\/né w\/file\t\n@@ -0,0 \+1 @@\n\+new\n$/s,
  );
  expect(body).not.toMatch(/secret|b\.txt/);
  expect(state()).toBe(before);
});

test("against base shows the branch's commits and edits, but not what the base gained", async () => {
  const w = makeWorld();
  w.publish("dev", { "dev.txt": "dev\n" });
  await w.prepare("fix", { base: "dev" });
  w.write({ "a.txt": "committed\n" });
  await w.commit("Work");
  w.write({ "b.txt": "edit\n" });
  w.publish("dev", { "dev.txt": "more\n" });
  await w.prepare("fix");
  const { fields, body } = await showDiff(w.run, { branch: "fix", against: "base" });
  expect([fields.against, body.match(/^\+\w+/gm)]).toEqual(["origin/dev", ["+committed", "+edit"]]);
});

test("a long diff is cut, saying how to get the rest, and path is literal", async () => {
  const w = makeWorld(null);
  await w.prepare();
  w.write({ big: "line\n".repeat(200_000), "b*": "star\n" });
  const body = await diff(w, { against: "base" });
  expect(body.length).toBeLessThanOrEqual(BODY_CHARS);
  expect(body).toContain("Pass path to see one file");
  expect((await diff(w, { path: "b*" })).match(/^\+\w+/gm)).toEqual(["+star"]);
});

test("a conflict shows its markers and the way out", async () => {
  const w = makeWorld();
  await w.prepare("fix");
  w.write({ "a.txt": "mine\n" });
  await w.commit("Mine");
  w.publish("main", { "a.txt": "theirs\n" });
  w.sh("git fetch -q; ! git merge origin/main");
  expect(await diff(w)).toMatch(/merge is unfinished.*UU a\.txt.*\+<<<<<<</s);
});
