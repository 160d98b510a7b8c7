import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

test("each branch has a worktree beside the first, and a process on one never touches another", async () => {
  const repository = newRepository();
  const a = await repository.prepare("a");
  await a.sh("while sleep 0.02; do echo more >>a.txt; done &>/dev/null &");
  const b = await repository.prepare("b");
  expect([a.worktree, b.worktree]).toEqual([`/root/workspaces/${repository.name}`, `${a.worktree}-2`]);
  expect([await b.sh("sleep 0.1; git status --short"), await a.status()]).toEqual(["", " M a.txt"]);
});

test("a handle works with no prepare for a branch that exists, and names prepare for one that does not", async () => {
  const repository = newRepository();
  repository.publish("theirs", { "a.txt": "theirs" });
  await repository.prepare();
  expect(await repository.server.read(`${repository.name}#theirs`, "a.txt")).toBe("theirs");
  const call = { sandbox: `${repository.name}#mian`, command: "true" };
  expect(await repository.server.refusal("sandbox_exec", call)).toContain(
    "There is no branch mian here. Call repository_prepare",
  );
});

test.each([
  ["squashed", (repository, chat) => repository.finish(chat)],
  [
    "merged",
    async (repository, chat) => {
      await chat.sh("git commit -q --allow-empty -m Work");
      await chat.push();
      repository.remote("git branch -f main old");
    },
  ],
  [
    "deleted on the remote",
    async (repository, chat) => {
      await chat.push();
      repository.remote("git branch -D old");
    },
  ],
  ["unused for a day", (_, chat) => chat.age(25)],
])("the next branch takes over the worktree of one that is %s, whose handle goes on working", async (_, finish) => {
  const repository = newRepository({ "a.txt": "a", ".gitignore": "node_modules\n.env\ncache/\n" });
  const old = await repository.prepare("old");
  await old.write({ "node_modules/x/index.js": "x", ".env": "secret", "cache/warm": "warm" });
  await finish(repository, old);
  repository.publish("main", { "a.txt": "new" });
  const next = await repository.prepare("next");
  expect(next).toMatchObject({
    worktree: old.worktree,
    body: expect.stringContaining("took over the worktree of old"),
  });
  expect([await next.sh("cat a.txt .env cache/warm node_modules/x/*"), await next.status()]).toEqual([
    "newsecretwarmx",
    "",
  ]);
  expect((await next.undo()).steps).toBe("2");

  const back = await old.exec("git branch --show-current; pwd; cat a.txt .env");
  expect(back).toMatchObject({
    body: `old\n${old.worktree}-2\nasecret`,
    notice: expect.stringContaining(`now has ${old.worktree}-2`),
  });
  await expect(old.write({ [`${old.worktree}/a.txt`]: "stray" })).rejects.toThrow("is in the worktree of next");
  await expect(old.exec("touch stray", { cwd: old.worktree })).rejects.toThrow("is in the worktree of next");
  for (const command of [`cd ${old.worktree} && touch stray`, `rm "${old.worktree.replace("/root", "$HOME")}/a.txt"`]) {
    await expect(old.exec(command)).rejects.toThrow("is in the worktree of next");
  }
  await expect(old.read(`${old.worktree}/a.txt`)).rejects.toThrow("is in the worktree of next");
  expect([await next.status(), await next.sh(`cat ${old.worktree}-2/a.txt`)]).toEqual(["", "a"]);
});

test.each([
  ["an uncommitted change", "echo x >draft"],
  ["an unpushed commit", "git commit -q --allow-empty -m Later"],
  ["a hidden edit", "git update-index --skip-worktree a.txt; echo x >a.txt"],
  ["a process", "sleep 900 &>/dev/null &"],
  ["a process that has left the folder", "cd /; sleep 900 &>/dev/null &"],
  ["a sparse checkout", "git sparse-checkout set nothing"],
  ["a bisection", "git bisect start"],
  ["commits in an ignored clone", "git init -q .env; git -C .env commit -q --allow-empty -m Mine"],
])("a merged branch keeps its worktree while it has %s", async (_, command) => {
  const repository = newRepository();
  const old = await repository.prepare("old");
  await old.write({ "folder/file": "x" });
  await repository.finish(old);
  await old.sh(command);
  await old.age(25);
  expect((await repository.prepare("next")).worktree).not.toBe(old.worktree);
  expect(await old.sh("pwd")).toBe(old.worktree);
});

test("a branch with no commits of its own, pushed or not, and the default branch do not count as merged", async () => {
  const repository = newRepository();
  const chats = [await repository.prepare(), await repository.prepare("fresh"), await repository.prepare("pushed")];
  await chats[2].push();
  await chats[1].age(23);
  repository.publish("main", { "a.txt": "moved" });
  expect(chats.map(({ worktree }) => worktree)).not.toContain((await repository.prepare("next")).worktree);
});

