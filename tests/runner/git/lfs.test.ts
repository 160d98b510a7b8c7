import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { oidOf, pointerTo } from "../../support/github/lfs.ts";
import { BACKENDS } from "../../support/world.ts";
import { useRepositories } from "./world.ts";

const ATTRIBUTES = { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" };

/** Repositories whose first commit has `files` in Git LFS. With null, the remote is empty. */
function useLfsRepositories(backend, options) {
  const newRepository = useRepositories(backend, options);
  return (files = { "a.bin": "first\n" }, settings = {}) => {
    const repository = newRepository(files && ATTRIBUTES, settings);
    const { github } = repository.world;
    const pointers = (changes, name) =>
      Object.fromEntries(Object.entries(changes).map(([path, bytes]) => [path, github.addLfsObject(name, bytes)]));
    const store = (branch, changes) => repository.publish(branch, pointers(changes, repository.name));
    if (files) store("main", files);
    return {
      ...repository,
      github,
      store,
      stored: (bytes) => github.lfsObjects(repository.name).get(oidOf(bytes))?.toString(),
      blob: (name) => `${repository.remote(`git cat-file blob '${name}'`)}\n`,
      branches: () => repository.remote("git branch --format='%(refname:short)'"),
      /** Another repository, with one LFS file that holds its name. */
      addOther(name, settings) {
        github.addRepository(name, { files: ATTRIBUTES, ...settings });
        github.commit(name, "main", pointers({ "o.bin": name }, name));
        return `${github.serverUrl}/${name}`;
      },
    };
  };
}

describe.each(BACKENDS)("Git LFS on the %s backend", (backend) => {
  const newRepository = useLfsRepositories(backend);

  test("a first checkout, a second worktree, a fast-forward and a merge have the files' content", async () => {
    const large = randomBytes(5_000_000);
    const repository = newRepository({ "a.bin": "first\n", 'deep/é "x".bin': "second\n", "large.bin": large });
    const main = await repository.prepare("main");
    expect(await main.sh("cat a.bin deep/*; sha256sum <large.bin")).toBe(`first\nsecond\n${oidOf(large)}  -`);
    expect(main.text).not.toContain("LFS");

    repository.store("topic", { "t.bin": "topic\n" });
    const topic = await repository.prepare("topic");
    expect(topic.worktree).not.toBe(main.worktree);
    expect(await topic.sh("cat a.bin t.bin")).toBe("first\ntopic");

    repository.store("main", { "a.bin": "forward\n" });
    await repository.prepare("main");
    expect(await main.read("a.bin")).toContain("forward");

    repository.store("main", { "m.bin": "merged\n" });
    await repository.prepare("topic", { mergeBase: true });
    expect(await topic.sh("cat a.bin m.bin t.bin")).toBe("forward\nmerged\ntopic");
    expect([await main.status(), await topic.status()]).toEqual(["", ""]);
  });

  test("git checkout and git lfs pull work in a command, also after the server is replaced", async () => {
    const repository = newRepository();
    const first = await repository.world.start();
    await repository.prepare("main", {}, first);
    await first.kill();
    const chat = await repository.prepare("main");
    repository.store("one", { "a.bin": "one\n" });
    repository.store("two", { "a.bin": "two\n" });
    expect(await chat.sh("git fetch -q; git checkout -q origin/one; cat a.bin")).toBe("one");
    expect(await chat.sh("GIT_LFS_SKIP_SMUDGE=1 git checkout -q origin/two; cat a.bin")).toContain(oidOf("two\n"));
    expect(await chat.sh("git lfs pull >/dev/null; cat a.bin")).toBe("two");
  });

  test("a push stores pointers and uploads their objects, and nothing that GitHub hands out enters the sandbox", async () => {
    const repository = newRepository();
    const { github } = repository;
    const chat = await repository.prepare("topic");
    for (const content of ["earlier\n", "later\n"]) {
      await chat.write({ "new.bin": content });
      await chat.commit(content);
    }
    await chat.sh("head -c 5000000 /dev/urandom >large.bin");
    await chat.commit();
    await chat.push();
    expect(repository.blob("topic:new.bin")).toBe(pointerTo("later\n"));
    expect(["earlier\n", "later\n"].map(repository.stored)).toEqual(["earlier\n", "later\n"]);
    const large = github.lfsObjects(repository.name).get(await chat.sh("sha256sum <large.bin | cut -c-64"));
    expect(pointerTo(large)).toBe(repository.blob("topic:large.bin"));
    const paths = github.requests.map(({ path }) => path).filter((path) => path.startsWith(`/${repository.name}.git`));
    expect(paths.findLastIndex((path) => path.endsWith("/verify"))).toBeLessThan(
      paths.findIndex((path) => path.endsWith("/git-receive-pack")),
    );

    repository.store("main", { "b.bin": "traced\n" });
    repository.publish("main", { "gone.bin": pointerTo("gone") });
    const trace =
      "git fetch -q; GIT_TRACE=1 GIT_TRANSFER_TRACE=1 GIT_CURL_VERBOSE=1 git checkout origin/main 2>/tmp/trace";
    expect(await chat.sh(`${trace}; cat b.bin; grep -c "${oidOf("traced\n")}" /tmp/trace`)).toMatch(/^traced\n\d+$/);
    expect(github.lfsSecrets()[0]).toMatch(/^lfs-secret-/);
    // The brackets keep the search from finding its own job's record.
    const secrets = ["lfs-secret-", github.token, `${github.lfsStorageUrl}/`, btoa(`x-access-token:${github.token}`)];
    const patterns = secrets.map((secret) => `-e '[${secret[0]}]${secret.slice(1)}'`).join(" ");
    expect((await chat.exec(`grep -rlsD skip ${patterns} /root /tmp`)).body).toBe("(no output)");
    expect(repository.server.output()).not.toContain("lfs-secret-");
  });

  test("an object that the server lacks leaves a pointer, which prepare names, and the rest works", async () => {
    const repository = newRepository();
    repository.publish("main", { "gone.bin": pointerTo("gone\n") });
    const chat = await repository.prepare("topic");
    expect(chat.text).toContain("hold only a pointer: gone.bin.");
    expect(await chat.sh("cat a.bin")).toBe("first");
    expect((await chat.exec("git lfs pull")).body).toContain("does not have this LFS object");
    await chat.write({ "new.bin": "new\n" });
    await chat.commit();
    await chat.push();
    expect(repository.blob("topic:gone.bin")).toBe(pointerTo("gone\n"));

    repository.github.addLfsObject(repository.name, "gone\n");
    expect(await chat.sh("git lfs pull >/dev/null; cat gone.bin")).toBe("gone");
    expect((await repository.prepare("topic")).text).not.toContain("LFS");
  });
});

describe("pushing LFS files", () => {
  const newRepository = useLfsRepositories("local");

  test.each([
    [
      "a pre-push hook of its own",
      "printf '#!/bin/sh\\ntouch /tmp/ran\\n' | install -D /dev/stdin .git/hooks/pre-push",
    ],
    [
      "core.hooksPath",
      "git config core.hooksPath hooks; printf '#!/bin/sh\\ntouch /tmp/ran\\n' | install -D /dev/stdin hooks/pre-push",
    ],
    ["git-lfs's hook", "git lfs install >/dev/null; echo 'test $? = 0 && touch /tmp/ran' >>.git/hooks/pre-push"],
  ])("with %s, the objects go up and the hook runs", async (_name, setUp) => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.sh(`${setUp}; echo new >new.bin; git add new.bin`);
    await chat.commit();
    await chat.push();
    expect(repository.stored("new\n")).toBe("new\n");
    expect(await chat.sh("ls /tmp/ran")).toBe("/tmp/ran");
  });

  test("an upload outside repository_push is refused, and GitHub is not asked", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.write({ "new.bin": "new\n" });
    await chat.commit();
    const before = repository.github.lfsSecrets().length;
    const { exitCode, body } = await chat.exec("git lfs push origin topic");
    expect([exitCode, body]).toEqual(["2", expect.stringContaining("Use the repository_push tool")]);
    expect(repository.github.lfsSecrets()).toHaveLength(before);
  });

  test.each([
    [{ statuses: [507] }, "storage or bandwidth is used up"],
    [{ statuses: [403] }, "lacks write access"],
    [{ storageStatus: 500 }, "LFS storage of 127.0.0.1"],
  ])("after %j the branch has not moved, and the next push works", async (quirks, cause) => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.write({ "new.bin": "new\n" });
    await chat.commit();
    repository.github.setLfsQuirks(repository.name, quirks);
    const refusal = await repository.server.refusal("repository_push", { sandbox: chat.sandbox });
    expect(refusal).toContain(cause);
    expect(refusal).not.toContain("lfs-secret-");
    expect(repository.branches()).toBe("main");
    repository.github.setLfsQuirks(repository.name, { statuses: [429] });
    await chat.push();
    expect(repository.stored("new\n")).toBe("new\n");
  });

  test("a pointer with no local object is pushed only if the server has the object", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.write({ "p.bin": pointerTo("elsewhere\n") });
    await chat.commit();
    expect(await repository.server.refusal("repository_push", { sandbox: chat.sandbox })).toContain("(missing) p.bin");
    repository.github.addLfsObject(repository.name, "elsewhere\n");
    expect((await chat.push()).status).toBe("pushed");
  });

  test("a repository's lfs.allowincompletepush does not let a pointer go without its object", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.write({ ".lfsconfig": "[lfs]\nallowincompletepush = true\n", "p.bin": pointerTo("nowhere\n") });
    await chat.commit();
    expect(await repository.server.refusal("repository_push", { sandbox: chat.sandbox })).toContain("(missing) p.bin");
    expect(repository.branches()).toBe("main");
  });

  test("a file that was staged before it was tracked is committed as a pointer", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.sh(
      "echo art >'a*.psd'; touch -d '1 hour ago' *.psd; git add .; echo '*.psd filter=lfs' >>.gitattributes",
    );
    await chat.commit();
    await chat.push();
    expect([repository.blob("topic:a*.psd"), repository.stored("art\n")]).toEqual([pointerTo("art\n"), "art\n"]);
  });

  test("the first push to an empty remote uploads the objects", async () => {
    const repository = newRepository(null);
    const chat = await repository.prepare("topic");
    await chat.write({ ...ATTRIBUTES, "new.bin": "new\n" });
    await chat.sh("git add .; git commit -qm First");
    await chat.push();
    expect([repository.blob("topic:new.bin"), repository.stored("new\n")]).toEqual([pointerTo("new\n"), "new\n"]);
  });

  test("a push goes through its own replica, though another has connected since", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    const other = await repository.prepare("topic", {}, await repository.world.start());
    await other.write({ "new.bin": "new\n" });
    await other.commit();
    await chat.push();
    expect(repository.stored("new\n")).toBe("new\n");
  });

  test("a renamed repository is followed, in both directions", async () => {
    const repository = newRepository(undefined, { redirectsGit: true });
    const chat = await repository.prepare("topic");
    repository.store("main", { "b.bin": "after\n" });
    repository.github.rename(repository.name, `${repository.name}-renamed`);
    expect(await chat.sh("git fetch -q; git merge -q origin/main; echo new >new.bin; cat b.bin")).toBe("after");
    await chat.commit();
    await chat.push();
    expect(repository.stored("new\n")).toBe("new\n");
  });
});

