import { expect, test } from "vitest";
import { KILL_RUNNERS, until } from "../../support/world.ts";
import { useRepositories } from "../git/world.ts";

const newRepository = useRepositories();
const RULES = "node_modules/\n.env\n*.db\n";
const COUNT = "echo run >>/tmp/runs";
const HOLD = "echo waiting for the mirror; until [[ -e /tmp/go ]]; do sleep 0.05; done";

const withScript = (script, more) =>
  newRepository({ ".gitignore": RULES, "a.txt": "a\n", ".sandbox/setup.sh": script, ...more });
const runs = async (chat) => Number(await chat.sh("cat /tmp/runs | wc -l"));
const jobOf = (result) => /as job (\w+)/.exec(result.body)[1];
/** By its id, the sandbox runs a command without waiting. */
const aside = (repository, chat, command) => repository.server.exec(chat.sandboxId, command);
const release = (repository, chat) => repository.server.write(chat.sandboxId, "/tmp/go", "");
const untilHeld = (chat, jobId = jobOf(chat)) =>
  until(async () => (await chat.call("sandbox_job_output", { jobId, waitSeconds: 0 })).body.includes("waiting for"));

test("with nothing to set up there is no job", async () => {
  const chat = await newRepository().prepare();
  expect([chat.setup, (await chat.call("sandbox_job_output")).jobs]).toEqual(["none", "0"]);
});

test("file tools work during set-up, and a command waits, shows its progress and runs once", async () => {
  const repository = withScript(`${COUNT}; ${HOLD}; mkdir node_modules; echo dep >node_modules/dep`);
  const chat = await repository.prepare("fix");
  expect(chat.setup).toBe("running");
  await chat.write({ "a.txt": "edited\n", "mine.db": "work" });
  await untilHeld(chat);
  const command = "echo once >>/tmp/ran; cat node_modules/dep /tmp/ran a.txt";
  const early = await repository.server.attempt("sandbox_exec", { sandbox: chat.sandbox, command, waitSeconds: 1 });
  expect(early).toMatchObject({ status: "pending", body: expect.stringContaining("waiting for the mirror") });
  await release(repository, chat);
  expect((await chat.exec(command)).body).toBe("dep\nonce\nedited\n");
  expect([(await repository.prepare("fix")).setup, await runs(chat)]).toEqual(["ready", 1]);
  expect((await repository.unsaved()).join()).toContain("ignored files: mine.db");
});

test("a commit waits for the hooks that set-up installs", async () => {
  const hook = "mkdir -p .git/hooks; printf '#!/bin/sh\\necho linted; exit 1' >.git/hooks/pre-commit";
  const chat = await withScript(`sleep 1; ${hook}; chmod +x .git/hooks/pre-commit`).prepare("fix");
  await chat.write({ "a.txt": "edited\n" });
  await expect(chat.commit()).rejects.toThrow("linted");
});

test("a failure is told once, blocks nothing, and is tried again only when asked", async () => {
  const repository = withScript(`${COUNT}\ntest -e /tmp/go || cat no-such-file\necho finished`);
  const chat = await repository.prepare();
  const first = await chat.exec("echo hello");
  expect(first.body).toBe("hello\n");
  expect(first.notice).toMatch(/Set-up failed.*\.sandbox\/setup\.sh.*no-such-file: No such file or directory$/);
  expect((await chat.exec("true")).notice).toBeUndefined();
  expect([(await repository.prepare()).setup, await runs(chat)]).toEqual(["failed", 1]);
  await release(repository, chat);
  await repository.prepare(undefined, { setup: true });
  expect([await runs(chat), (await repository.prepare(undefined, { setup: true })).setup]).toEqual([2, "ready"]);
});