test("what only an earlier branch ignored is not committed, and does not hide new work", async () => {
  const repository = newRepository();
  const old = await repository.prepare("old");
  await old.write({ ".gitignore": "lib/\n*.key\n", "lib/built.js": "built", "my.key": "secret" });
  await old.commit();
  await old.push();
  repository.remote("git branch -D old");
  const next = await repository.prepare("next");
  await next.write({ "lib/util.js": "mine" });
  await next.commit();
  await next.push();
  expect(repository.remote("git ls-tree -r --name-only next")).toBe(".gitignore\na.txt\nb.txt\nlib/util.js");
  expect(await old.sh("cat lib/built.js my.key")).toBe("builtsecret");
});

test("new ignore rules that still cover the ignored files allow a takeover", async () => {
  const repository = newRepository({ ".gitignore": "node_modules/\n" });
  const old = await repository.prepare("old");
  await old.write({ "node_modules/x": "x", ".venv/.gitignore": "*\n", ".venv/bin/python": "" });
  await repository.finish(old, { done: "done" });
  repository.publish("main", { ".gitignore": "dist\nnode_modules/\n" });
  const next = await repository.prepare("next");
  expect([next.worktree, await next.status()]).toEqual([old.worktree, ""]);
});

test.each([
  [".env", ".env"],
  [".env/inner", ".env"],
  [".env", ".env/inner"],
])("an ignored %s is not overwritten by a takeover that brings %s", async (mine, theirs) => {
  const repository = newRepository();
  const old = await repository.prepare("old");
  await old.write({ [mine]: "mine" });
  await repository.finish(old);
  repository.publish("main", { [theirs]: "theirs" });
  expect([await (await repository.prepare("next")).read(theirs), await old.read(mine)]).toEqual(["theirs", "mine"]);
});

test("spare finished worktrees are removed, unless they hold an ignored file of their own", async () => {
  const repository = newRepository({ ".gitignore": ".env\n*.db\ndist/\n" });
  const main = await repository.prepare();
  await main.write({ ".env": "secret" });
  const chats = [];
  for (const name of ["precious", "built", "plain", "spare", "newest"]) chats.push(await repository.prepare(name));
  await chats[0].write({ "dev.db": "rows" });
  await chats[1].write({ "dist/out.js": "built" });
  for (const [index, chat] of chats.entries()) await chat.age(40 - index);
  const next = await repository.prepare("next");
  expect(next.worktree).toBe(chats[4].worktree);
  const left = [main, chats[0], chats[3], next].map(({ worktree }) => worktree).join("\n");
  expect(await main.sh("printf '%s\\n' $PWD*; git worktree list | cut -d' ' -f1 | sort")).toBe(`${left}\n${left}`);
  expect(await chats[1].sh("git branch --show-current; cat .env")).toBe("built\nsecret");
});

test("branches that are prepared at once, through two servers, each get a worktree", async () => {
  const repository = newRepository();
  const servers = [repository.server, await repository.world.start()];
  const old = await repository.prepare("old");
  await repository.finish(old);
  const names = ["a", "b", "c", "d", "a", "b"];
  const chats = await Promise.all(
    names.map((name, index) => repository.prepare(name, { base: "main" }, servers[(index + (index > 3)) % 2])),
  );
  expect(new Set(chats.map(({ worktree }) => worktree)).size).toBe(4);
  expect(chats.map(({ worktree }) => worktree)).toContain(old.worktree);
  expect(await Promise.all(chats.map((chat) => chat.sh("git status --short --branch")))).toEqual(
    names.map((name) => `## ${name}`),
  );
});

test("prepare and sandbox_list name the other branches that have unfinished work", async () => {
  const repository = newRepository();
  const [edited, ahead, busy] = [
    await repository.prepare("edited"),
    await repository.prepare("ahead"),
    await repository.prepare("busy"),
  ];
  await repository.prepare("clean");
  await edited.write({ "a.txt": "x", new: "y" });
  await ahead.sh("git commit -q --allow-empty -m One; git commit -q --allow-empty -m Two");
  const { jobId } = await busy.exec("sleep 900", { service: true, waitSeconds: 0 });
  await edited.age(3);
  const lines = (text) => text.split("\n").filter((line) => line.startsWith(`- ${repository.name}#`));
  const expected = [
    expect.stringMatching(`#busy: running job ${jobId} \\(service\\): sleep 900; last used \\d+ s ago$`),
    expect.stringMatching(/#ahead: unpushed commits: 2; last used \d+ s ago$/),
    `- ${repository.name}#edited: uncommitted changes (paths: 2); last used 3 h ago`,
  ];
  expect(lines((await repository.prepare()).body)).toEqual(expected);
  expect(lines((await repository.server.call("sandbox_list")).body)).toEqual(expected);
  expect(lines((await repository.prepare("busy")).body)).toEqual(expected.slice(1));
  expect((await ahead.call("sandbox_job_output")).body).toMatch(`sleep 900 [running, started`);
  expect((await ahead.call("sandbox_job_output")).body).toContain("on the branch busy]");
});

test("a branch that was made by hand takes the worktree, with its changes and steps, when it is prepared", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("a");
  const { step } = await chat.exec("git switch -qc mine; echo draft >draft");
  const mine = await repository.prepare("mine");
  expect([mine.worktree, await mine.status()]).toEqual([chat.worktree, "?? draft"]);
  expect((await mine.undo()).body).toContain(`${step}. exec: git switch`);
  expect(await chat.sh("git status --short --branch")).toBe("## a");
});

