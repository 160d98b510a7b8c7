import { expect, test } from "vitest";
import { unsavedWork } from "../../../src/workspace/git/unsaved.ts";
import { makeWorld } from "./world.ts";

/** `main` has the submodule at its first commit, `next` at its second, and `none` does not have it. */
function withSubmodule() {
  const [w, lib] = [makeWorld(), makeWorld({ v: "1", ".gitignore": "local\n" })];
  w.colleague(`git branch none; git submodule -q add ${lib.url} lib; git commit -qm lib`);
  lib.publish("main", { v: "2", local: "tracked" });
  w.colleague("git switch -qc next; git -C lib pull -q; git commit -qam next; git push -q origin main next none");
  return { w, lib };
}

test("submodules follow the branch, at the cost of a request only when they differ", async () => {
  const { w } = withSubmodule();
  await w.prepare();
  expect([w.read("lib/v"), w.requests.length]).toEqual(["1", 2]);
  await w.prepare("fix");
  expect(w.requests).toHaveLength(3);
  await w.prepare("next");
  expect([w.read("lib/v"), w.status()]).toEqual(["2", ""]);
  await w.prepare("none");
  expect([w.status(), await unsavedWork(w.run)]).toEqual(["", []]);
  await w.prepare("main");
  expect([w.read("lib/v"), w.status()]).toEqual(["1", ""]);
});

test.each([
  ["v", "has uncommitted changes"],
  ["local", "was not updated"],
])("a submodule's own %s is not overwritten", async (path, note) => {
  const { w } = withSubmodule();
  await w.prepare();
  w.write({ [`lib/${path}`]: "mine" });
  expect(await w.prepare("next")).toContain(`The submodule lib ${note}`);
  expect(w.read(`lib/${path}`)).toBe("mine");
});

test("a commit made in a submodule goes with the shelf, and counts as unsaved", async () => {
  const { w } = withSubmodule();
  await w.prepare();
  w.sh("cd lib; echo mine >v; git commit -qam mine");
  await w.prepare("fix");
  expect([w.read("lib/v"), w.status()]).toEqual(["1", ""]);
  expect(await unsavedWork(w.run)).toContainEqual(expect.stringMatching(/^in lib: rescued work/));
  await w.prepare("main");
  expect([w.read("lib/v"), w.status()]).toEqual(["mine\n", " M lib"]);
});

test("a submodule that cannot be fetched is a note", async () => {
  const { w, lib } = withSubmodule();
  lib.sh(`rm -rf ${lib.url}`);
  expect(await w.prepare()).toMatch(/submodule lib was not updated.*git submodule update --init/);
  expect(w.read("a.txt")).toBe("a\n");
});