describe("LFS files at work", () => {
  const newRepository = useLfsRepositories("local");

  test("undo and discardChanges bring back a file's content, not its pointer", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.undo((await chat.exec("rm a.bin")).step);
    expect([await chat.sh("cat a.bin"), await chat.status()]).toEqual(["first", ""]);
    await chat.write({ "a.bin": "changed\n" });
    const { step } = await repository.prepare("topic", { discardChanges: true });
    expect(await chat.sh("cat a.bin")).toBe("first");
    await chat.undo(step);
    expect(await chat.sh("cat a.bin")).toBe("changed");
  });

  test("with no server connected, git lfs pull says so", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    repository.store("topic", { "b.bin": "second\n" });
    await chat.sh("git fetch -q; GIT_LFS_SKIP_SMUDGE=1 git merge -q origin/topic");
    const { body } = await chat.exec("rm ~/.railway-sandbox-mcp/relays/*; git lfs pull");
    expect(body).toContain("The MCP server is not connected to this sandbox");
    expect(await chat.sh("git lfs pull >/dev/null; cat b.bin")).toBe("second");
  });

  test("the server's memory does not grow with an object", { timeout: 240_000 }, async () => {
    const bytes = 200_000_000;
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    const status = () => readFileSync(`/proc/${repository.server.pid}/status`, "utf8");
    const memory = (name) => 1024 * new RegExp(`${name}:\\s+(\\d+)`).exec(status())[1];
    const before = memory("VmRSS");
    await chat.sh(`head -c ${bytes} /dev/zero >large.bin`);
    await chat.commit();
    await chat.push();
    await chat.sh("rm -r large.bin .git/lfs/objects");
    await repository.prepare("other", { base: "topic" });
    expect(await chat.sh("git checkout -q large.bin; wc -c <large.bin")).toBe(String(bytes));
    expect(memory("VmHWM") - before).toBeLessThan(bytes / 2);
  });
});

