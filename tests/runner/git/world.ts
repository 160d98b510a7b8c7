import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { commitChanges } from "../../../src/workspace/git/commit.ts";
import { prepareWorktree } from "../../../src/workspace/git/prepare.ts";
import { headCommit, pushCommit } from "../../../src/workspace/git/push.ts";

const CONFIG = `[user]\nname = Test\nemail = test@example.com\n[protocol "file"]\nallow = always\n`;

function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (content === null) fs.rmSync(join(folder, path));
    else fs.writeFileSync(join(folder, path), content);
  }
}

/** A remote, a colleague's clone of it, and a stand-in for the runner over an empty worktree. */
export function makeWorld(files = { "a.txt": "a\n", "b.txt": "b\n", ".gitignore": ".env\n" }, trunk = "main") {
  const root = fs.mkdtempSync(join(tmpdir(), "git-test-"));
  onTestFinished(() => fs.rmSync(root, { recursive: true, force: true }));
  const [worktree, state, url, other] = ["work tree", "state", "remote.git", "other"].map((name) => join(root, name));
  for (const folder of [worktree, state]) fs.mkdirSync(folder);
  fs.writeFileSync(join(root, ".gitconfig"), CONFIG);
  const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1", GIT_EDITOR: "true" };
  const shell = (cwd) => (command) =>
    execFileSync("bash", ["-ec", command], { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  const journal = join(state, "journal");

  async function runStep({ script, exclusive }, variables) {
    if (exclusive) fs.appendFileSync(journal, "");
    const child = spawn("bash", ["-c", script], {
      cwd: worktree,
      env: { ...env, ...variables, ...world.env, STATE_DIR: state, WORKTREE: worktree },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    if (exclusive) world.onSwitch?.(child);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    if (exclusive && fs.existsSync(journal) && fs.statSync(journal).size === 0) fs.rmSync(journal);
    return { exitCode: code ?? 137, stdout, stderr };
  }

  async function run(request) {
    world.requests.push(request);
    const reply = { exitCode: 0, stdout: "", stderr: "" };
    for (const step of request.steps) {
      const { exitCode, stdout, stderr } = await runStep(step, request.variables);
      Object.assign(reply, { exitCode, stdout: reply.stdout + stdout, stderr: reply.stderr + stderr });
      if (exitCode !== 0) break;
    }
    return reply;
  }

  const branch = () => fs.readFileSync(join(state, "branch"), "utf8").slice(0, -1);
  const world = {
    root,
    worktree,
    state,
    url,
    run,
    branch,
    env: { RUNNING_JOBS: "" },
    requests: [],
    sh: shell(worktree),
    remote: shell(url),
    colleague: shell(other),
    write: (changes) => writeFiles(worktree, changes),
    read: (path) => fs.readFileSync(join(worktree, path), "utf8"),
    has: (path) => fs.existsSync(join(worktree, path)),
    status: () => world.sh("git status --porcelain -uall"),
    hook: (name, body) => fs.writeFileSync(join(worktree, ".git/hooks", name), `#!/bin/sh\n${body}\n`, { mode: 0o755 }),
    prepare: async (name, options) =>
      (await prepareWorktree(run, { url, canRelay: false, branch: name, ...options })).report.body,
    commit: (message, paths) => commitChanges(run, { branch: branch(), message, paths }),
    push: async (options) =>
      pushCommit(run, { branch: branch(), commit: await headCommit(run, branch()), canRelay: false, ...options }),
    /** The colleague commits to a branch, which starts at the trunk if it is new. */
    publish(name, changes) {
      world.colleague(`git fetch -qp; git checkout -qB ${name} origin/${name} ||
        git checkout -qB ${name} origin/${trunk} || git checkout -qB ${name}`);
      writeFiles(other, changes);
      return world.colleague(`git add -Af; git commit -qm theirs; git push -q origin ${name}; git rev-parse HEAD`);
    },
    /** Everything that a user could notice: HEAD, the index, and each file's mode and bytes. */
    picture: () =>
      world.sh(`git symbolic-ref HEAD; git rev-parse -q --verify HEAD || true; git ls-files --stage
        find . -name .git -prune -o ! -type d -printf '%p %m %l\\n' -type f -exec sha1sum {} + | sort`),
  };
  shell(root)(`git init -q --bare -b ${trunk} remote.git; git clone -q remote.git other`);
  if (files) world.publish(trunk, files);
  return world;
}
