import { expect, test } from "vitest";
import { BODY_CHARS } from "../../../src/report.ts";
import { useRepositories } from "./world.ts";

const newRepository = useRepositories();

test("status and diff include new files, leave out ignored ones, and change nothing", async () => {
  const repository = newRepository();
  await repository.prepare();
  const chat = await repository.prepare("fix");
  expect(await chat.diff()).toContain("No uncommitted changes.");
  await chat.write({ "a.txt": "edit\n", "né w/file": "new\n", empty: "", ".env": "secret" });
  await chat.sh("touch -d yesterday b.txt");
  const state = () => chat.sh("find $(git rev-parse --git-common-dir) -type f -exec sha1sum {} + | sort");
  const before = await state();
  const body = await chat.diff();
  expect(body).toMatch(
    /^ M a\.txt\n.*3 files changed.*-a\n\+edit\n.*\+\+\+ b\/né w\/file\t\n@@ -0,0 \+1 @@\n\+new\n$/s,
  );
  expect(body).not.toMatch(/secret|b\.txt/);
  expect(await state()).toBe(before);
});

test("against base shows the branch's commits and edits, but not what the base gained", async () => {
  const repository = newRepository();
  repository.publish("dev", { "dev.txt": "dev\n" });
  const chat = await repository.prepare("fix", { base: "dev" });
  await chat.write({ "a.txt": "committed\n" });
  await chat.commit();
  await chat.write({ "b.txt": "edit\n" });
  repository.publish("dev", { "dev.txt": "more\n" });
  await repository.prepare("fix");
  const { against, body } = await chat.call("repository_diff", { against: "base" });
  expect([against, body.match(/^\+\w+/gm)]).toEqual(["origin/dev", ["+committed", "+edit"]]);
});

test("a long diff is cut, saying how to get the rest, and path is literal", async () => {
  const chat = await newRepository(null).prepare();
  await chat.write({ big: "line\n".repeat(200_000), "b*": "star\n" });
  const body = await chat.diff({ against: "base" });
  expect(body.length).toBeLessThanOrEqual(BODY_CHARS);
  expect(body).toContain("Pass path to see one file");
  expect((await chat.diff({ path: "b*" })).match(/^\+\w+/gm)).toEqual(["+star"]);
});

test("a conflict shows its markers and the way out", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.write({ "a.txt": "mine\n" });
  await chat.commit();
  repository.publish("main", { "a.txt": "theirs\n" });
  await chat.sh("git fetch -q; git merge origin/main || true");
  expect(await chat.diff()).toMatch(/merge is unfinished.*UU a\.txt.*\+<<<<<<</s);
});
