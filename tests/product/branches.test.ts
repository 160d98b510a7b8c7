import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { git } from "../support/github/git.ts";
import { BACKENDS, startWorld } from "../support/world.ts";

describe.each(BACKENDS)("branches on the %s backend", (backend) => {
  let world;
  let server;
  let made = 0;
  const newRepository = (options = {}) => {
    world.github.addRepository(`acme/r${++made}`, { fixture: "node-shop", private: true, ...options });
    return `acme/r${made}`;
  };
  const shell = async (sandbox, command) => (await server.exec(sandbox, command)).body;
  const commit = (sandbox, message = "Work") => server.call("repository_commit", { sandbox, message });
  const onRemote = (repository, ...args) => git(world.github.gitDir(repository), args);

  beforeAll(async () => {
    world = await startWorld(backend, { env: { GIT_AUTHOR_NAME: 'A "B" C', GIT_AUTHOR_EMAIL: "abc@example.com" } });
    server = await world.start();
  });
  afterAll(() => world.close());

  test("a commit, an edit, a new file and an ignored one stay with their branch, and the next branch is clean", async () => {
    const repository = newRepository();
    const { sandbox: a } = await server.prepare(repository, "a");
    await server.write(a, "committed", "1");
    await commit(a);
    await shell(a, "echo edited >README.md; echo new >added; echo secret >.env");
    const { sandbox: b } = await (await world.start()).prepare(repository, "b");
    expect(await shell(b, "git status --short; ls added committed 2>/dev/null")).toBe("(no output)");
    expect(await shell(a, "git log -1 --format='%s %an %ae'; cat README.md added .env")).toBe(
      'Work A "B" C abc@example.com\nedited\nnew\nsecret\n',
    );
  });

  test("writes that race a takeover on another replica all land on their own branch", async () => {
    const repository = newRepository();
    const other = await world.start();
    for (const [round, headStart] of [0, 60, 120, 180].entries()) {
      const { sandbox } = await server.prepare(repository, `old-${round}`);
      await server.call("repository_push", { sandbox });
      onRemote(repository, "branch", "-D", `old-${round}`);
      const preparing = other.prepare(repository, `new-${round}`);
      await sleep(headStart);
      for (const name of ["1", "2", "3"]) await server.write(sandbox, `w/${name}`, name);
      expect(await shell((await preparing).sandbox, "git status --short")).toBe("(no output)");
      expect(await shell(sandbox, "git branch --show-current; cat w/*")).toBe(`old-${round}\n123`);
    }
  });

  test("a service gives its ports, and a command that meets another branch's port is told whose it is", async () => {
    const repository = newRepository();
    const [a, b] = [await server.prepare(repository, "a"), await server.prepare(repository, "b")];
    const listen = (port) => `node -e 'http.createServer((_, out) => out.end("a")).listen(${port}, "127.0.0.1")'`;
    const { jobId } = await server.exec(a.sandbox, listen(0), { service: true, waitSeconds: 0 });
    const portsOf = async () =>
      (await server.call("sandbox_job_output", { sandbox: a.sandbox, jobId, waitSeconds: 0 })).ports;
    await expect.poll(portsOf, { timeout: 20_000 }).toMatch(/^\d+$/);
    const port = await portsOf();
    const visit = `node -e 'fetch("http://127.0.0.1:${port}").then((answer) => answer.text()).then(console.log)'`;
    const told = { sharedPorts: expect.stringContaining(`Port ${port} belongs to the branch a (job ${jobId}`) };
    expect(await server.exec(b.sandbox, listen(port), { service: true, waitSeconds: 20 })).toMatchObject({
      exitCode: "1",
      ...told,
    });
    expect(await server.exec(b.sandbox, visit)).toMatchObject({ body: "a\n", ...told });
    expect((await server.exec(a.sandbox, visit)).sharedPorts).toBeUndefined();
    expect((await server.exec(b.sandbox, "echo 3000")).sharedPorts).toBeUndefined();
  });

  test("a public submodule that is named by its ssh address is cloned", async () => {
    const lib = newRepository({ private: false });
    const modules = `[submodule "lib"]\n\tpath = lib\n\turl = git@127.0.0.1:${lib}.git\n`;
    const repository = newRepository({
      files: { ".gitmodules": modules, lib: { submodule: onRemote(lib, "rev-parse", "main") } },
    });
    // The fake GitHub is on loopback, which an isolated local sandbox cannot reach.
    const open = await world.start({ ALLOW_PRIVATE_NETWORK: "true" });
    const { sandbox } = await open.prepare(repository, "a", backend === "local" ? { networkIsolation: "PRIVATE" } : {});
    expect((await open.exec(sandbox, "git -C lib fetch && ls lib/src")).body).toBe("cart.js\n");
  });

  test("a branch's name is only a name, and a new branch has no upstream", async () => {
    const repository = newRepository();
    const { sandbox } = await server.prepare(repository, "$(id)#é");
    expect(await shell(sandbox, "git branch --show-current; git push")).toMatch(/^\$\(id\)#é\n.*no upstream/);
    await server.write(sandbox, "file", "x");
    const done = await commit(sandbox);
    await server.call("repository_push", { sandbox });
    expect(onRemote(repository, "rev-parse", "refs/heads/$(id)#é")).toBe(done.commit);
  });

  test("origin/x and a handle name their branch, and an issue's number does not", async () => {
    const repository = newRepository();
    expect((await server.prepare(repository, "origin/main")).branch).toBe("main");
    expect((await server.prepare(`${repository}#fix/12`)).branch).toBe("fix/12");
    expect((await server.prepare(`${repository}#13`, "")).branch).toBe("main");
  });

  test("a push with no commits of its own says so", async () => {
    const { sandbox } = await server.prepare(newRepository(), "topic");
    await server.write(sandbox, "draft", "x");
    expect((await server.call("repository_push", { sandbox })).body).toMatch(
      /repository_commit.*nothing for a pull request/s,
    );
  });

  test("an empty remote takes its first push, and another default branch is found and guarded", async () => {
    const { sandbox: first, body } = await server.prepare(newRepository({ empty: true }));
    expect(body).toMatch(/empty|no commits/i);
    await server.write(first, "file", "x");
    await commit(first);
    expect((await server.call("repository_push", { sandbox: first })).status).toBe("pushed");

    const repository = newRepository({ defaultBranch: "trunk", private: false });
    const { sandbox, branch } = await server.prepare(repository);
    expect(branch).toBe("trunk");
    await shell(sandbox, "echo x >file; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/other");
    const done = await commit(sandbox);
    const [, base] = /default branch.*base: "(\w+)"/.exec(await server.refusal("repository_push", { sandbox }));
    const moved = await server.prepare(repository, "topic", { base });
    expect((await server.call("repository_push", { sandbox: moved.sandbox })).commit).toBe(done.commit);

    const permissive = await world.start({ ALLOW_DEFAULT_BRANCH_PUSH: "True" });
    await permissive.prepare(repository, "trunk");
    await permissive.call("repository_push", { sandbox });
    expect(onRemote(repository, "rev-parse", "trunk")).toBe(done.commit);
  });

  test("the steps given for a conflict lead to a merge, and those for a rejected push to a push", async () => {
    const repository = newRepository({ ci: "true" });
    const { sandbox } = await server.prepare(repository, "topic");
    await server.write(sandbox, "README.md", "ours\n");
    const first = await commit(sandbox);
    await server.call("repository_push", { sandbox });
    const number = Number(
      (await server.call("github_pull_request", { repository, branch: "topic", title: "Ours" })).number,
    );
    world.github.commit(repository, "main", { "README.md": "theirs\n" });
    const [, base] = /base "(\w+)" and mergeBase: true/.exec(
      await server.refusal("github_merge", { repository, number, commit: first.commit }),
    );

    expect((await server.prepare(repository, "topic", { base, mergeBase: true })).body).toContain(
      "ours\n=======\ntheirs",
    );
    expect(await server.refusal("repository_commit", { sandbox, message: "Merge" })).toContain("README.md");
    await server.write(sandbox, "README.md", "both\n");
    await commit(sandbox, "Merge main");
    world.github.commit(repository, "topic", { "suggested.txt": "by a reviewer\n" });
    expect(await server.attempt("repository_push", { sandbox, force: true })).toMatchObject({ isError: true });
    const [pull] = /git fetch[^`]*/.exec(await server.refusal("repository_push", { sandbox }));
    expect((await server.exec(sandbox, pull)).exitCode).toBe("0");
    const pushed = await server.call("repository_push", { sandbox });
    await server.call("github_checks", { repository, ref: "topic" });
    expect((await server.call("github_merge", { repository, number, commit: pushed.commit })).status).toBe("merged");
    expect(onRemote(repository, "show", "main:README.md", "main:suggested.txt")).toBe("both\nby a reviewer");
  });

  test("destroy refuses while work exists nowhere else", async () => {
    const repository = newRepository();
    const { sandbox: a, sandboxId } = await server.prepare(repository, "a");
    await server.write(a, "draft", "x");
    await server.prepare(repository, "b");
    expect(await server.refusal("sandbox_destroy", { sandbox: sandboxId })).toMatch(/on a: uncommitted.*discardWork/is);
    await commit(a);
    expect(await server.refusal("sandbox_destroy", { sandbox: a })).toMatch(/push/);
    await server.call("repository_push", { sandbox: a });
    expect(await server.call("sandbox_destroy", { sandbox: a })).toMatchObject({ status: "destroyed", sandboxId });
    expect((await server.call("sandbox_list")).body).not.toContain(sandboxId);
    expect(await server.refusal("sandbox_exec", { sandbox: a, command: "true" })).toContain("repository_prepare");
  });

  test("a fork or a checkpoint has the disk, but is not the repository's sandbox", async () => {
    const repository = newRepository();
    const { sandbox, sandboxId, worktree } = await server.prepare(repository, "a");
    await server.write(sandbox, "draft", "kept");
    await server.call("sandbox_checkpoint", { sandbox, name: "before" });
    expect(await server.refusal("sandbox_checkpoint", { sandbox, name: "before" })).toContain("replace");
    await server.call("sandbox_checkpoint", { sandbox, name: "before", replace: true });
    await server.call("sandbox_destroy", {
      sandbox: (await server.call("sandbox_create", { checkpoint: "before" })).sandbox,
    });
    const copies = [
      await server.call("sandbox_create", { forkOf: sandbox }),
      await server.call("sandbox_create", { checkpoint: "before" }),
    ];
    const fresh = await world.start();
    for (const copy of copies) {
      expect(await fresh.read(copy.sandbox, `${worktree}/draft`)).toBe("kept");
      expect(await fresh.exec(copy.sandbox, "git fetch", { cwd: worktree })).toMatchObject({
        exitCode: "128",
        body: expect.stringContaining("is a copy, and has no GitHub access"),
      });
    }
    await server.call("sandbox_destroy", { sandbox: sandboxId, discardWork: true });
    expect(await fresh.prepare(repository, "a")).toMatchObject({ reused: "false" });
    await server.call("sandbox_checkpoint", { name: "before", delete: true });
    expect(await server.refusal("sandbox_create", { checkpoint: "before" })).toMatch(/checkpoint/i);
  });
});
