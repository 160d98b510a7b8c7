import { expect, test } from "vitest";
import { makeWorld } from "./world.ts";

async function committed() {
  const w = makeWorld();
  await w.prepare("fix");
  w.write({ "a.txt": "mine" });
  await w.commit("Mine");
  return w;
}

test("one ref is updated whatever the config says, the upstream is set, and edits left behind are named", async () => {
  const w = await committed();
  w.sh(`git tag -am v1 v1; git branch other; git config push.followTags true; git config remote.origin.mirror true
    git config push.recurseSubmodules only; git config remote.origin.push 'refs/heads/*:refs/heads/x/*'; echo x >b.txt`);
  const { fields, body } = await w.push();
  expect(fields).toEqual({ status: "pushed", commit: w.remote("git rev-parse fix") });
  expect(w.remote("git for-each-ref --format='%(refname)'")).toBe("refs/heads/fix\nrefs/heads/main");
  expect(w.sh("git rev-parse --abbrev-ref @{upstream}")).toBe("origin/fix");
  expect(body).toContain("Uncommitted changes were not pushed");
  expect((await w.push()).fields.status).toBe("upToDate");
});

test("a push goes through the relay when there is one", async () => {
  const w = await committed();
  w.sh(`git config alias.remote-relay '!f() { git remote-ext $1 "%S ${w.url}"; }; f'; git remote set-url origin /none`);
  const { fields } = await w.push({ canRelay: true });
  expect(w.remote("git rev-parse fix")).toBe(fields.commit);
});

test("the pre-push hook and the remote can refuse, and their words are shown", async () => {
  const w = await committed();
  w.hook("pre-push", "echo tests failed; exit 1");
  await expect(w.push()).rejects.toThrow(/pre-push hook.*tests failed/s);
  w.hook("pre-push", "exit 0");
  w.remote("printf '#!/bin/sh\\necho protected; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive");
  await expect(w.push()).rejects.toThrow(/The remote refused.*remote: protected/s);
});

test("force replaces the branch's own commits", async () => {
  const w = await committed();
  await w.push();
  w.sh("git commit -q --amend -m Better");
  await expect(w.push()).rejects.toThrow("force: true");
  expect((await w.push({ force: true })).fields.commit).toBe(w.remote("git rev-parse fix"));
});

test.each(["true", "git fetch -q"])(
  "a colleague's commit survives force after `%s`, and the advice works",
  async (step) => {
    const w = await committed();
    await w.push();
    const theirs = w.publish("fix", { "b.txt": "theirs" });
    w.sh(`echo more >c.txt; git add c.txt; git commit -qm more; ${step}`);
    await expect(w.push()).rejects.toThrow("git merge origin/fix");
    const error = await w.push({ force: true }).catch((error) => error);
    expect(w.remote("git rev-parse fix")).toBe(theirs);
    w.sh(/`(git fetch.*?)`/.exec(error.message)[1]);
    await w.push();
    expect(w.remote("git show fix:b.txt fix:c.txt")).toBe("theirsmore");
  },
);

test("a branch with no commits, or one that HEAD has left, is not pushed", async () => {
  const w = makeWorld(null);
  await w.prepare("fix");
  await expect(w.push()).rejects.toThrow("fix has no commits yet");
  w.sh("git switch -qc other");
  await expect(w.push()).rejects.toThrow("HEAD is on other");
});
