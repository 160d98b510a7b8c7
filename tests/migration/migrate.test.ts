import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { expectedOn, OPENED, openDisk, shownOn, withoutFirstUse } from "./fixture.ts";

const rescueIn = (notes, kind) => new RegExp(`refs/rescue/${kind}/[\\w-]+`).exec(notes)[0];
const STATUS = "git status --porcelain --untracked-files=all";

test.each(Object.entries(OPENED))("%s: each worktree shows what 0.1.0 showed", async (name, branches) => {
  const disk = openDisk(name);
  await disk.migrate();
  expect(disk.pathOf(branches[0])).toBe(disk.root);
  expect(readdirSync(`${disk.root}/..`)).toHaveLength(branches.length);
  for (const branch of branches)
    expect(disk.picture(branch), branch).toEqual(withoutFirstUse(expectedOn(name, branch)));

  expect(disk.refs("refs/shelves")).toBe("");
  expect(disk.sh("git worktree prune --dry-run --verbose 2>&1")).toBe("");
  const kept = ["changed", "git-remote-relay", "gitconfig", "jobs", "relays", "repository.json"];
  expect(readdirSync(disk.stateDir)).toEqual(kept);
  const before = disk.fingerprint();
  expect([await disk.migrate(), disk.fingerprint()]).toEqual(["", before]);
});

test("rescue refs, pushed refs, bases, branches and the first worktree's files stay as they are", async () => {
  const disk = openDisk("shop");
  const look = () => [
    disk.refs("refs/rescue/detached refs/rescue/discarded refs/pushed refs/remotes 'refs/heads/[!d]*'"),
    disk.sh("git config branch.unpushed.sandboxBase"),
    disk.sh("find . -name .git -prune -o -type f -printf '%p %i %T@\\n' | sort"),
  ];
  const before = look();
  await disk.migrate();
  expect(before[0]).toMatch(/refs\/pushed\/pushed.*rescue\/detached.*rescue\/discarded/s);
  expect(look()).toEqual(before);
});

test.each(['"$PWD"', ".git"])("nothing is done after rm -rf %s", async (target) => {
  const disk = openDisk("halfway");
  disk.sh(`rm -rf ${target}`);
  const before = disk.fingerprint();
  expect([await disk.migrate(), disk.fingerprint()]).toEqual(["", before]);
});

