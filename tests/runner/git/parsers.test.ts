import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findConflicts } from "../../../src/runner/git/conflicts.ts";
import { chooseDefault } from "../../../src/runner/git/default.ts";
import { workspacePathsIn } from "../../../src/runner/git/neighbours.ts";
import { onDisk } from "../../../src/runner/git/paths.ts";
import { createGit } from "../../../src/runner/git/run.ts";
import { compareTrees, readIndex, readStatus } from "../../../src/runner/git/status.ts";
import { countWithin } from "../../../src/runner/git/unsaved.ts";
import { GIT_ENV } from "../../support/github/git.ts";
import { seeded } from "../../support/random.ts";
import { folderWith } from "../files/folder.ts";

const PIECES = ["a", " ", "  ", "\t", "\n", '"', "\\", "\xe9", "\xc3\xa9", "1 .M ", "# ", "? ", ":", "*"];

test("git's status, index and tree changes are read exactly, whatever bytes the names have", async () => {
  for (let seed = 0; seed < 8; seed++) {
    const random = seeded(seed);
    const folder = folderWith({ ".gitignore": "ignored*\n" });
    const names = (prefix) => random.list(1, 4, (index) => `${prefix}${random.text(1, 6, PIECES)}${index}`).sort();
    const [edited, deleted, untracked, ignored] = ["e", "d", "u/", "ignored"].map(names);
    const write = (paths, text) => {
      for (const path of paths) writeFileSync(onDisk(folder, path), text);
    };
    const shell = (command) => execFileSync("bash", ["--norc", "-ec", command], { cwd: folder, env: GIT_ENV });
    write([...edited, ...deleted], "old");
    shell("git init -q; git add -A; git commit -qm Start");
    mkdirSync(`${folder}/u`);
    write([...edited, ...untracked, ...ignored], "newer");
    for (const path of deleted) rmSync(onDisk(folder, path));

    const git = createGit(folder, GIT_ENV);
    const changed = [...deleted, ...edited];
    expect(await readStatus(git), `seed ${seed}`).toMatchObject({
      changed,
      present: edited,
      absent: deleted,
      untracked,
      ignored,
    });
    expect((await readIndex(git)).map(({ path }) => path)).toEqual([".gitignore", ...changed]);
    shell("git add -A; git commit -qm Next");
    expect((await compareTrees(git, "HEAD~", "HEAD")).map(({ path }) => path)).toEqual([...changed, ...untracked]);
  }
});

test("conflicts are found with their lines, among text that only looks like markers", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed);
    const end = random.pick(["", "\r"]);
    const plain = () =>
      random.list(0, 3, () => random.pick(["code", "", "=======", "<<<<<< six", " <<<<<<< indented"]) + end);
    const lines = [];
    const expected = random.list(0, 3, () => {
      lines.push(...plain());
      const conflict = [`<<<<<<< HEAD${end}`, ...plain(), `=======${end}`, ...plain(), `>>>>>>> main${end}`];
      const line = lines.push(...conflict) - conflict.length + 1;
      return { line, text: conflict.join("\n") };
    });
    expect(findConflicts([...lines, ...plain()].join("\n")), `seed ${seed}`).toEqual(expected);
  }
});

test("a commit that two lines of history share is counted once", () => {
  const graph = new Map(
    Object.entries({ merge: ["left", "right"], left: ["start"], right: ["start"], start: ["pushed"] }),
  );
  expect(["merge", "left", "pushed"].map((tip) => countWithin(graph, tip))).toEqual([4, 2, 0]);
});

test.each([
  [["trunk", "main"], ["main", "trunk"], "trunk"],
  [["gone", "dev"], ["main", "dev"], "dev"],
  [[undefined], ["a", "master"], "master"],
  [[undefined], ["a", "b"], "a"],
  [["trunk"], [], "trunk"],
])("of the names %j, a remote with %j has the default %s", (names, onRemote, expected) => {
  expect(chooseDefault(names, onRemote)).toBe(expected);
});

test("a command's paths into the workspaces are found, however they are quoted", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed);
    const named = random.list(1, 3, () => ({
      path: `/root/workspaces/acme/${random.text(1, 3, ["shop", "-2", "/a.js", "é"])}`,
      enters: random.chance(0.5),
    }));
    const spell = ({ path, enters }) => {
      const quote = random.pick(["", '"', "'"]);
      const verb = random.pick(enters ? ["cd ", "(pushd ", "git -C "] : ["cat ", "echo >", "abcd ", "X="]);
      return `${verb}${quote}${path.replace("/root", random.pick(["/root", "~", "$HOME"]))}${quote}`;
    };
    expect(workspacePathsIn(named.map(spell).join(random.pick([";", " && ", "\n", "|"]))), `seed ${seed}`).toEqual(
      named,
    );
  }
});
