import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

async function conflicted(mine, theirs, merge = "git merge origin/main") {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.write(mine);
  await chat.commit("Mine");
  repository.publish("main", theirs);
  await chat.sh(`git fetch -q; ${merge} || true`);
  return chat;
}

test("everything but ignored files is committed, and a repeated call answers with the same commit", async () => {
  const chat = await newRepository().prepare("fix");
  await chat.write({ "a.txt": "edit", "b.txt": null, "new/file": "new", ".env": "secret" });
  await chat.sh("echo latin >$'caf\\xe9'");
  const message = "Fix $(it)  \r\n\r\n#12 is the issue\r\n";
  const { commit, body } = await chat.commit(message);
  expect([commit, await chat.status()]).toEqual([await chat.sh("git rev-parse HEAD"), ""]);
  expect(await chat.sh("git log -1 --format=%B; git ls-files")).toBe(
    'Fix $(it)\n\n#12 is the issue\n\n.gitignore\na.txt\n"caf\\351"\nnew/file',
  );
  expect(body).toContain("4 files changed");
  expect(await chat.commit(message)).toMatchObject({ commit, body: expect.stringContaining("Already committed") });
  await expect(chat.commit("Another")).rejects.toThrow("Nothing to commit");
});

test("paths are literal, and other changes stay as they were, staged or not", async () => {
  const chat = await newRepository().prepare("fix");
  await chat.write({ "*.txt": "star", "a.txt": "staged", "c.txt": "new", "dir/x": "x", "b.txt": null });
  await chat.sh("git add a.txt");
  const paths = ["*.txt", `${chat.worktree}/dir`, "./b.txt"];
  const { body, commit } = await chat.commit("Some", paths);
  expect([await chat.status(), body]).toEqual([
    "M  a.txt\n?? c.txt",
    expect.stringContaining("uncommitted changes: 2"),
  ]);
  expect((await chat.commit("Some", paths)).commit).toBe(commit);
  await expect(chat.commit("None", [".gitignore"])).rejects.toThrow("Nothing to commit under those paths");
  await expect(chat.commit("Typo", ["c.txt", "missing"])).rejects.toThrow("there is no missing.");
  await expect(chat.commit("Out", ["../state"])).rejects.toThrow("outside the worktree");
  expect(await chat.status()).toBe("M  a.txt\n?? c.txt");
});

test("the last message again, with a path that is mistyped or has no changes, is not taken for a repeat", async () => {
  const chat = await newRepository().prepare("fix");
  await chat.write({ "a.txt": "one" });
  await chat.commit("Fix");
  await chat.write({ "src/cart.js": "two", ".env": "ignored" });
  await expect(chat.commit("Fix", ["src/crat.js"])).rejects.toThrow("there is no src/crat.js.");
  await expect(chat.commit("Fix", ["b.txt"])).rejects.toThrow("Nothing to commit under those paths");
  await expect(chat.commit("Fix", [".env"])).rejects.toThrow("git add --force");
});

test("bad input is refused", async () => {
  const chat = await newRepository().prepare("fix");
  await expect(chat.commit(" \n")).rejects.toThrow("message is empty");
  await expect(chat.commit("a\0b")).rejects.toThrow("NUL");
  await expect(chat.commit("x".repeat(100_001))).rejects.toThrow("100,000 bytes");
  await expect(chat.commit("Fine", [])).rejects.toThrow("paths is empty");
});

test.each([
  ["git switch -q main", "HEAD is on main, but this handle is for fix"],
  ["git switch -q --detach", "HEAD is detached"],
])("after %s nothing is committed", async (command, error) => {
  const chat = await newRepository().prepare("fix");
  await chat.sh(`${command}; echo edit >a.txt`);
  await expect(chat.commit("Edit")).rejects.toThrow(error);
});