test("a set-up that hangs holds up no other branch, and can be stopped or skipped", async () => {
  const repository = withScript(`${COUNT}; ${HOLD}`);
  repository.publish("plain", { ".sandbox/setup.sh": "true" });
  const chat = await repository.prepare();
  await untilHeld(chat);
  expect(await (await repository.prepare("plain")).sh("echo free")).toBe("free");
  await chat.call("sandbox_job_control", { jobId: jobOf(chat), stop: true });
  expect((await chat.exec("true")).notice).toMatch(/Set-up was stopped.*waiting for the mirror/);
  await untilHeld(await repository.prepare(undefined, { setup: true }));
  expect((await repository.prepare(undefined, { setup: false })).setup).toBe("skipped");
  expect([await runs(chat), (await chat.call("sandbox_job_output")).body.includes("[running")]).toEqual([2, false]);
});

test("a chatty set-up gives a short result", async () => {
  const chat = await withScript("seq 3000000; echo the cause; exit 3").prepare();
  const result = await chat.exec("echo hello");
  expect(result).toMatchObject({ body: "hello\n", notice: expect.stringMatching(/3000000 \| the cause$/) });
  expect(result.text.length).toBeLessThan(3000);
});

test("what set-up does to tracked files is put back, and what it leaves is not work", async () => {
  const repository = withScript(
    "echo x >>a.txt; echo x >dev.db; mkdir -p web/node_modules; echo x >web/node_modules/x",
    {
      ".gitignore": "*.db\n",
    },
  );
  const chat = await repository.prepare();
  const { body, notice } = await chat.exec("git status --porcelain; cat a.txt");
  expect([body, notice]).toEqual(["a\n", expect.stringContaining("tracked files: a.txt. They were put back")]);
  await chat.undo(/step (\d+)/.exec(notice)[1]);
  expect(await chat.sh("cat a.txt; git restore a.txt")).toBe("a\nx");
  await repository.destroy();
});

test("while another process may be writing, changed files are named and left as they are", async () => {
  const chat = await withScript("true").prepare();
  await chat.sh("(until [[ -e /tmp/go ]]; do sleep 0.05; done; echo mine >a.txt; touch /tmp/done) &");
  await chat.write({ ".sandbox/setup.sh": "touch /tmp/go; until [[ -e /tmp/done ]]; do sleep 0.05; done" });
  const result = await chat.exec("cat a.txt");
  expect(result).toMatchObject({ body: "mine\n", notice: expect.stringContaining("another job changed a.txt") });
});

test("undoing the first command keeps what set-up made", async () => {
  const chat = await withScript("sleep 1; echo KEY=1 >.env").prepare();
  await chat.undo((await chat.exec("rm .env")).step);
  expect(await chat.read(".env")).toBe("KEY=1\n");
});

test("it runs again when a merge or a pull by hand moves its inputs, and not for other files", async () => {
  const repository = withScript(`${COUNT}; cp .sandbox/wanted got.db`, { ".sandbox/wanted": "1" });
  const chat = await repository.prepare("fix");
  await chat.sh("echo b >b.txt; git add .; git commit -qm b");
  repository.publish("main", { ".sandbox/wanted": "2" });
  expect((await repository.prepare("fix", { mergeBase: true })).setup).toBe("running");
  expect(await chat.sh("cat got.db")).toBe("2");
  repository.publish("main", { ".sandbox/wanted": "3" });
  const pulled = await chat.exec("git pull -q --no-rebase origin main; cat got.db");
  expect(pulled).toMatchObject({ body: "2", notice: expect.stringContaining("may have met stale dependencies") });
  expect(await chat.exec("cat got.db")).toMatchObject({ body: "3", notice: expect.stringContaining("Set-up was due") });
  expect(await runs(chat)).toBe(3);
});

test("it does not start under a running job, and says that dependencies may be stale", async () => {
  const chat = await withScript(COUNT).prepare();
  await chat.sh("true");
  const { jobId } = await chat.exec("sleep 600", { waitSeconds: 0 });
  await chat.write({ ".sandbox/setup.sh": `${COUNT} # changed` });
  expect((await chat.exec("true")).notice).toMatch(new RegExp(`may be stale.*${jobId}`));
  await chat.call("sandbox_job_control", { jobId, stop: true });
  expect(await runs(chat)).toBe(2);
});

