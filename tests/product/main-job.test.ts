import { spawnSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { git } from "../support/github/git.ts";
import { BACKENDS, startWorld, TOKEN } from "../support/world.ts";

const FIX = { path: "src/cart.js", edits: [{ oldText: "item.price", newText: "item.price * item.quantity" }] };
const hasPhp = spawnSync("/usr/bin/php", ["--version"]).status === 0;

describe.each(BACKENDS)("on the %s backend", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld(backend, { railway: { record: true }, env: { DEPENDENCY_REPOSITORIES: "acme/prices" } });
  });
  afterAll(() => world.close());

  test("a client fixes a failing test, and after a crash takes the next issue in the same sandbox", async () => {
    world.github.addRepository("acme/first", { fixture: "node-shop", private: true });
    const before = await world.start();
    const first = await before.prepare("acme/first", "issue-1");
    const { sandbox } = first;
    expect(first).toMatchObject({
      status: "ready",
      sandbox: "acme/first#issue-1",
      worktree: "/root/workspaces/acme/first",
      branch: "issue-1",
      reused: "false",
    });
    expect(first.body).toMatch(/package\.json[\s\S]*AGENTS\.md/);
    expect(await before.exec(sandbox, "npm test")).toMatchObject({ status: "exited", exitCode: "1" });
    await before.call("sandbox_edit_file", { sandbox, ...FIX });
    expect((await before.exec(sandbox, "npm test")).exitCode).toBe("0");

    await before.kill();
    const after = await world.start();
    const second = await after.prepare(`${world.github.serverUrl}/Acme/First/issues/2`, "issue-2");
    expect(second).toMatchObject({ sandbox: "acme/first#issue-2", sandboxId: first.sandboxId, reused: "true" });
    expect((await after.exec(second.sandbox, "git status --short")).body).toBe("(no output)");
    await after.prepare("acme/first", "issue-1");
    expect((await after.exec(sandbox, "npm test")).exitCode).toBe("0");
  });

  test.skipIf(!hasPhp)("a PHP repository's test fails, then passes", async () => {
    world.github.addRepository("acme/php", { fixture: "php-shop" });
    const server = await world.start();
    const { sandbox, body } = await server.prepare("acme/php", "fix");
    expect(body).toContain("composer.json");
    expect((await server.exec(sandbox, "php tests/run.php")).exitCode).toBe("1");
    const edits = [{ oldText: "$item['price']", newText: "$item['price'] * $item['quantity']" }];
    await server.call("sandbox_edit_file", { sandbox, path: "src/Cart.php", edits });
    expect((await server.exec(sandbox, "php tests/run.php")).exitCode).toBe("0");
  });

  test("an issue in a private repository with a private submodule goes through red CI to a merge", async () => {
    const { github } = world;
    const repository = "acme/shop";
    const prices = github.addRepository("acme/prices", { private: true, files: { "vat.txt": "20\n" } });
    const modules = '[submodule "prices"]\n\tpath = prices\n\turl = git@127.0.0.1:Acme/prices.git\n';
    const files = { ".gitmodules": modules, prices: { submodule: prices } };
    github.addRepository(repository, { fixture: "node-shop", private: true, files, ci: "npm test && test -f NEWS.md" });
    const issue = github.addIssue(repository, { title: "Totals ignore quantities", body: "Two apples cost as one." });
    const server = await world.start();
    const results = [];
    const call = async (name, args) => results[results.push(await server.call(name, args)) - 1];

    expect((await call("github_issue", { repository, number: issue.number })).body).toContain("Two apples");
    const { sandbox, sandboxId } = await call("repository_prepare", { repository, branch: "fix/totals" });
    expect(await server.read(sandbox, "prices/vat.txt")).toBe("20\n");
    await call("sandbox_edit_file", { sandbox, ...FIX });
    expect((await call("sandbox_exec", { sandbox, command: "npm test" })).exitCode).toBe("0");
    expect((await call("repository_diff", { sandbox })).body).toMatch(/^\+.*item\.quantity/m);
    const first = await call("repository_commit", { sandbox, message: "Count quantities" });
    expect(await call("repository_push", { sandbox })).toMatchObject({ status: "pushed", commit: first.commit });
    const pull = await call("github_pull_request", { repository, branch: "fix/totals", title: "Count quantities" });
    const number = Number(pull.number);

    const red = await call("github_checks", { repository, ref: "fix/totals" });
    expect(red).toMatchObject({ status: "failed", commit: first.commit });
    expect(red.body).toContain("exit code 1");
    expect(await server.refusal("github_merge", { repository, number, commit: first.commit })).toMatch(/fail/i);

    await call("sandbox_write_file", { sandbox, path: "NEWS.md", content: "Totals count quantities.\n" });
    const { commit } = await call("repository_commit", { sandbox, message: "Add the news" });
    await call("repository_push", { sandbox });
    expect(await call("github_checks", { repository, ref: "fix/totals" })).toMatchObject({ status: "passed", commit });
    expect((await call("github_merge", { repository, number, commit })).status).toBe("merged");
    expect(git(github.gitDir(repository), ["show", "main:src/cart.js"])).toContain("item.quantity");

    const next = await call("repository_prepare", { repository, branch: "next-issue" });
    expect(next.sandboxId).toBe(sandboxId);
    expect(await server.read(next.sandbox, "NEWS.md")).toBe("Totals count quantities.\n");
    expect((await call("sandbox_exec", { sandbox: next.sandbox, command: "git remote -v" })).body).toContain(
      `origin\t${github.serverUrl}/acme/shop.git (fetch)`,
    );

    const everything = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /root /tmp -type f -exec cat {} +";
    await server.exec(next.sandbox, `(${everything}) >/dev/shm/all 2>&1`);
    const basic = Buffer.from(`x-access-token:${github.token}`).toString("base64");
    const secrets = [github.token, basic, TOKEN, ...Object.values(world.railway?.tokens ?? {})];
    const sent = world.railway?.received().toString("latin1") ?? "";
    const decoded = [...sent.matchAll(/data \d+ (\S+)/g)].map(([, data]) => Buffer.from(data, "base64")).join("");
    const disk = await server.exec(next.sandbox, "tr -cd '[:print:]' </dev/shm/all | grep -cFf <(rev /dev/stdin)", {
      stdin: `${secrets.map((secret) => [...secret].reverse().join("")).join("\n")}\n`,
    });
    expect(disk.body).toBe("0\n");
    for (const secret of secrets) {
      for (const text of [sent, decoded, server.output(), JSON.stringify(results)]) expect(text).not.toContain(secret);
    }
  });
});