test.each(["main", "theirs"])(
  "a chat that is having a look at %s keeps its worktree when another prepares that",
  async (branch) => {
    const repository = newRepository();
    repository.publish("theirs", { "b.txt": "theirs" });
    const chat = await repository.prepare("a");
    await chat.sh(`git switch -q ${branch}; echo draft >draft`);
    const main = await repository.prepare(branch);
    expect(main.body).toContain("stay with the handle of a");
    await main.sh("git commit -q --allow-empty -m Moved");
    expect(await main.status()).toBe("");
    expect(await chat.exec("git switch -q -; git status --short --branch; pwd")).toMatchObject({
      body: `## a\n?? draft\n${chat.worktree}\n`,
      notice: expect.stringContaining("detached"),
    });
  },
);

test("a worktree that was added by hand serves its branch, and is never taken over", async () => {
  const repository = newRepository();
  const main = await repository.prepare();
  await main.sh("git worktree add -q /tmp/mine -b mine");
  const mine = await repository.prepare("mine");
  await mine.age(25);
  expect([mine.worktree, (await repository.prepare("next")).worktree]).toEqual(["/tmp/mine", `${main.worktree}-2`]);
});

test("prepare puts a clean worktree back on its branch, keeping detached commits, and leaves one with changes", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("a");
  await chat.sh("git switch -q --detach; echo c >a.txt; git commit -qam detached; echo e >b.txt");
  expect((await repository.prepare("a")).body).toContain("HEAD is detached, but this handle is for a");
  await chat.sh("git checkout -q b.txt");
  const [ref] = /refs\/rescue\/[\w/-]+/.exec((await repository.prepare("a")).body);
  expect(await chat.sh(`git status --short --branch; cat a.txt; git show ${ref}:a.txt`)).toBe("## a\na\nc");
});

test("a scratch worktree does not become the default branch's, and one that is gone is not made again", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("a");
  await chat.sh("git worktree add -q /tmp/baseline main; git worktree add -q /tmp/mine -b mine");
  const [main, mine] = [await repository.prepare(), await repository.prepare("mine")];
  await chat.sh("git worktree remove /tmp/baseline; git worktree remove /tmp/mine");
  expect([await main.sh("pwd"), await mine.sh("pwd")]).toEqual([`${chat.worktree}-2`, `${chat.worktree}-3`]);
});

test("another chat's first prepare leaves a branch that was made by hand checked out", async () => {
  const repository = newRepository();
  const chat = await repository.prepare();
  await chat.sh("git switch -qc fix; echo fixed >a.txt; git commit -qam Fix");
  expect((await repository.prepare()).body).toContain("HEAD is on fix");
  expect(await chat.read("a.txt")).toBe("fixed\n");
});

test("a finished branch that is prepared beside a new one, through two servers, is described truly", async () => {
  const repository = newRepository();
  const other = await repository.world.start();
  await repository.finish(await repository.prepare("old"));
  for (let round = 0; round < 4; round++) {
    const [again] = await Promise.all([repository.prepare("old"), repository.prepare(`n${round}`, {}, other)]);
    expect(again.body).not.toContain("HEAD is on");
  }
});

test("each chat pops its own stash, which is listed as unfinished work, and takes another's only by name", async () => {
  const repository = newRepository();
  const [a, b] = [await repository.prepare("a"), await repository.prepare("b")];
  await a.sh("echo A >a.txt; git stash -q");
  await b.sh("echo B >b.txt; git stash -qm Mine");
  expect((await repository.prepare()).body).toMatch(/#b: stashed changes.*\n.*#a: stashed changes/);
  await expect(a.sh("git stash clear")).rejects.toThrow("another branch's stash");
  expect(await a.sh("git stash pop -q; git status -s")).toBe(" M a.txt");
  await expect(a.sh("git stash pop")).rejects.toThrow(/another branch's stash.*stash@\{0\}: On b: Mine/s);
  expect(await a.sh("git stash apply -q stash@{0}; git status -s")).toBe(" M a.txt\n M b.txt");
  expect(await b.sh("git stash pop --quiet; git status -s")).toBe(" M b.txt");
});

test("stopJobs spares another branch's job that is visiting", async () => {
  const repository = newRepository();
  const [a, b] = [await repository.prepare("a"), await repository.prepare("b")];
  const { jobId } = await b.exec(`cd ../${a.worktree.split("/").at(-1)}; touch /tmp/there; sleep 900`, {
    waitSeconds: 0,
  });
  await b.sh("until [ -e /tmp/there ]; do sleep 0.02; done");
  await repository.prepare("a", { stopJobs: true });
  expect((await b.call("sandbox_job_output", { jobId, waitSeconds: 0 })).status).toBe("running");
});
