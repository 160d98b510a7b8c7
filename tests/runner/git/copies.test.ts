import { expect, test } from "vitest";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();
const RULES = "node_modules/\nvendor\n.env*\n!.env.example\nconfig/\ndist/\n*.db\n";

test("a new worktree gets dependencies, .env files and what .worktreeinclude lists, wherever they are", async () => {
  const files = {
    ".gitignore": RULES,
    ".env.example": "example",
    ".worktreeinclude": "config/local.json\r\n*.db\r\nnotes\r\n",
    "apps/web/index.js": "",
  };
  const repository = newRepository(files);
  const main = await repository.prepare();
  const copied = [
    ".env",
    "apps/web/.env.local",
    "apps/web/node_modules/b/b.js",
    "config/dev/.env",
    "config/local.json",
    "data/dev.db",
    "node_modules/a/a.js",
    "vendor/c.php",
  ];
  const others = ["config/other.json", "dist/out.js", "notes", ".env.d/python"];
  await main.write(Object.fromEntries([...copied, ...others].map((path) => [path, path])));
  await main.sh("chmod 600 .env");
  const chat = await repository.prepare("fix");
  expect(chat.body).toContain(`Copied from ${main.worktree}: apps/web/node_modules/, node_modules/, vendor/, .env, `);
  expect(await chat.sh("git ls-files --others; stat -c %a .env")).toBe(`${copied.join("\n")}\n600`);
  expect(await chat.status()).toBe("");
});

test("the copies are the branch's own, links and all", async () => {
  const repository = newRepository({ ".gitignore": RULES, "packages/lib/index.js": "lib" });
  const main = await repository.prepare();
  await main.sh(`mkdir node_modules; echo old >node_modules/a.js; echo old >.env.shared; ln -s $PWD/.env.shared .env
    ln -s ../packages/lib node_modules/near; ln -s $PWD/packages/lib node_modules/far; ln -s /tmp node_modules/out`);
  const before = await main.picture();
  const chat = await repository.prepare("fix");
  await chat.sh("for file in .env node_modules/{a.js,near/index.js,far/index.js}; do echo new >>$file; done");
  expect([await main.picture(), await chat.sh("cat packages/lib/index.js; readlink node_modules/out")]).toEqual([
    before,
    "libnew\nnew\n/tmp",
  ]);
});

test("what the new branch does not ignore, or has itself, is not copied", async () => {
  const repository = newRepository({ ".gitignore": RULES });
  repository.publish("other", { ".gitignore": "node_modules/\n.env.test\n", ".env.test": "tracked" });
  const main = await repository.prepare();
  await main.write({ ".env": "secret", ".env.test": "mine", "vendor/x": "x", "node_modules/x": "x" });
  const chat = await repository.prepare("other");
  expect([await chat.sh("git ls-files --others; cat .env.test"), await chat.status()]).toEqual([
    "node_modules/x\ntracked",
    "",
  ]);
});

test("what the first worktree lacks comes from another, and husky's hooks run in the new one", async () => {
  const repository = newRepository({ ".gitignore": RULES });
  await (await repository.prepare()).write({ ".env": "first" });
  const second = await repository.prepare("second");
  await second.write({ ".env": "second", "node_modules/x": "x", ".husky/_/.gitignore": "*" });
  await second.sh("git config core.hooksPath .husky/_");
  await second.hook("pre-commit", "echo linted; exit 1");
  const third = await repository.prepare("third");
  expect([await third.sh("cat .env node_modules/x"), await third.status()]).toEqual(["firstx", ""]);
  await third.write({ file: "x" });
  await expect(third.commit()).rejects.toThrow("linted");
});
