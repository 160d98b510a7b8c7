import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

async function committed() {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.write({ "a.txt": "mine" });
  await chat.commit("Mine");
  return { repository, chat };
}

test("one ref is updated whatever the config says, the upstream is set, and edits left behind are named", async () => {
  const { repository, chat } = await committed();
  await chat.sh(`git tag -am v1 v1; git branch other; git config push.followTags true; git config remote.origin.mirror true
    git config push.recurseSubmodules only; git config remote.origin.push 'refs/heads/*:refs/heads/x/*'; echo x >b.txt`);
  const { status, commit, body } = await chat.push();
  expect([status, commit]).toEqual(["pushed", repository.remote("git rev-parse fix")]);
  expect(repository.remote("git for-each-ref --format='%(refname)'")).toBe("refs/heads/fix\nrefs/heads/main");
  expect(await chat.sh("git rev-parse --abbrev-ref @{upstream}")).toBe("origin/fix");
  expect(body).toContain("Uncommitted changes were not pushed");
  expect((await chat.push()).status).toBe("upToDate");
});

test("the pre-push hook and the remote can refuse, and their words are shown", async () => {
  const { repository, chat } = await committed();
  await chat.hook("pre-push", "echo tests failed; exit 1");
  await expect(chat.push()).rejects.toThrow(/pre-push hook.*tests failed/s);
  await chat.hook("pre-push", "exit 0");
  repository.remote("mkdir hooks; printf '#!/bin/sh\\necho protected; exit 1' >hooks/pre-receive; chmod +x hooks/*");
  await expect(chat.push()).rejects.toThrow(/The remote refused.*remote: protected/s);
});

test("force replaces the branch's own commits, and can go back to them", async () => {
  const { repository, chat } = await committed();
  const first = await chat.push();
  await chat.sh("git commit -q --amend -m Better");
  await expect(chat.push()).rejects.toThrow("force: true");
  expect((await chat.push({ force: true })).commit).toBe(repository.remote("git rev-parse fix"));
  await chat.sh(`git reset -q --hard ${first.commit}`);
  expect((await chat.push({ force: true })).commit).toBe(first.commit);
});

test.each(["true", "git fetch -q"])(
  "a colleague's commit survives force after `%s`, and the advice works",
  async (step) => {
    const { repository, chat } = await committed();
    await chat.push();
    const theirs = repository.publish("fix", { "b.txt": "theirs" });
    await chat.sh(`echo more >c.txt; git add c.txt; git commit -qm more; ${step}`);
    await expect(chat.push()).rejects.toThrow("git merge origin/fix");
    const error = await chat.push({ force: true }).catch((error) => error);
    expect(repository.remote("git rev-parse fix")).toBe(theirs);
    await chat.sh(/`(git fetch.*?)`/.exec(error.message)[1]);
    await chat.push();
    expect(repository.remote("git show fix:b.txt fix:c.txt")).toBe("theirsmore");
  },
);

test("a commit that arrives while the pre-push hook runs is not overwritten", async () => {
  const { repository, chat } = await committed();
  await chat.hook("pre-push", "touch /tmp/waiting; until [ -e /tmp/go ]; do sleep 0.05; done");
  const pushing = chat.push({ force: true }).catch((error) => error);
  await chat.sh("until [ -e /tmp/waiting ]; do sleep 0.05; done");
  const theirs = repository.publish("fix", { "b.txt": "theirs" });
  await chat.sh("touch /tmp/go");
  expect(await pushing).toBeInstanceOf(Error);
  expect(repository.remote("git rev-parse fix")).toBe(theirs);
});

const REWIND = "git update-ref refs/heads/$1 $1~";
const REWRITE = 'git update-ref refs/heads/$1 $(git commit-tree -m "Without the key" -p $1~ $1~^{tree})';

test.each([
  ["rewinds the branch", "topic", REWIND, true],
  ["rewrites the branch", "topic", REWRITE, true],
  ["rewinds the branch after the last prepare", "topic", REWIND, false],
  ["rewrites the base", "main", REWRITE, true],
])("a leaked key is not published again when a colleague %s", async (_, leaky, removal, preparesAgain) => {
  const repository = newRepository();
  const key = repository.publish(leaky, { "key.pem": "leaked" });
  const chat = await repository.prepare("topic");
  repository.remote(`set -- ${leaky}; ${removal}`);
  if (preparesAgain) expect((await repository.prepare("topic")).body).toContain(`origin/${leaky} was force-pushed`);
  await chat.write({ "mine.txt": "mine" });
  await chat.commit();
  await expect(chat.push({ force: true })).rejects.toThrow("was force-pushed");
  const error = await chat.push().catch((error) => error);
  expect(repository.remote(`git branch --contains ${key}`)).toBe("");

  await chat.sh(/`(git rebase.*?)`/.exec(error.message)[1]);
  await chat.push();
  expect(repository.remote(`git branch --contains ${key}; git ls-tree --name-only topic`)).toBe(
    ".gitignore\na.txt\nb.txt\nmine.txt",
  );
});

test("a commit that was pulled by hand and then withdrawn is not published again", async () => {
  const { repository, chat } = await committed();
  await chat.push();
  repository.publish("fix", { "key.pem": "leaked" });
  await chat.sh("git pull -q --ff-only");
  repository.remote(`set -- fix; ${REWIND}`);
  await expect(chat.push()).rejects.toThrow("was force-pushed");
});

