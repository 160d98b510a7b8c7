import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

test("dependencies, build output, clean clones and discarded work do not keep a sandbox", async () => {
  const repository = newRepository({ ".gitignore": "node_modules\ndist/\n*.pyc\nclone/\nempty/\n" });
  const chat = await repository.prepare("fix");
  await chat.write({ "node_modules/x/y": "y", "dist/out.js": "built", "src/a.pyc": "built", junk: "junk" });
  await chat.sh("git commit -q --allow-empty -m Junk; mkdir -p empty/too");
  await repository.prepare("fix", { discardChanges: true });
  await chat.sh("git clone -q . clone");
  expect((await repository.destroy()).status).toBe("destroyed");
});

test("work is named wherever it is", async () => {
  const repository = newRepository({ "a.txt": "a", "b.txt": "b", ".gitignore": ".env\ntools/\nvendor/\n*.db\n" });
  const a = await repository.prepare("A");
  await a.write({ "a.txt": "committed", ".env": "secret" });
  await a.commit();
  await a.sh(`git update-index --skip-worktree b.txt; echo hidden >b.txt; git init -q inner; echo x >inner/x
    git init -q tools; git -C tools commit -q --allow-empty -m Mine`);
  const b = await repository.prepare("B");
  await b.sh(`echo s >a.txt; git stash -q; git worktree add -q /tmp/linked; echo x >/tmp/linked/x; echo rows >dev.db
    git init -q -b fix vendor/acme/lib; git -C vendor/acme/lib commit -q --allow-empty -m Mine
    git switch -q --detach; git commit -q --allow-empty -m lone; echo x >new`);
  expect((await repository.unsaved()).toSorted()).toEqual([
    "on A: edits that skip-worktree or assume-unchanged hides: b.txt",
    "on A: ignored files: .env",
    "on A: in inner: uncommitted changes (paths: 1)",
    "on A: in tools: unpushed commits on master: 1",
    "on B: ignored files: dev.db",
    "on B: in vendor/acme/lib: unpushed commits on fix: 1",
    "on B: uncommitted changes (paths: 1)",
    "on B: unpushed commits on a detached HEAD: 1",
    "on linked: uncommitted changes (paths: 1)",
    "stashes: 1",
    "unpushed commits on A: 1",
  ]);
  await b.write({ ".env": "edited" });
  expect(await repository.unsaved()).toContain("on B: ignored files: .env, dev.db");
});

test("commits that were pushed or fetched are saved even after their remote branch is deleted", async () => {
  const repository = newRepository();
  repository.publish("theirs", { "b.txt": "theirs" });
  await repository.prepare("theirs");
  const chat = await repository.prepare("fix");
  await repository.finish(chat);
  await chat.sh("git commit -q --allow-empty -m later");
  repository.remote("git branch -D fix theirs");
  await repository.prepare("next");
  expect(await repository.unsaved()).toEqual(["unpushed commits on fix: 1"]);
});

test("2,000 remote and 500 local branches take no more runs of git than a tenth as many", async () => {
  const runsFor = async (remote, local) => {
    const repository = newRepository();
    repository.remote(`seq ${remote} | sed 's|.*|create refs/heads/r& main|' | git update-ref --stdin`);
    const chat = await repository.prepare();
    await chat.sh(`for n in $(seq ${local}); do
      printf 'commit refs/heads/l%s\\ncommitter A <a@example.com> 1 +0000\\ndata <<E\\n%s\\nE\\nfrom refs/heads/main\\n' $n $n
      done | git fast-import --quiet; git config --global trace2.normalTarget /tmp/trace`);
    // Listing the steps waits for the snapshot, whose runs would be counted too.
    await chat.undo();
    const count = async () => (await chat.read("/tmp/trace").catch(() => "")).split(" version ").length;
    const before = await count();
    expect((await repository.unsaved()).at(-1)).toBe(`and ${local - 40} more`);
    return (await count()) - before;
  };
  const few = await runsFor(200, 50);
  expect([few > 0, await runsFor(2000, 500)]).toEqual([true, few]);
});

test("a linked worktree is checked with a git that has no `git worktree`", async () => {
  const repository = newRepository();
  await repository.prepare();
  const chat = await repository.prepare("fix");
  await chat.sh(`mkdir -p ~/.local/bin; real=$(type -P git); echo x >draft
    printf '#!/bin/bash\\n[[ " $* " != *" worktree "* ]] || exit 129\\nexec %s "$@"' "$real" >~/.local/bin/git; chmod +x ~/.local/bin/git`);
  await repository.prepare("next");
  expect(await repository.unsaved()).toEqual(["on fix: uncommitted changes (paths: 1)"]);
});

test("a commit that only a tag made here holds is named, and so is a key in a source folder called build", async () => {
  const repository = newRepository({
    "build/deploy.sh": "x",
    "dist/.gitkeep": "",
    ".gitignore": ".env\n*.key\ndist/*\n",
  });
  repository.publish("gone", { file: "x" });
  repository.remote("git tag theirs gone; git branch -D gone");
  const chat = await repository.prepare();
  await chat.write({ "build/signing.key": "key", "dist/.env": "secret", "dist/out.js": "built" });
  await chat.sh("git commit -q --allow-empty -m Mine; git tag -am Backup backup; git reset -q --hard origin/main");
  expect(await repository.unsaved()).toEqual([
    "on main: ignored files: build/signing.key, dist/.env",
    "unpushed commits at the tag backup",
  ]);
});

test("a destroy that is refused refuses no other chat, and does not advise committing an ignored file", async () => {
  const repository = newRepository();
  const [a, b] = [await repository.prepare("a"), await repository.prepare("b")];
  await b.write({ ".env": "secret" });
  let refusal;
  const destroying = repository.server
    .refusal("sandbox_destroy", { sandbox: a.sandbox })
    .then((text) => (refusal = text));
  const write = () =>
    repository.server.attempt("sandbox_write_file", { sandbox: b.sandbox, path: ".env", content: "x" });
  while (!refusal) expect((await write()).bytes).toBe("1");
  expect(await destroying).toContain("never an ignored file");
});
