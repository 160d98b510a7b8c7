import { expect, test } from "vitest";
import { KILL_RUNNERS } from "../../support/world.ts";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();
const THEIRS = { "a.txt": "2", "added.txt": "2", "b.txt": "2", "z/last.txt": "2" };

/** A filter that kills the runner and its git, once, while git is writing b.txt. */
async function dieAtCheckout(chat) {
  await chat.write({ "/tmp/die": `rm /root/workspaces/*/*/.git/info/attributes; ${KILL_RUNNERS}; kill -9 $1` });
  await chat.sh(
    `echo 'b.txt filter=die' >$(git rev-parse --git-path info/attributes); git config filter.die.smudge 'bash /tmp/die $PPID'`,
  );
}

test("a new worktree that was cut short is finished by the next call with its handle", async () => {
  const repository = newRepository();
  const main = await repository.prepare();
  await main.write({ ".env": "secret" });
  await dieAtCheckout(main);
  await expect(repository.prepare("fix")).rejects.toThrow("repeat the call");
  expect((await repository.prepare()).body).not.toContain("unfinished work");
  const { body } = await repository.server.exec(
    `${repository.name}#fix`,
    "git status --short --branch; cat a.txt b.txt .env",
  );
  expect(body).toBe("## fix\na\nb\nsecret");
});

test.each(["old", "new"])(
  "a takeover that was cut short is finished, when the %s handle comes first",
  async (first) => {
    const repository = newRepository();
    const old = await repository.prepare("old");
    await old.write({ ".env": "secret" });
    await repository.finish(old);
    repository.publish("main", THEIRS);
    await dieAtCheckout(old);
    await expect(repository.prepare("new")).rejects.toThrow("repeat the call");
    const look = async (branch) =>
      (await repository.server.exec(`${repository.name}#${branch}`, "git status -s; cat b.txt; pwd")).body;
    await look(first);
    expect([await look("old"), await look("new")]).toEqual([`b\n${old.worktree}-2\n`, `2${old.worktree}\n`]);
    expect(await repository.server.read(`${repository.name}#new`, ".env")).toBe("secret");
  },
);

test("a fast-forward that was cut short is finished, keeping uncommitted work", async () => {
  const repository = newRepository();
  const chat = await repository.prepare();
  await chat.write({ "mine.txt": "mine", ".gitignore": "edited" });
  const tip = repository.publish("main", THEIRS);
  await dieAtCheckout(chat);
  await expect(repository.prepare()).rejects.toThrow("repeat the call");
  expect([await chat.sh("git rev-parse HEAD"), await chat.status()]).toEqual([tip, " M .gitignore\n?? mine.txt"]);
});

test("a discard that was cut short is finished before the next write, and can still be undone", async () => {
  const repository = newRepository();
  const chat = await repository.prepare();
  await chat.write({ "a.txt": "mine", "b.txt": "mine", "new.txt": "mine" });
  await dieAtCheckout(chat);
  await expect(repository.prepare("main", { discardChanges: true })).rejects.toThrow("repeat the call");
  await chat.write({ "b.txt": "later" });
  expect(await chat.status()).toBe(" M b.txt");
  await chat.undo(/^(\d+)\. prepare: discardChanges/m.exec((await chat.undo()).body)[1]);
  expect(await chat.sh("cat a.txt b.txt new.txt")).toBe("mineminemine");
});

test("a merge that was cut short is taken back, and can be made again", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.sh("git commit -q --allow-empty -m Mine; echo draft >draft");
  const before = await chat.picture();
  repository.publish("main", THEIRS);
  await dieAtCheckout(chat);
  await expect(repository.prepare("fix", { mergeBase: true })).rejects.toThrow("repeat the call");
  expect((await chat.exec("true")).notice).toContain("taken back");
  expect([await chat.picture(), await chat.status()]).toEqual([before, "?? draft"]);
  await repository.prepare("fix", { mergeBase: true });
  expect([await chat.read("z/last.txt"), await chat.status()]).toEqual(["2", "?? draft"]);
});