test.each([{ discardChanges: true }, { mergeBase: true }, {}])("prepare with %j works during set-up", async (more) => {
  const repository = withScript(`${HOLD}; cp a.txt got.db`);
  await untilHeld(await repository.prepare("main"));
  repository.publish("main", { "a.txt": "new\n" });
  const chat = await repository.prepare("main", more);
  expect([chat.setup, await chat.read("a.txt")]).toEqual(["running", "new\n"]);
  await release(repository, chat);
  const { body, notice } = await chat.exec("cat got.db");
  expect([body, notice]).toEqual(["new\n", undefined]);
});

test("a set-up that a kill cut off runs again, and one that outlives the runner does not", async () => {
  const repository = withScript(`${COUNT}; echo $PPID $$ >/tmp/pids; ${HOLD}; echo whole >got.db`);
  const chat = await repository.prepare();
  await untilHeld(chat);
  await aside(repository, chat, `kill -9 $(cat ~/.railway-sandbox-mcp/jobs/${jobOf(chat)}/state /tmp/pids)`);
  await untilHeld(await repository.prepare());
  await aside(repository, chat, KILL_RUNNERS);
  await release(repository, chat);
  expect([await chat.sh("cat got.db"), await runs(chat)]).toEqual(["whole", 2]);
});

test("a set-up that keeps being killed is given up", async () => {
  const chat = await withScript(`${COUNT}; kill -9 0`).prepare();
  const results = [await chat.exec("true"), await chat.exec("true"), await chat.exec("true")];
  expect([results.filter(({ notice }) => notice?.includes("Set-up failed")).length, await runs(chat)]).toEqual([1, 3]);
});

test("a second branch inherits what was copied whole, and a worktree that is taken over keeps it", async () => {
  const repository = withScript(`${COUNT}; mkdir -p node_modules; echo dep >node_modules/dep`);
  const first = await repository.prepare("first");
  await first.sh("true");
  expect((await repository.prepare("second")).setup).toBe("ready");
  await repository.finish(first);
  const third = await repository.prepare("third");
  expect([third.worktree, third.setup, await runs(third)]).toEqual([first.worktree, "ready", 1]);
  await third.sh("git clean -fdxq");
  await repository.prepare("third");
  expect(await third.sh("cat node_modules/dep")).toBe("dep");
});

test("a script saved on Windows, or for another program, runs", async () => {
  const windows = await withScript("\ufeff#!/bin/sh\r\necho one >got.db\r\n").prepare();
  const node = await withScript("#!/usr/bin/env node\nrequire('fs').writeFileSync('got.db', 'two')").prepare();
  expect([await windows.sh("cat -v got.db"), await node.sh("cat got.db")]).toEqual(["one", "two"]);
});

test("each branch's commands and hooks get the version that it asks for, and one that cannot be had is named", async () => {
  const repository = newRepository();
  const main = await repository.prepare();
  // Stands in for mise, which downloads from nodejs.org.
  await main.write({
    "/root/.local/bin/mise": `#!/bin/bash
      tool=\${!#}; [[ $tool == node@18 ]] || { echo "no such version: $tool"; exit 1; }
      mkdir -p /root/18; printf '#!/bin/sh\\necho v18.0.0' >/root/18/node; chmod +x /root/18/node; echo /root/18`,
  });
  await main.sh("chmod +x ~/.local/bin/mise; echo 'PATH=/host/bin:$PATH' >~/.bash_profile");
  repository.publish("old", { ".nvmrc": "v18\r\n", "src/x": "" });
  repository.publish("odd", { ".tool-versions": "nodejs 7.7.7\n" });
  const [old, odd] = [await repository.prepare("old"), await repository.prepare("odd")];
  expect([(await old.exec("node -v", { cwd: "src" })).body, await main.sh("node -v")]).toEqual([
    "v18.0.0\n",
    process.version,
  ]);
  expect((await odd.exec("node -v")).notice).toMatch(/get node 7\.7\.7 \(\.tool-versions\).*no such version/);
  await old.hook("pre-commit", "node -v; exit 1");
  await old.write({ file: "x" });
  await expect(old.commit()).rejects.toThrow("v18.0.0");
  expect((await repository.prepare("older", { base: "old" })).setup).toBe("ready");
});