describe("other repositories' LFS files", () => {
  // Only this backend's sandboxes can reach the fake GitHub directly.
  const newRepository = useLfsRepositories("railway", { env: { DEPENDENCY_REPOSITORIES: "acme/lib" } });

  test("a dependency's come through the relay, a public repository's directly, and no other's", async () => {
    const repository = newRepository();
    const { github } = repository;
    const lib = repository.addOther("acme/lib", { private: true });
    const open = repository.addOther("other/open");
    const secret = repository.addOther("acme/secret", { private: true });
    const submodule = { submodule: github.commit("acme/lib", "main", { more: "x" }) };
    repository.publish("main", { ".gitmodules": `[submodule "lib"]\npath = lib\nurl = ${lib}.git\n`, lib: submodule });
    const chat = await repository.prepare("topic");
    expect(await chat.sh("cat a.bin lib/o.bin")).toBe("first\nacme/lib");
    expect(await chat.sh(`git clone -q ${open} /tmp/open; cat /tmp/open/o.bin`)).toBe("other/open");

    await chat.write({ "/tmp/pointer": pointerTo("acme/secret") });
    const asked = await chat.exec(`cd /tmp/open; git remote set-url origin ${secret}; git lfs smudge </tmp/pointer`);
    expect(asked.body).toContain("DEPENDENCY_REPOSITORIES");
    const withToken = github.requests.filter(({ headers }) => headers.authorization).map(({ path }) => path);
    expect(withToken.filter((path) => /acme\/secret|other\/open/.test(path))).toEqual([]);

    await chat.hook("pre-push", "cd lib; unset GIT_DIR; git lfs push --all origin HEAD 2>/tmp/said; true");
    await chat.write({ "new.bin": "new\n" });
    await chat.commit();
    await chat.push();
    expect(await chat.sh("cat /tmp/said")).toContain("cannot push by itself");
    expect(repository.stored("new\n")).toBe("new\n");
  });
});

