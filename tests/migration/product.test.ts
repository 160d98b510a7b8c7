import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { linesOf, PICTURE } from "../../fixtures/release-0.1.0/picture.ts";
import { git } from "../support/github/git.ts";
import { startWorld } from "../support/world.ts";
import { expectedOn, SHOWN } from "./fixture.ts";
import { installAsleep, installLive, installLocal, installRemotes } from "./install.ts";

const NAMES = Object.keys(SHOWN.sandboxes);
const env = { MCP_AUTH_TOKEN: SHOWN.token, DEPENDENCY_REPOSITORIES: "acme/*", ALLOW_DEFAULT_BRANCH_PUSH: "true" };

async function installEach(world, install) {
  for (const name of NAMES) await install(world, name);
}

describe.each([
  ["local disks", "local", installLocal],
  ["live Railway sandboxes", "railway", (world) => installEach(world, installLive)],
  ["Railway checkpoints", "railway", (world) => installEach(world, installAsleep)],
])("the %s of release 0.1.0", (_, backend, install) => {
  let world;
  let server;
  beforeAll(async () => {
    world = await startWorld(backend, { env });
    installRemotes(world);
    await install(world);
    server = await world.start();
  });
  afterAll(() => world.close());

  test("destroy, as the first call, refuses and names the work", async () => {
    const refusal = await server.refusal("sandbox_destroy", { sandbox: "acme/shop#current" });
    for (const branch of ["current", "odd/bytes", "odd/names", "moved", "deleted", "bump", "data"]) {
      expect(refusal).toMatch(new RegExp(`${branch}\\b.*uncommitted|uncommitted.* ${branch}\\b`));
    }
    for (const branch of ["unpushed", "builds", "bumped"]) {
      expect(refusal).toMatch(new RegExp(`${branch}\\b.*unpushed commits|unpushed commits.* ${branch}\\b`));
    }
    expect(refusal).toMatch(/refs\/rescue\/detached.*refs\/rescue\/displaced/s);
    expect(refusal).not.toContain("refs/rescue/discarded");
    expect(await server.refusal("sandbox_destroy", { sandbox: "acme/negated#main" })).toContain("inner");
  });

  test.each([
    ["acme/edited#to", "interrupted", "late\n"],
    ["acme/shop#clash", "displaced", "shelved\n"],
  ])("the first result for %s names the work that was rescued", async (sandbox, kind, content) => {
    const { notice } = await server.call("sandbox_read_file", { sandbox, path: "a" });
    const [ref] = new RegExp(`refs/rescue/${kind}/[\\w-]+`).exec(notice);
    expect((await server.exec(sandbox, `git show ${ref}:a`)).body).toBe(content);
  });

  test.each(NAMES)("%s: each handle, with no prepare, shows what 0.1.0 showed", { timeout: 180_000 }, async (name) => {
    // The branch that was prepared last comes last, so that the first call is for one that was shelved.
    for (const branch of Object.keys(SHOWN.sandboxes[name].branches).reverse()) {
      const { body } = await server.exec(`acme/${name}#${branch}`, PICTURE);
      expect(linesOf(body), branch).toEqual(expectedOn(name, branch));
    }
  });

  test("prepare finds the same sandbox, keeps the changes and knows the branch's base", async () => {
    expect((await server.prepare("acme/shop", "odd/names")).reused).toBe("true");
    expect(linesOf((await server.exec("acme/shop#odd/names", PICTURE)).body)).toEqual(expectedOn("shop", "odd/names"));
    const { body } = await server.call("repository_diff", { sandbox: "acme/shop#unpushed", against: "base" });
    expect([body.includes("+unpushed"), body.includes("+released")]).toEqual([true, false]);
  });

  test.each([
    ["shop", "current", "lib/util.js", "a\nlib/util.js\nnew"],
    ["shop", "deleted", "lib/out.js", "a\nlib/out.js"],
    ["negated", "main", "notes.txt", "notes.txt"],
  ])("%s#%s: a new %s is pushed, and no carried file is", async (name, branch, path, pushed) => {
    const sandbox = `acme/${name}#${branch}`;
    const gitDir = world.github.gitDir(`acme/${name}`);
    const start = git(gitDir, ["rev-parse", "main"]);
    await server.write(sandbox, path, "new\n");
    await server.call("repository_commit", { sandbox, message: "Go on" });
    await server.call("repository_push", { sandbox });
    expect(git(gitDir, ["diff", "--name-only", start, branch])).toBe(pushed);
  });

  test("a job of 0.1.0 is still listed", async () => {
    const { body } = await server.call("sandbox_job_output", { sandbox: "acme/unborn#second" });
    expect(body).toContain("echo second");
  });

  if (backend === "local") {
    test("a named checkpoint starts a sandbox that has the files and the shelves", async () => {
      const { sandbox } = await server.call("sandbox_create", { checkpoint: SHOWN.checkpoint });
      const look = "cd workspaces/acme/shop; cat a lib/out.js; git show refs/shelves/moved.shelf:key";
      expect((await server.exec(sandbox, look)).body).toBe("later\nbuilt\nnew\n");
    });
  }
});