test("a checkout that git cannot finish says how to go on, and finishes once the cause is fixed", async () => {
  const repository = newRepository();
  const main = await repository.prepare();
  await main.sh(`echo 'b.txt filter=bad' >.git/info/attributes
    git config filter.bad.clean cat; git config filter.bad.smudge false; git config filter.bad.required true`);
  await expect(repository.prepare("fix")).rejects.toThrow(/smudge filter bad failed.*pass the sandbox's id/s);
  await main.sh("rm .git/info/attributes");
  const chat = await repository.prepare("fix");
  expect([await chat.read("b.txt"), await chat.status()]).toEqual(["b\n", ""]);
});

test.each([
  ["rm -rf .git", " M a.txt"],
  ["rm -rf .git; git init -q", " M a.txt"],
  ['cd ..; rm -rf "$OLDPWD"', ""],
  ['cd ..; rm -rf "$OLDPWD"; mkdir "$OLDPWD"', ""],
])("`%s` in the first worktree loses no branch's commits, and no file", async (command, status) => {
  const repository = newRepository();
  const chats = [await repository.prepare("first"), await repository.prepare("second")];
  for (const chat of chats) {
    await chat.write({ "b.txt": chat.branch });
    await chat.commit(`On ${chat.branch}`);
    await chat.write({ "a.txt": "draft" });
    await chat.sh("true");
  }
  const { step } = await chats[0].exec(command);
  const look = "git log -1 --format=%s; git status --short";
  expect(await chats[1].exec(look)).toMatchObject({
    body: "On second\n M a.txt\n",
    notice: expect.stringContaining("had been deleted"),
  });
  expect(await chats[0].sh(look)).toBe(`On first\n${status}`.trimEnd());
  await chats[0].undo(step);
  expect(await chats[0].status()).toBe(" M a.txt");
  expect((await chats[1].push()).status).toBe("pushed");
});

test.each(["rm .git", 'cd ..; rm -rf "$OLDPWD"', 'cd "$FIRST"; git worktree remove --force "$OLDPWD"'])(
  "after `%s` in another worktree, its handle works and undo has its files",
  async (command) => {
    const repository = newRepository();
    const [first, chat] = [await repository.prepare(), await repository.prepare("fix")];
    await chat.write({ "a.txt": "draft", ".env": "secret" });
    const { step } = await chat.exec(command, { env: { FIRST: first.worktree } });
    await chat.undo(step);
    expect(await chat.sh("pwd; git status --short --branch; cat .env")).toBe(
      `${chat.worktree}\n## fix\n M a.txt\nsecret`,
    );
  },
);

test("with the server's folder deleted, each branch finds its worktree again", async () => {
  const repository = newRepository();
  const chats = [await repository.prepare("one"), await repository.prepare("two")];
  for (const chat of chats) await chat.write({ draft: chat.branch });
  await chats[0].exec("rm -rf ~/.railway-sandbox-mcp");
  for (const chat of chats.toReversed())
    expect(await chat.sh("pwd; cat draft")).toBe(`${chat.worktree}\n${chat.branch}`);
});

test("with .git and the server's folder both deleted, the files that are left are uncommitted changes", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.exec("echo draft >a.txt; rm -rf .git ~/.railway-sandbox-mcp");
  expect(await (await repository.prepare("fix")).sh("git status --short --branch")).toBe("## fix\n M a.txt");
});

test("a commit made while a fast-forward was stuck is kept, and named", async () => {
  const repository = newRepository();
  const chat = await repository.prepare();
  repository.publish("main", { "z.bin": "z" });
  await chat.sh(
    "echo 'z.bin filter=x' >.git/info/attributes; git config filter.x.smudge false; git config filter.x.required true",
  );
  await expect(repository.prepare()).rejects.toThrow("pass the sandbox's id");
  await repository.server.exec(
    chat.sandboxId,
    `cd ${chat.worktree}; rm .git/info/attributes; git commit -q --allow-empty -m Mine`,
  );
  const [ref] = /refs\/rescue\/[\w/-]+/.exec((await chat.exec("true")).notice);
  expect(await chat.sh(`git log -1 --format=%s ${ref}`)).toBe("Mine");
});
