import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

test("discardChanges resets to the base or the remote, and undo brings the files back", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("A");
  await chat.write({ "a.txt": "committed" });
  await chat.commit();
  await chat.write({ "b.txt": "edit", "new/file": "new", ".env": "secret" });
  const before = await chat.picture();
  const { body, step } = await repository.prepare("A", { discardChanges: true });
  expect([await chat.status(), await chat.sh("cat a.txt .env; ls")]).toEqual(["", "a\nsecreta.txt\nb.txt"]);
  expect(await chat.sh(`git log -1 --format=%s ${/refs\/rescue\/[\w/-]+/.exec(body)[0]}`)).toBe("Work");
  await chat.sh(/`(git reset.*?)`/.exec((await chat.undo(step)).body)[1]);
  expect([await chat.picture(), await chat.status()]).toEqual([before, " M b.txt\n?? new/file"]);

  await chat.push();
  await repository.prepare("A", { discardChanges: true });
  expect(await chat.sh("cat a.txt b.txt")).toBe("committedb");
  expect((await repository.prepare("A", { discardChanges: true })).step).toBeUndefined();
});

test("discardChanges needs a branch, and touches no other", async () => {
  const repository = newRepository();
  const [main, other] = [await repository.prepare(), await repository.prepare("other")];
  for (const chat of [main, other]) await chat.write({ draft: "x" });
  await expect(repository.prepare(undefined, { discardChanges: true })).rejects.toThrow("discardChanges needs branch");
  await repository.prepare("other", { discardChanges: true });
  expect([await main.status(), await other.status()]).toEqual(["?? draft", ""]);
});

test("discardChanges removes nothing that undo cannot bring back", async () => {
  const repository = newRepository({ "a.txt": "a", ".gitignore": "*.db\n" });
  const chat = await repository.prepare();
  await chat.sh("truncate -s 21M dump a.txt; echo mine >dev.db");
  repository.publish("main", { "dev.db": "theirs" });
  await expect(repository.prepare("main", { discardChanges: true })).rejects.toThrow("too large: dev.db, a.txt.");
  await chat.sh("rm dev.db a.txt");
  expect((await repository.prepare("main", { discardChanges: true })).body).toMatch(/Left in place.*: dump\./);
  expect(await chat.status()).toBe("?? dump");
});

test("mergeBase merges around uncommitted work, and is a step", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.write({ "mine.txt": "mine" });
  await chat.commit();
  await chat.write({ "b.txt": "draft" });
  const theirs = repository.publish("main", { "a.txt": "theirs" });
  const { body, step } = await repository.prepare("fix", { mergeBase: true });
  expect(body).toContain("Merged origin/main.");
  expect([await chat.sh("git rev-parse HEAD^2; cat a.txt"), await chat.status()]).toEqual([
    `${theirs}\ntheirs`,
    " M b.txt",
  ]);
  expect((await repository.prepare("fix", { mergeBase: true })).body).toContain("nothing in origin/main to merge");
  expect((await chat.undo(step)).body).toMatch(/Put back: a\.txt.*HEAD has moved/s);
});

test("mergeBase returns conflicts with their text, again when repeated, and a commit concludes it", async () => {
  const repository = newRepository({ "a.txt": "top\n\n\n\n\nmiddle\n", "b.txt": "b\n" });
  const chat = await repository.prepare("fix");
  await chat.write({ "a.txt": "top\n\n\n\n\nmine é\n", "b.txt": "mine\n" });
  await chat.commit();
  repository.publish("main", { "a.txt": "top\n\n\n\n\ntheirs\n", "b.txt": null });
  for (const _ of [1, 2]) {
    const { body } = await repository.prepare("fix", { mergeBase: true });
    expect(body).toMatch(
      /repository_commit.*a\.txt, line 6:\n<{7} HEAD\nmine é\n={7}\ntheirs\n>{7}.*b\.txt has no markers/s,
    );
  }
  await chat.write({ "a.txt": "both\n", "b.txt": null });
  await chat.commit("Merge main");
  expect(await chat.sh("git rev-list --count HEAD..origin/main")).toBe("0");
});

test.each([
  ["an edit", "echo draft >a.txt", "a.txt", "Call repository_commit"],
  ["a staged change", "echo draft >b.txt; git add b.txt", "a.txt", "Some changes are staged"],
  ["an ignored file", "echo mine >.env", ".env", "would overwrite files that git does not hold here: .env"],
])("mergeBase changes nothing when %s is in the way", async (_, command, path, error) => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.sh(`git commit -q --allow-empty -m Mine; ${command}`);
  const before = [await chat.picture(), await chat.status()];
  repository.publish("main", { [path]: "theirs" });
  await expect(repository.prepare("fix", { mergeBase: true })).rejects.toThrow(error);
  expect([await chat.picture(), await chat.status()]).toEqual(before);
});

test.each(["discardChanges", "mergeBase", "a fast-forward"])(
  "files that %s stops ignoring stay out of commits, unless named",
  async (how) => {
    const rules = { ".gitignore": ".env\nlib/\n" };
    const repository = newRepository({ "a.txt": "a", ...(how !== "discardChanges" && rules) });
    const chat = await repository.prepare("fix");
    await chat.push();
    await chat.write({ ...rules, ".env": "secret", "lib/built.js": "built" });
    if (how !== "discardChanges") repository.publish(how === "mergeBase" ? "main" : "fix", { ".gitignore": null });
    const { body } = await repository.prepare("fix", how.includes(" ") ? {} : { [how]: true });
    expect(body).toContain("No longer ignored, and left out of commits unless paths names them: .env, lib/built.js.");
    await chat.write({ "lib/util.js": "mine" });
    expect((await chat.commit()).body).toContain("No longer ignored");
    expect(await chat.sh("git ls-files")).toBe("a.txt\nlib/util.js");
    await chat.commit("On purpose", ["lib"]);
    expect(await chat.status()).toBe("?? .env");
  },
);

test("discardChanges does not overwrite a file that was taken out of git and ignored", async () => {
  const repository = newRepository({ "config.json": "shared" });
  const chat = await repository.prepare();
  await chat.sh("git rm -q --cached config.json; echo config.json >.gitignore; echo mine >config.json");
  await expect(repository.prepare("main", { discardChanges: true })).rejects.toThrow("too large: config.json.");
  expect(await chat.read("config.json")).toBe("mine\n");
});