test("conflict markers are refused, even once added, and a clean edit concludes the merge", async () => {
  const chat = await conflicted({ "a.txt": "mine\n", "b.txt": "mine\n" }, { "a.txt": "theirs\n", "b.txt": "theirs\n" });
  await chat.write({ "a.txt": "mine\n" });
  await expect(chat.commit("Merge")).rejects.toThrow("Conflict markers remain in b.txt.");
  await chat.sh("git add b.txt");
  await expect(chat.commit("Merge")).rejects.toThrow("Conflict markers remain in b.txt.");
  await chat.write({ "b.txt": "mine\n" });
  await chat.commit("Merge", ["b.txt"]);
  expect([await chat.status(), await chat.sh("git rev-parse HEAD^2")]).toEqual([
    "",
    await chat.sh("git rev-parse origin/main"),
  ]);
});

test.each([
  "git merge --squash origin/main",
  "git cherry-pick --no-commit origin/main",
  "git reset -q HEAD~; git stash -q; git merge -q origin/main; git stash pop",
])("markers that `%s` left and `git add -A` hid are refused", async (command) => {
  const chat = await conflicted({ "a.txt": "mine\n" }, { "a.txt": "theirs\n" }, command);
  await chat.sh("git add -A");
  await expect(chat.commit("Squash")).rejects.toThrow("Conflict markers remain in a.txt.");
  await chat.write({ "a.txt": "both\n", "docs.md": "<<<<<<< an example\n" });
  await chat.commit("Squash");
  expect(await chat.status()).toBe("");
});

test("a conflict without markers needs a decision", async () => {
  const chat = await conflicted({ "a.txt": "mine\n", "b.txt": "\0mine" }, { "a.txt": null, "b.txt": "\0theirs" });
  await expect(chat.commit("Merge")).rejects.toThrow(/no markers.*a\.txt, b\.txt/);
  await chat.write({ "a.txt": null, "b.txt": "\0both" });
  await chat.commit("Merge");
  expect([await chat.status(), await chat.sh("git ls-files")]).toEqual(["", ".gitignore\nb.txt"]);
});

test("a nested repository is left out, and named", async () => {
  const chat = await newRepository().prepare("fix");
  await chat.sh("git init -q app; echo x >app/x; echo edit >a.txt");
  expect((await chat.commit("Edit")).body).toContain("Left out, as repositories of their own: app/");
});

test.each([false, true])(
  "a commit with paths takes what is staged there, so git rm --cached holds, with hooks: %s",
  async (withHooks) => {
    const chat = await newRepository({ "a.txt": "a", ".env": "old" }).prepare("fix");
    if (withHooks) await chat.hook("pre-commit", "git diff --cached --name-only >/tmp/seen");
    await chat.sh(
      "git rm -q --cached .env; echo .env >.gitignore; echo secret >.env; echo staged >a.txt; git add a.txt",
    );
    await chat.commit("Stop tracking .env", [".env", ".gitignore"]);
    expect([await chat.sh("git ls-tree --name-only HEAD"), await chat.status()]).toEqual([
      ".gitignore\na.txt",
      "M  a.txt",
    ]);
    if (withHooks) expect(await chat.read("/tmp/seen")).toBe(".env\n.gitignore\n");
  },
);

test("a filter that the login profile puts on PATH works in a commit and a checkout", async () => {
  const repository = newRepository({ ".gitattributes": "*.up filter=up\n" });
  const chat = await repository.prepare("fix");
  await chat.sh(`mkdir ~/tools; ln -s $(type -P tr) ~/tools/translate; echo 'PATH=~/tools:$PATH' >>~/.profile; echo word >a.up
    git config filter.up.clean 'translate a-z A-Z'; git config filter.up.smudge 'translate A-Z a-z'; git config filter.up.required true`);
  await chat.commit();
  expect(await (await repository.prepare("next", { base: "fix" })).sh("git show HEAD:a.up; cat a.up")).toBe(
    "WORD\nword",
  );
});
