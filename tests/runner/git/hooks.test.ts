import { afterEach, beforeEach, expect, test } from "vitest";
import { embedWorld } from "../../support/embedded.ts";
import { until } from "../../support/world.ts";
import { chatOf } from "./world.ts";

const IMPATIENT = { answerMs: 43_000, pendingMs: 200 };
const NEVER_ENDS = "echo linting all files; sleep 900";
let world;
let server;
let chat;

beforeEach(async () => {
  world = await embedWorld();
  server = await world.start({}, IMPATIENT);
  chat = chatOf(server, await server.prepare("acme/shop", "work"));
  await chat.write({ draft: "x" });
});
afterEach(() => world.close());

/** Repeats a pending call until it shows the hook's output, and resolves to the job that it names. */
async function awaitHook(through, name, args) {
  let result;
  await until(async () => {
    result = await through.attempt(name, { sandbox: chat.sandbox, ...args });
    expect(result.status).toBe("pending");
    return result.body.includes("linting all files");
  });
  expect(result.body).toContain("sandbox_job_control");
  return /as job (\w+)/.exec(result.body)[1];
}

test("a hook runs with the environment that commands get, and its failure is shown", async () => {
  await chat.sh(`mkdir /tmp/bin; printf '#!/bin/sh\\necho missing semicolon; exit 1' >/tmp/bin/lint; chmod +x /tmp/bin/lint
    echo 'PATH=/tmp/bin:$PATH' >>~/.profile`);
  await chat.hook("pre-commit", "lint");
  await expect(chat.commit()).rejects.toThrow(/Nothing was committed.*missing semicolon/s);
  expect(await chat.read("draft")).toBe("x");
});

test("a hook that never ends is named with its output, across a restart, holds up no other branch, and can be stopped", async () => {
  await chat.hook("pre-commit", `[ $(git branch --show-current) != work ] || { ${NEVER_ENDS}; }`);
  const jobId = await awaitHook(server, "repository_commit", { message: "Work" });
  server.crash();
  server = await world.start({}, IMPATIENT);
  chat = chatOf(server, chat);
  expect(await awaitHook(server, "repository_push")).toBe(jobId);

  const other = chatOf(server, await server.prepare("acme/shop", "other"));
  expect(other.body).toContain(`running job ${jobId}: git commit, with its hooks`);
  await other.write({ file: "x" });
  await other.commit();
  await other.push();
  expect([(await server.prepare("acme/shop", "work")).body, await chat.diff()]).toEqual([
    expect.stringContaining(jobId),
    expect.stringContaining("+x"),
  ]);

  await chat.call("sandbox_job_control", { jobId, stop: true });
  await chat.hook("pre-commit", "true");
  expect((await chat.commit()).body).toContain("1 file changed");
});

test("stopping a hook fails the call that waits for it, unless the commit was already made", async () => {
  for (const name of ["pre-commit", "post-commit"]) {
    await chat.sh("rm -f .git/hooks/pre-commit");
    await chat.hook(name, NEVER_ENDS);
    const jobId = await awaitHook(server, "repository_commit", { message: name });
    const waiting = chat.commit(name).then(({ body }) => body, String);
    await world.railway.run(chat.sandboxId, `kill -USR1 $(cat /root/.railway-sandbox-mcp/jobs/${jobId}/state)`);
    expect(await waiting).toMatch(
      name === "pre-commit" ? /Nothing was committed.*ended as stopped/s : /1 file changed/,
    );
  }
});

test("what a hook does to the files can be undone", async () => {
  await chat.hook("pre-commit", "echo mangled >draft; exit 1");
  await expect(chat.commit("Formatted")).rejects.toThrow("Nothing was committed");
  await chat.undo(/^(\d+)\. commit: Formatted.*changed draft/m.exec((await chat.undo()).body)[1]);
  expect(await chat.read("draft")).toBe("x");
});

test("a discard is refused behind a slow hook, so a later write survives", async () => {
  await chat.hook("pre-commit", NEVER_ENDS);
  const jobId = await awaitHook(server, "repository_commit", { message: "Work" });
  await expect(server.prepare("acme/shop", "work", { discardChanges: true })).rejects.toThrow(jobId);
  await chat.write({ later: "acknowledged" });
  await chat.call("sandbox_job_control", { jobId, stop: true });
  await server.prepare("acme/shop", "work");
  expect(await chat.read("later")).toBe("acknowledged");
});

test("a discard that is pending behind a slow fetch does not remove a later write, nor does its repeat", async () => {
  const slow = `!touch /tmp/fetching; until [ -e /tmp/go ]; do sleep 0.05; done; bash ~/.railway-sandbox-mcp/git-remote-relay`;
  await chat.sh(`git config alias.remote-relay '${slow}'`);
  const discard = { repository: "acme/shop", branch: "work", discardChanges: true };
  expect((await server.attempt("repository_prepare", discard)).status).toBe("pending");
  await until(() =>
    chat.read("/tmp/fetching").then(
      () => true,
      () => false,
    ),
  );
  await chat.write({ later: "acknowledged", "/tmp/go": "" });
  await server.prepare("acme/shop", "other");
  await expect(server.call("repository_prepare", discard)).rejects.toThrow("were changed (step");
  expect(await chat.read("later")).toBe("acknowledged");
});

test("another chat's calls do not make a pending commit run its hook again", async () => {
  const other = chatOf(server, await server.prepare("acme/shop", "other"));
  await chat.hook("pre-commit", "echo ran >>/tmp/runs; until [ -e /tmp/go ]; do sleep 0.05; done; exit 1");
  expect((await server.attempt("repository_commit", { sandbox: chat.sandbox, message: "Work" })).status).toBe(
    "pending",
  );
  await other.sh("until [ -e /tmp/runs ]; do sleep 0.05; done; touch /tmp/go; sleep 1");
  await expect(chat.commit()).rejects.toThrow("Nothing was committed");
  expect(await chat.read("/tmp/runs")).toBe("ran\n");
});
