import { expect, test } from "vitest";
import { unsavedWork } from "../../../src/workspace/git/unsaved.ts";
import { makeWorld } from "./world.ts";

test("nothing is unsaved before a fetch, on an empty remote, or with only ignored and discarded files", async () => {
  const w = makeWorld(null);
  expect(await unsavedWork(w.run)).toEqual([]);
  await w.prepare();
  expect(await unsavedWork(w.run)).toEqual([]);
  w.publish("main", { ".gitignore": ".env\n" });
  await w.prepare("fix");
  w.write({ ".env": "secret", junk: "junk" });
  await w.prepare("fix", { discardChanges: true });
  expect(await unsavedWork(w.run)).toEqual([]);
});

test("uncommitted, shelved, stashed and unpushed work is named, wherever it is", async () => {
  const w = makeWorld();
  await w.prepare("A");
  w.write({ "a.txt": "committed" });
  await w.commit("Work");
  w.write({ "b.txt": "shelved" });
  w.sh("git init -q inner; echo x >inner/x");
  await w.prepare("B");
  w.sh(`echo s >a.txt; git stash -q; git worktree add -q ../linked; echo x >../linked/x
    git switch -q --detach; git commit -q --allow-empty -m lone; echo x >new`);
  expect(await unsavedWork(w.run)).toEqual([
    "uncommitted changes on a detached HEAD (paths: 1)",
    "unpushed commits on a detached HEAD: 1",
    "unpushed commits on A: 1",
    "shelved changes on A",
    "stashes: 1",
    expect.stringMatching(/^in inner: uncommitted changes/),
    `in ${w.root}/linked: uncommitted changes on linked (paths: 1)`,
  ]);
});

test("commits that were pushed or fetched are saved even after their remote branch is deleted", async () => {
  const w = makeWorld();
  w.publish("theirs", { "b.txt": "theirs" });
  await w.prepare("theirs");
  await w.prepare("fix");
  w.write({ "a.txt": "fixed" });
  await w.commit("Fix");
  await w.push();
  w.publish("main", { "a.txt": "fixed", "b.txt": "theirs" });
  w.remote("git branch -D fix theirs");
  await w.prepare("next");
  expect(await unsavedWork(w.run)).toEqual([]);
  w.sh("git switch -q fix; git commit -q --allow-empty -m later");
  expect(await unsavedWork(w.run)).toEqual(["unpushed commits on fix: 1"]);
});

test("a linked worktree is checked with a git that has no `worktree list -z`", async () => {
  const w = makeWorld();
  await w.prepare();
  w.sh(`git worktree add -q ../linked; echo x >../linked/x; mkdir ../bin
    printf '#!/bin/sh\\n[ "$1" != worktree ] || exit 129\\nexec %s "$@"' "$(type -P git)" >../bin/git; chmod +x ../bin/git`);
  w.env.PATH = `${w.root}/bin:${process.env.PATH}`;
  expect(await unsavedWork(w.run)).toEqual([`in ${w.root}/linked: uncommitted changes on linked (paths: 1)`]);
});