describe("shelves", () => {
  test("they are found though the state folder was deleted", async () => {
    const disk = openDisk("unborn");
    disk.sh("rm -r $STATE");
    await disk.migrate();
    expect(disk.picture("first")).toEqual(shownOn("unborn", "first"));
  });

  test("one that conflicts with its moved branch becomes a rescue ref, which a note names", async () => {
    const disk = openDisk("shop");
    const shelf = disk.sh("git rev-parse refs/shelves/clash.shelf");
    const told = {};
    const notes = await disk.migrate((branch, text) => Object.assign(told, { [branch]: text }));
    expect(told.clash).toContain(rescueIn(notes, "displaced"));
    expect(told.moved).toContain(disk.pathOf("moved"));
    expect(notes).toMatch(/shelved on clash were not put back.*The branch has moved/);
    expect(notes).toContain(`odd/names in ${disk.pathOf("odd/names")}`);
    expect(disk.refs("refs/rescue/displaced")).toBe(`${rescueIn(notes, "displaced")} ${shelf}`);
  });

  test.each([
    ["newer changes", "echo newer >b", "echo newer | cmp b"],
    ["ignored file", "echo new >>.git/info/exclude; mkdir new; echo mine >new/x", "echo mine | cmp new/x"],
    ["checked out in", "git switch -q main; git worktree add -q ../mine shelved", "git -C ../mine diff --quiet"],
    ["cannot lock ref", "git switch -qc other; git branch -qD shelved; git branch shelved/in", "git diff --quiet"],
  ])("one that meets '%s' is rescued, and the note's command applies it", async (reason, mishap, isUntouched) => {
    const disk = openDisk("returned");
    disk.sh(mishap);
    const notes = await disk.migrate();
    expect(notes).toContain(reason);
    disk.sh(isUntouched);
    expect(disk.refs("refs/shelves")).toBe("");
    disk.sh(`rm -rf new; ${/`(git cherry-pick.*?)`/.exec(notes)[1]}`);
    expect(disk.sh("cat a new")).toBe("shelved\nnew");
  });

  test("one made before the remote's first commit moves onto that commit", async () => {
    const disk = openDisk("unborn");
    const tip = disk.sh(`echo theirs >theirs; git add theirs; git commit -qm First
      git update-ref refs/remotes/origin/first HEAD; git rev-parse HEAD`);
    await disk.migrate();
    const inFirst = (command) => disk.sh(command, disk.pathOf("first"));
    expect(inFirst(`git rev-parse HEAD @{upstream}; ${STATUS}; cat theirs`)).toBe(`${tip}\n${tip}\nAM a\n?? b\ntheirs`);
  });

  test("one that git cannot check out is rescued, and leaves no half of a worktree", async () => {
    const disk = openDisk("negated");
    disk.sh(`echo 'h filter=bad' >.git/info/attributes
      git config filter.bad.clean cat; git config filter.bad.smudge false; git config filter.bad.required true`);
    const notes = await disk.migrate();
    expect(notes).toContain("smudge filter bad failed");
    expect(disk.sh(`git show ${rescueIn(notes, "displaced")}:.gitignore`)).toBe("*.key");
    expect([readdirSync(`${disk.root}/..`), readdirSync(`${disk.root}/.git/worktrees`)]).toEqual([["negated"], []]);
  });

  test("a folder that is where the next worktree would go is left alone", async () => {
    const disk = openDisk("unborn");
    disk.sh("mkdir ../unborn-2; echo mine >../unborn-2/a");
    await disk.migrate();
    expect([disk.pathOf("first"), disk.sh("cat ../unborn-2/*")]).toEqual([`${disk.root}-3`, "mine"]);
  });
});

describe("submodules", () => {
  test("each worktree has a clone of its own, with the remote and its branches", async () => {
    const disk = openDisk("shop");
    const look = "git remote get-url origin; git rev-parse origin/main";
    const before = disk.sh(look, `${disk.root}/library`);
    await disk.migrate();
    const library = `${disk.pathOf("bump")}/library`;
    disk.sh("rm -rf .git/modules");
    expect(disk.sh(`git fsck --no-dangling; ${look}`, library)).toBe(before);
    disk.sh("git submodule update", disk.pathOf("bump"));
    expect(disk.sh("cat version", library)).toBe("1");
  });

  test("a submodule's own submodule comes along", async () => {
    const disk = openDisk("shop");
    disk.sh(`git init -q ~/deep; cd ~/deep; echo deep >file; git add file; git commit -qm Deep; cd -
      git branch nested; git switch -q nested; cd library; git submodule -q add ~/deep; git commit -qm Deep; cd ..
      git commit -qm Nested library; git switch -q current; rm -rf ~/deep`);
    await disk.migrate();
    const look = "cat library/deep/file; git status --short; git submodule status --recursive | cut -c1,42-54";
    expect(disk.sh(look, disk.pathOf("nested"))).toMatch(/^deep\n {2}library .*\n {2}library\/deep$/);
  });

  test("a commit is found in the clone of a submodule whose folder is gone", async () => {
    const disk = openDisk("shop");
    disk.sh("rm -rf library");
    await disk.migrate();
    expect(disk.picture("bump")).toEqual(shownOn("shop", "bump"));
  });

  test("a shelf whose submodule commit is in no clone is rescued, so that the commit's name is kept", async () => {
    const disk = openDisk("shop");
    const commit = disk.sh("git rev-parse refs/shelves/bump.shelf:library; rm -rf library .git/modules");
    const [, ref] = /shelved on bump were not put back. They are kept at (\S+);.*no clone/.exec(await disk.migrate());
    expect(disk.sh(`git rev-parse ${ref}:library`)).toBe(commit);
    expect(disk.sh("cat key", disk.pathOf("moved"))).toBe("new");
  });

  test("one with uncommitted changes is not moved by the switch, and a note says so", async () => {
    const disk = openDisk("halfway");
    disk.sh("echo mine >library/version");
    expect(await disk.migrate()).toMatch(/submodule library .* was not updated.*uncommitted changes/);
    expect(disk.sh("cat library/version")).toBe("mine");
  });

  test("a commit that the switch moves a submodule away from is kept", async () => {
    const disk = openDisk("halfway");
    disk.sh("cd library; echo mine >version; git commit -qam Mine");
    const ref = rescueIn(await disk.migrate(), "detached");
    expect(disk.sh(`cd library; cat version; git show ${ref}:version`)).toBe("2\nmine");
  });
});

