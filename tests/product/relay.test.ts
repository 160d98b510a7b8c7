import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { git } from "../support/github/git.ts";
import { BACKENDS, CLI, startWorld } from "../support/world.ts";

const MARKER = "/root/.railway-sandbox-mcp/repository.json";

describe.each(BACKENDS)("the relay on the %s backend", (backend) => {
  let world;
  let server;
  let sandbox;
  const refs = () => git(world.github.gitDir("acme/shop"), ["for-each-ref"]);
  /** Asks the runner's port directly, as code that ignores the helper's own list would. */
  const askRelay = async (name) => {
    const command = `read -r port key _ <"$(ls -d ~/.railway-sandbox-mcp/relays/* | tail -1)"
      git -c "http.extraHeader=X-Relay-Key: $key" ls-remote "http://127.0.0.1:$port/${name}.git"`;
    return server.exec(sandbox, command);
  };

  beforeAll(async () => {
    world = await startWorld(backend, { env: { DEPENDENCY_REPOSITORIES: "acme/lib, other/lib" } });
    for (const name of ["acme/shop", "acme/lib", "acme/lib-secret", "other/lib"]) {
      world.github.addRepository(name, { private: true });
    }
    world.github.commit("acme/shop", "victim", { file: "x" });
    server = await world.start();
    ({ sandbox } = await server.prepare("acme/shop", "topic"));
  });
  afterAll(() => world.close());

  test("a plain git fetch works, and so does cloning a dependency", async () => {
    const commit = world.github.commit("acme/shop", "main", { news: "x" });
    expect((await server.exec(sandbox, "git fetch -q && git rev-parse origin/main")).body).toBe(`${commit}\n`);
    const clone = await server.exec(
      sandbox,
      `git clone -q ${world.github.serverUrl}/acme/lib /tmp/lib && cat /tmp/lib/README.md`,
    );
    expect(clone.body).toBe("# acme/lib\n");
    expect((await askRelay("acme/lib")).exitCode).toBe("0");
  });

  test.each(["acme/lib-secret", "other/lib"])(
    "reading %s is refused, and GitHub is not asked with the token",
    async (name) => {
      expect((await server.exec(sandbox, `git ls-remote ${world.github.serverUrl}/${name}`)).exitCode).not.toBe("0");
      expect(await askRelay(name)).toMatchObject({ exitCode: "128", body: expect.stringContaining("may not read") });
      expect(world.github.requests.filter(({ path, headers }) => path.includes(name) && headers.authorization)).toEqual(
        [],
      );
    },
  );

  test("the port is useless without its key", async () => {
    const command = `read -r port _ <"$(ls -d ~/.railway-sandbox-mcp/relays/* | tail -1)"; git ls-remote http://127.0.0.1:$port/acme/shop.git`;
    expect((await server.exec(sandbox, command)).body).toContain("403");
  });

  test("pushing outside repository_push is refused", async () => {
    const before = refs();
    const { body } = await server.exec(sandbox, "git commit -q --allow-empty -m m && git push origin HEAD");
    expect(body).toContain("Use the repository_push tool");
    expect(refs()).toBe(before);
  });

  test("during repository_push, another ref, another commit, a deletion and a second ref are all refused", async () => {
    const tries = [
      "HEAD:refs/heads/stray",
      "HEAD:refs/tags/v1",
      "HEAD~1:refs/heads/topic",
      ":victim",
      "HEAD:refs/heads/topic HEAD:refs/heads/b",
    ];
    const hook = `#!/bin/bash\n${tries.map((refspec) => `git push --no-verify origin ${refspec} 2>/dev/null; echo $? >>/tmp/tries`).join("\n")}\n`;
    await server.call("sandbox_write_file", { sandbox, path: ".git/hooks/pre-push", content: hook, executable: true });
    const before = refs().split("\n");
    const { commit } = await server.call("repository_push", { sandbox });
    expect((await server.exec(sandbox, "rm .git/hooks/pre-push; cat /tmp/tries")).body).toBe(
      "1\n".repeat(tries.length),
    );
    expect(
      refs()
        .split("\n")
        .filter((line) => !before.includes(line)),
    ).toEqual([`${commit} commit\trefs/heads/topic`]);
    expect(refs()).toContain("victim");
  });

  test("a push and a fetch far larger than the window arrive whole", async () => {
    await server.exec(sandbox, "head -c 12000000 /dev/urandom >large");
    await server.call("repository_commit", { sandbox, message: "Large" });
    const { commit } = await server.call("repository_push", { sandbox });
    expect(git(world.github.gitDir("acme/shop"), ["cat-file", "-s", `${commit}:large`])).toBe("12000000");
    world.github.commit("acme/shop", "main", { other: randomBytes(12_000_000) });
    expect((await server.exec(sandbox, "git fetch -q && git cat-file -s origin/main:other")).body).toBe("12000000\n");
  });

  test("a sandbox that rewrites its marker is not handed another repository", async () => {
    const original = await server.read(sandbox, MARKER);
    await server.write(sandbox, MARKER, original.replaceAll("acme/shop", "acme/lib-secret"));
    await server.kill();
    server = await world.start();
    expect(await server.refusal("repository_prepare", { repository: "acme/lib-secret" })).toContain("adopt");
    expect((await askRelay("acme/lib-secret")).body).toContain("may not read");
    expect(await server.read(sandbox, MARKER)).toBe(original);
  });

  // On Railway the countersignature holds, which ownership.test.ts covers.
  if (backend === "railway") return;
  test("after the token changes, prepare names adopt, which gives the sandbox back with its work", async () => {
    await server.write(sandbox, "draft", "kept");
    const changed = { MCP_AUTH_TOKEN: "another-owners-token-0123456789abcdef" };
    const after = await world.start(changed);
    const refusal = await after.refusal("repository_prepare", { repository: "acme/shop" });
    const [, id, repository] = /railway-sandbox-mcp adopt (\S+) (\S+)/.exec(refusal);
    const adopt = (name) =>
      promisify(execFile)(process.execPath, [CLI, "adopt", id, name], { env: { ...world.env, ...changed } });
    await expect(adopt("acme/lib")).rejects.toThrow("holds acme/shop");
    await adopt(repository);
    const prepared = await after.prepare("acme/shop", "topic");
    expect(prepared).toMatchObject({ sandboxId: id, sandbox });
    expect((await after.exec(sandbox, "git fetch -q && cat draft")).body).toBe("kept");
  });
});
