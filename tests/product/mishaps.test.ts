import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BACKENDS, startWorld } from "../support/world.ts";

describe.each(BACKENDS)("what a careless command does on the %s backend", (backend) => {
  let world;
  let server;
  let made = 0;
  async function prepareNew() {
    const repository = `acme/r${++made}`;
    world.github.addRepository(repository, { private: true });
    return { repository, ...(await server.prepare(repository, "work")) };
  }

  beforeAll(async () => {
    world = await startWorld(backend);
    server = await world.start();
  });
  afterAll(() => world.close());

  test("a profile that changes directory moves no command", async () => {
    const { sandbox, worktree } = await prepareNew();
    await server.write(sandbox, "~/.bash_profile", "cd /tmp\n");
    expect((await server.exec(sandbox, "pwd")).body).toBe(`${worktree}\n`);
  });

  test("a profile that ends the shell is named, and a new server can still mend it", async () => {
    const { sandbox } = await prepareNew();
    await server.write(sandbox, "~/.bash_profile", "exit 0\n");
    const fresh = await world.start();
    expect((await fresh.exec(sandbox, "echo ran")).note).toContain("did not run");
    await fresh.write(sandbox, "~/.bash_profile", "");
    expect(await fresh.exec(sandbox, "cd; pwd; node -p 6*7")).toMatchObject({ body: "/root\n42\n" });
  });

  test("a command's own text is in no process's arguments, so killing by a word of it spares the job", async () => {
    const { sandbox } = await prepareNew();
    expect((await server.exec(sandbox, "cat /proc/[0-9]*/cmdline | grep -c 'peculia[r]' # peculiar")).body).toBe("0\n");
  });

  test("git's settings and the marker come back after they are deleted", async () => {
    const { repository, sandbox, sandboxId } = await prepareNew();
    const marker = await server.read(sandbox, "~/.railway-sandbox-mcp/repository.json");
    expect((await server.exec(sandbox, "echo x >file; rm -rf ~/.gitconfig ~/.railway-sandbox-mcp")).status).toBe(
      "lost",
    );
    expect((await server.prepare(repository, "work")).sandbox).toBe(sandbox);
    expect(await server.read(sandboxId, ".railway-sandbox-mcp/repository.json")).toBe(marker);
    await server.exec(sandbox, "echo >~/.gitconfig");
    await server.call("repository_commit", { sandbox, message: "Work" });
    expect((await server.call("repository_push", { sandbox })).status).toBe("pushed");
  });
});