test("a branch with no commits, or one that HEAD has left, is not pushed", async () => {
  const chat = await newRepository(null).prepare("fix");
  await expect(chat.push()).rejects.toThrow("fix has no commits yet");
  await chat.sh("git switch -qc other");
  await expect(chat.push()).rejects.toThrow("HEAD is on other");
});

test("on an empty remote the default branch is made first, with none of the work, and the branch can be pushed again", async () => {
  const repository = newRepository(null, { defaultBranch: "trunk" });
  const chats = [await repository.prepare("one"), await repository.prepare("two")];
  for (const chat of [...chats, ...chats]) {
    await chat.sh(`echo more >>${chat.branch}`);
    await chat.commit(await chat.sh(`wc -l ${chat.branch}`));
    expect((await chat.push()).status).toBe("pushed");
  }
  expect(
    repository.remote("git symbolic-ref HEAD; git ls-tree trunk; git rev-list --count trunk..one trunk..two"),
  ).toBe("refs/heads/trunk\n4");
  expect(repository.remote("git merge-base one two")).toBe(repository.remote("git rev-parse trunk"));
});

test("a renamed default branch takes its worktree and its handle along, and is not made again", async () => {
  const repository = newRepository(undefined, { defaultBranch: "master" });
  const old = await repository.prepare();
  await old.write({ "a.txt": "mine", draft: "draft" });
  const { step } = await old.commit("Mine", ["a.txt"]);
  repository.remote("git branch -m master main");
  await expect(old.push()).rejects.toThrow("master was renamed to main");
  await expect(old.push()).rejects.toThrow("master was renamed to main");
  expect(repository.remote("git branch --format='%(refname)'")).toBe("refs/heads/main");

  const renamed = await repository.prepare("master");
  expect(renamed).toMatchObject({ branch: "main", worktree: old.worktree });
  expect(await old.sh("git branch --show-current; git rev-parse --abbrev-ref @{upstream}; cat a.txt draft")).toBe(
    "main\norigin/main\nminedraft",
  );
  expect((await renamed.undo()).body).toContain(`${step}. commit: Mine`);
  expect((await repository.prepare("next")).body).toContain("Started next from origin/main");
});

test.each([false, true])(
  "a renamed repository is still fetched and pushed, with git redirected: %s",
  async (redirectsGit) => {
    const repository = newRepository(undefined, { redirectsGit });
    const chat = await repository.prepare("fix");
    await chat.write({ "a.txt": "mine" });
    await chat.commit();
    repository.world.github.rename(repository.name, `${repository.name}-renamed`);
    const theirs = repository.publish("main", { "b.txt": "theirs" });
    expect((await chat.push()).commit).toBe(repository.remote("git rev-parse fix"));
    expect(await chat.sh("git rev-parse origin/main")).toBe(theirs);

    const again = await repository.server.prepare(`${repository.name}-renamed`, "fix");
    expect(again).toMatchObject({
      sandbox: `${repository.name}-renamed#fix`,
      sandboxId: chat.sandboxId,
      worktree: chat.worktree,
    });
    expect(await chat.sh("git remote get-url origin; git fetch; cat a.txt")).toBe(
      `${repository.url.replace(/\.git$/, "-renamed.git")}\nmine`,
    );
  },
);

test("a key that was withdrawn from main is not published from a branch that starts at main's old commit", async () => {
  const repository = newRepository();
  const key = repository.publish("main", { "key.pem": "secret" });
  const main = await repository.prepare();
  await main.write({ "a.txt": "mine" });
  const { commit } = await main.commit();
  repository.remote(`set -- main; ${REWIND}`);
  const fix = await repository.prepare("fix", { base: commit });
  await fix.sh(/`(git rebase.*?)`/.exec(await fix.push().catch(String))[1]);
  await fix.push();
  expect(repository.remote(`git branch --contains ${key}; git show fix:a.txt`)).toBe("mine");
});

test("a withdrawn key stays so after another chat pushes to that branch, and holds up no branch that lacks it", async () => {
  const repository = newRepository();
  repository.publish("feature", { "f.txt": "f" });
  const [clean, key] = [
    await repository.prepare("clean", { base: "feature" }),
    repository.publish("feature", { "key.pem": "secret" }),
  ];
  const top = await repository.prepare("top", { base: "feature" });
  repository.remote(`set -- feature; ${REWIND}`);
  await top.sh("git fetch -q");
  const feature = await repository.prepare("feature");
  for (const chat of [feature, clean, top]) await chat.sh("git commit -q --allow-empty -m More");
  await feature.push();
  await clean.push();
  await expect(top.push()).rejects.toThrow("origin/feature was force-pushed");
  expect(repository.remote(`git branch --contains ${key}`)).toBe("");
});

test("on an empty remote, work committed by hand stays off the default branch, and main shares the history", async () => {
  const repository = newRepository(null);
  const [main, fix] = [await repository.prepare(), await repository.prepare("fix")];
  await main.write({ "m.txt": "m" });
  await main.commit();
  await fix.sh("echo f >f.txt; git add -A; git commit -qm Work");
  await fix.push();
  expect(repository.remote("git ls-tree main")).toBe("");
  expect((await repository.prepare()).body).toContain("1 ahead of origin/main, 0 behind");
});