describe("a switch that was cut short", () => {
  test("with no edit in its way, nothing is rescued", async () => {
    const disk = openDisk("halfway");
    expect(await disk.migrate()).toContain("Finished an interrupted switch to to.");
    expect(disk.refs("refs/rescue")).toBe("");
  });

  test("edits in its way are kept under a rescue ref", async () => {
    const disk = openDisk("edited");
    disk.sh("chmod 600 unheard-of");
    const notes = await disk.migrate();
    const ref = rescueIn(notes, "interrupted");
    expect(notes).toContain(`${ref}: a, unheard-of.`);
    expect(disk.sh(`git show ${ref}:a ${ref}:unheard-of`)).toBe("late\nlate");
    expect(disk.sh(`git log -1 --format=%b ${ref}`)).toBe("mode 8180 unheard-of");
  });

  test("so are an edit that skip-worktree hides, and a commit made on the branch since", async () => {
    const disk = openDisk("halfway");
    const late = disk.sh(`rm .git/index.lock; git update-index --skip-worktree h; echo hidden >h
      git branch -f to $(git commit-tree -m Late -p to to^{tree}); git rev-parse to`);
    const notes = await disk.migrate();
    expect(disk.sh(`git show ${rescueIn(notes, "interrupted")}:h`)).toBe("hidden");
    expect(disk.sh(`git rev-parse ${/Commits made on to .* at (\S+)\./.exec(notes)[1]}`)).toBe(late);
    expect(disk.picture("to")).toEqual(shownOn("halfway", "to"));
  });

  test("the files being left become a worktree though the switch had not yet made their shelf", async () => {
    const disk = openDisk("halfway");
    disk.sh("git update-ref -d refs/shelves/from.shelf");
    await disk.migrate();
    expect(disk.picture("from")).toEqual(shownOn("halfway", "from"));
  });

  test("an empty journal changes no file", async () => {
    const disk = openDisk("unborn");
    disk.sh(": >$STATE/journal");
    expect(await disk.migrate()).not.toContain("switch");
    expect(disk.picture("second")).toEqual(shownOn("unborn", "second"));
  });

  test.each(["2 something else\n", "1 to\n"])("the journal %j is an error that changes nothing", async (journal) => {
    const disk = openDisk("halfway");
    writeFileSync(`${disk.stateDir}/journal`, journal);
    const before = disk.fingerprint();
    await expect(disk.migrate()).rejects.toThrow(/sandbox's id.*journal .* not of version 1, so nothing was changed/s);
    expect(disk.fingerprint()).toBe(before);
  });
});

describe("a script of 0.1.0 that still holds its lock", () => {
  /** It ends when its input does. */
  async function holdLock(disk) {
    const args = [`${disk.stateDir}/git.lock`, "sh", "-c", "echo held; cat"];
    const script = spawn("flock", args, { detached: true });
    onTestFinished(() => void script.stdin.end());
    await once(script.stdout, "data");
    return script;
  }

  test("is waited for", async () => {
    const disk = openDisk("unborn");
    const script = await holdLock(disk);
    const before = disk.fingerprint();
    const migrated = disk.migrate();
    await sleep(500);
    expect(disk.fingerprint()).toBe(before);
    script.stdin.end();
    expect(await migrated).toContain("first in");
  });

  test("is named, with a way to stop it, if it does not end", async () => {
    const disk = openDisk("unborn");
    const script = await holdLock(disk);
    await expect(disk.migrate()).rejects.toThrow(`stop it with \`kill -- -${script.pid}\``);
  });
});

describe("carried files", () => {
  const addAll = "git add --all; git diff --cached --name-only --diff-filter=A";

  test("they stay out of the first worktree's commits, and new files beside them do not", async () => {
    const disk = openDisk("shop");
    expect(await disk.migrate()).toContain("[a] *.key, data/dev.db, lib/deep/out.map, lib/out.js.");
    expect(disk.sh("cat lib/out.js data/dev.db; grep -v '^#' .git/info/exclude")).toBe("built\nrows\n*.mine");
    disk.sh("echo new | tee lib/util.js lib/deep/util.js 'a b.key' notes.mine");
    expect(disk.sh(addAll)).toBe("a b.key\nlib/deep/util.js\nlib/util.js\nnew");
  });

  test("the same path is committed in another worktree, also in one that git adds later", async () => {
    const disk = openDisk("shop");
    await disk.migrate();
    disk.sh("git worktree add -q ../later main");
    for (const branch of ["deleted", "main"]) {
      expect(disk.sh(`mkdir lib; echo mine >lib/out.js; ${addAll}`, disk.pathOf(branch))).toBe("lib/out.js");
    }
  });

  test("a branch's copy is its own", async () => {
    const disk = openDisk("shop");
    await disk.migrate();
    disk.sh("echo more >>data/dev.db", disk.pathOf("data"));
    expect(disk.sh("cat data/dev.db")).toBe("rows");
  });

  test("a branch that was merged and deleted on the remote gets no worktree for them", async () => {
    const disk = openDisk("shop");
    disk.sh("git update-ref refs/pushed/builds.pushed builds");
    await disk.migrate();
    expect(disk.pathOf("builds")).toBeUndefined();
  });

  test("one that a ! rule shows to git is set aside, and a nested repository stays", async () => {
    const disk = openDisk("negated");
    expect(await disk.migrate()).toContain(`moved into ${disk.root}/.carried/files`);
    expect(disk.sh("cat .carried/files/private.key inner/file")).toBe("secret\nwork");
    expect(disk.sh(`echo new >public.key; ${addAll}`)).toBe("public.key");
  });

  test("odd names are matched exactly, and the user's own ignore file still counts", async () => {
    const disk = openDisk("shop");
    disk.sh(String.raw`mkdir -p ~/.config/git; printf '*.swp' >~/.config/git/ignore
      cd lib; touch $'caf\xe9' $'two\nlines' 'end ' '#' '!x' ':(top)x' 'back\slash'`);
    await disk.migrate();
    expect(disk.sh(String.raw`touch a.swp lib/$'caf\xe8' lib/end; ${addAll}`)).toBe('"lib/caf\\350"\nlib/end\nnew');
    expect(disk.sh("ls -A lib -q | wc -l", disk.pathOf("builds"))).toBe("9");
  });

  test("a folder of thousands is named by its subfolders, and copied whole", async () => {
    const disk = openDisk("shop");
    disk.sh("mkdir lib/many; cd lib/many; touch {1..1500}");
    await disk.migrate();
    expect(disk.sh(`echo new >lib/util.js; ${addAll}`)).toBe("lib/util.js\nnew");
    expect(Number(disk.sh("wc -l <$(git config core.excludesFile)"))).toBeLessThan(10);
    expect(existsSync(`${disk.pathOf("builds")}/lib/many/1500`)).toBe(true);
  });
});