describe("a sandbox of release 0.1.0 in an awkward state", () => {
  /** Runs `command` in the worktree before the new server has seen the sandbox. */
  async function upgradeAfter(name, command, railway) {
    const world = await startWorld("railway", { env, railway });
    onTestFinished(() => world.close());
    installRemotes(world);
    const id = await installLive(world, name);
    const before = await world.railway.run(id, `cd workspaces/acme/${name} && { ${command}; }`);
    expect(before.exitCode, before.stderr).toBe(0);
    return { id, server: await world.start() };
  }

  test("on a full disk, the error's advice works and the shelves are all there afterwards", async () => {
    const fill = "cat /dev/zero >/root/filler; true";
    const { id, server } = await upgradeAfter("edited", fill, { diskBytes: 16 * 1024 * 1024 });
    const refusal = await server.refusal("sandbox_read_file", { sandbox: "acme/edited#from", path: "g" });
    expect(refusal).toContain("disk is full");
    await server.exec(id, "rm /root/filler");
    for (const branch of ["from", "to"]) {
      expect(linesOf((await server.exec(`acme/edited#${branch}`, PICTURE)).body)).toEqual(expectedOn("edited", branch));
    }
  });

  test("a journal of another version refuses handles and destroy, until it is deleted", async () => {
    const journal = "/root/.railway-sandbox-mcp/journal";
    const { id, server } = await upgradeAfter("unborn", `echo 2 >${journal}`);
    const sandbox = "acme/unborn#first";
    expect(await server.refusal("sandbox_read_file", { sandbox, path: "b" })).toContain("not of version 1");
    expect(await server.refusal("sandbox_destroy", { sandbox })).toContain("not of version 1");
    await server.exec(id, `rm ${journal}`);
    expect(await server.read(sandbox, "b")).toBe("new\n");
  });

  test("a rebase that stopped at a conflict goes on in the first worktree", async () => {
    const conflict = "git stash -qu; echo mine >a; git commit -qam Mine; ! git rebase clash";
    const { server } = await upgradeAfter("shop", conflict);
    const { body } = await server.exec("acme/shop#current", "pwd; git status --short; git rebase --abort; cat a");
    expect(body).toBe("/root/workspaces/acme/shop\nUU a\nmine\n");
  });

  test("changes on a detached HEAD stay with the branch that was prepared", async () => {
    const { server } = await upgradeAfter("shop", "git switch -q --detach");
    const { notice, body } = await server.exec("acme/shop#current", "pwd; cat new");
    expect(body).toBe("/root/workspaces/acme/shop\nnew\n");
    expect(notice).toContain("lib/out.js");
  });

  test("a HEAD that is detached elsewhere gets a branch, which the prepared one is told of", async () => {
    const { server } = await upgradeAfter("shop", "git switch -q --detach; git commit -qm Detached");
    const { notice, body } = await server.exec("acme/shop#current", "cat a .env");
    expect(body).toBe("a\nSECRET=1\n");
    const [, branch] = /on the branch (detached-\w+)/.exec(notice);
    const there = await server.exec(`acme/shop#${branch}`, "pwd; git log -1 --format=%s; cat a new");
    expect(there.body).toBe("/root/workspaces/acme/shop\nDetached\nlater\nnew\n");
  });

  test("prepare, as the first call, gives the default branch and lists the work on the others", async () => {
    const { server } = await upgradeAfter("halfway", "true");
    const { sandbox, body } = await server.prepare("acme/halfway");
    expect(sandbox).toBe("acme/halfway#main");
    for (const branch of ["from", "to"]) expect(body).toContain(`acme/halfway#${branch}`);
  });
});