describe("without git-lfs", () => {
  const profile = `[ -d /tmp/bin ] || { mkdir /tmp/bin.$$; cp -s /usr/bin/* /tmp/bin.$$ 2>/dev/null; rm /tmp/bin.$$/git-lfs; mv -T /tmp/bin.$$ /tmp/bin; }
    export PATH=/opt/node/bin:/tmp/bin GIT_CONFIG_NOSYSTEM=1`;
  const newRepository = useLfsRepositories("railway", { railway: { profile } });

  test("prepare says so, a commit refuses to store a file raw, and installing it mends both", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    const refusal = () => repository.server.refusal("repository_commit", { sandbox: chat.sandbox, message: "Work" });
    expect(chat.text).toContain("uses Git LFS, and git-lfs is not installed");
    await chat.write({ "new.bin": "new\n", "note.txt": "note\n" });
    expect(await refusal()).toContain("new.bin must be stored in Git LFS");
    await chat.sh("touch -d '1 hour ago' new.bin; git add new.bin; git mv a.bin moved.bin");
    expect(await refusal()).toContain(": new.bin must be stored in Git LFS");
    await chat.commit("Others", ["note.txt", "a.bin", "moved.bin"]);
    await chat.push();
    expect(repository.remote("git ls-tree --name-only topic")).toBe(".gitattributes\nmoved.bin\nnote.txt");

    await chat.sh("ln -s /usr/bin/git-lfs /tmp/bin");
    expect(await chat.sh("git lfs pull >/dev/null; cat moved.bin")).toBe("first");
    await chat.commit();
    await chat.push();
    expect([repository.blob("topic:new.bin"), repository.stored("new\n")]).toEqual([pointerTo("new\n"), "new\n"]);
  });

  test("a merge may bring in a file that the base holds raw, but not one that was staged by hand", async () => {
    const repository = newRepository();
    const chat = await repository.prepare("topic");
    await chat.write({ "c.txt": "ours\n" });
    await chat.commit();
    repository.publish("main", { "c.txt": "theirs\n", "raw.bin": "raw\n" });
    await repository.prepare("topic", { mergeBase: true });
    await chat.sh("echo both >c.txt; echo own >own.bin; git add own.bin");
    const request = { sandbox: chat.sandbox, message: "Merge", paths: ["c.txt"] };
    expect(await repository.server.refusal("repository_commit", request)).toContain(": own.bin must be stored");
    await chat.sh("git rm -qf own.bin");
    await chat.commit("Merge");
    expect(await chat.sh("git cat-file blob HEAD:raw.bin")).toBe("raw");
  });
});
