import { expect, test } from "vitest";
import { withoutSsh } from "../../../src/runner/git/submodules.ts";
import { useRepositories } from "./world.ts";

// A local sandbox reaches the fake GitHub only through the relay.
const newRepository = useRepositories("local", { env: { DEPENDENCY_REPOSITORIES: "acme/*" } });

/** `main` has the submodule at its first commit. `bump` moves it to its second. */
function withSubmodule() {
  const lib = newRepository({ v: "1", ".gitignore": "local\n" });
  const first = lib.remote("git rev-parse main");
  const modules = `[submodule "lib"]\n\tpath = lib\n\turl = ${lib.url}\n`;
  const repository = newRepository({ "a.txt": "a", ".gitmodules": modules, lib: { submodule: first } });
  const bump = (branch = "main") =>
    repository.publish(branch, { lib: { submodule: lib.publish("main", { v: "2", local: "tracked" }) } });
  return { repository, lib, bump };
}

test("each worktree has its submodules, which follow a takeover and a fast-forward", async () => {
  const { repository, bump } = withSubmodule();
  const [main, old] = [await repository.prepare(), await repository.prepare("old")];
  expect([await main.read("lib/v"), await old.read("lib/v")]).toEqual(["1", "1"]);
  await repository.finish(old);
  bump();
  const next = await repository.prepare("next");
  expect([next.worktree, await next.read("lib/v"), await next.status(), await main.read("lib/v")]).toEqual([
    old.worktree,
    "2",
    "",
    "1",
  ]);
  await repository.prepare();
  expect([await main.read("lib/v"), await main.status()]).toEqual(["2", ""]);
  expect((await repository.destroy()).status).toBe("destroyed");
});

test.each(["mergeBase", "by hand"])("a bump that was merged %s stays when something else is committed", async (how) => {
  const { repository, bump } = withSubmodule();
  const chat = await repository.prepare("fix");
  await chat.sh("git commit -q --allow-empty -m Mine");
  bump();
  await (how === "mergeBase"
    ? repository.prepare("fix", { mergeBase: true })
    : chat.sh("git fetch -q; git merge -q origin/main"));
  for (const paths of [undefined, ["."]]) {
    await chat.sh("echo more >>a.txt");
    const { body } = await chat.commit(`With ${paths}`, paths);
    expect(await chat.sh("git rev-parse HEAD:lib")).toBe(repository.remote("git rev-parse main:lib"));
    expect(body.includes("Left out, as submodules")).toBe(how === "by hand");
  }
  expect(await chat.read("lib/v")).toBe(how === "mergeBase" ? "2" : "1");
});

test("a submodule that was moved on purpose is committed, backwards too if it is named", async () => {
  const { repository, lib } = withSubmodule();
  const chat = await repository.prepare("fix");
  const newer = lib.publish("main", { v: "2" });
  await chat.sh("git -C lib pull -q origin main");
  await chat.commit();
  expect(await chat.sh("git rev-parse HEAD:lib; git -C lib checkout -q HEAD~")).toBe(newer);
  await chat.commit("Back", ["lib/"]);
  expect(await chat.sh("git rev-parse HEAD:lib")).toBe(lib.remote("git rev-parse main~"));
});

test.each([
  ["v", "has uncommitted changes"],
  ["local", "would be overwritten"],
])("a submodule's own %s is not overwritten", async (path, note) => {
  const { repository, bump } = withSubmodule();
  const chat = await repository.prepare();
  await chat.write({ [`lib/${path}`]: "mine" });
  bump();
  expect((await repository.prepare()).body).toMatch(new RegExp(`The submodule lib was not updated.*${note}`));
  expect(await chat.read(`lib/${path}`)).toBe("mine");
});

test("a commit made in a submodule is unsaved work, and undo covers its files", async () => {
  const { repository } = withSubmodule();
  const chat = await repository.prepare();
  await chat.sh("cd lib; echo mine >v; git commit -qam mine; echo draft >draft");
  expect(await repository.unsaved()).toContain("on main: in lib: unpushed commits on a detached HEAD: 1");
  await chat.undo((await chat.exec("cd lib; git clean -fd; rm v")).step);
  expect(await chat.sh("cat lib/v lib/draft")).toBe("mine\ndraft");
});

test("a submodule that cannot be fetched is a note", async () => {
  const { repository, lib } = withSubmodule();
  lib.remote("rm -rf objects");
  const chat = await repository.prepare();
  expect(chat.body).toMatch(/submodule lib was not updated.*git submodule update --init/);
  expect(await chat.read("a.txt")).toBe("a");
});

test.each([
  ["git@github.com:acme/lib.git", "https://github.com/acme/lib.git"],
  ["ssh://git@gitlab.com:22/group/sub/lib", "https://gitlab.com/group/sub/lib"],
  ["git@GHE.example:acme/lib", "https://ghe.example:8443/acme/lib"],
  ["https://user@example.com/acme/lib", "https://user@example.com/acme/lib"],
  ["../lib.git", "../lib.git"],
])("%s is read from %s", (url, expected) => {
  expect(withoutSsh(url, "https://ghe.example:8443/acme/shop.git")).toBe(expected);
});
