import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { shellWord } from "../../../src/shell.ts";
import { GIT_ENV } from "../../support/github/git.ts";
import { startWorld } from "../../support/world.ts";

const FILES = { "a.txt": "a\n", "b.txt": "b\n", ".gitignore": ".env\n" };

/** Everything that a user could notice of the files: each one's mode and bytes. */
export const PICTURE = "find . -name .git -prune -o ! -type d -printf '%p %m %l\\n' -type f -exec sha1sum {} + | sort";

/** The tools of one chat, on the branch that it has prepared. */
export function chatOf(server, prepared) {
  const { sandbox } = prepared;
  const call = (name, args) => server.call(name, { sandbox, ...args });
  async function sh(command) {
    const result = await server.exec(sandbox, `set -e; ${command}`);
    if (result.exitCode !== "0") throw new Error(`${command} failed: ${result.text}`);
    return result.body === "(no output)" ? "" : result.body.trimEnd();
  }
  return {
    ...prepared,
    call,
    sh,
    exec: (command, more) => server.exec(sandbox, command, more),
    read: (path) => server.read(sandbox, path),
    /** Null deletes. */
    async write(files) {
      for (const [path, content] of Object.entries(files)) {
        await (content === null ? sh(`rm -- ${shellWord(path)}`) : server.write(sandbox, path, content));
      }
    },
    status: () => sh("git status --porcelain -uall"),
    picture: () => sh(`${PICTURE} | cat -v`),
    hook: (name, body) =>
      sh(`hook=$(git rev-parse --git-path hooks)/${name}; mkdir -p "\${hook%/*}"
        printf '#!/bin/bash\\n%s\\n' ${shellWord(body)} >"$hook"; chmod +x "$hook"`),
    commit: (message = "Work", paths = undefined) => call("repository_commit", { message, paths }),
    push: (options) => call("repository_push", options),
    diff: async (options) => (await call("repository_diff", options)).body,
    undo: (step, paths) => call("repository_undo", { step: step && Number(step), paths }),
    /** Makes the branch look unused for so long. */
    age: (hours) =>
      server.exec(
        prepared.sandboxId,
        `touch -d '${hours} hours ago' $(grep -lF ${shellWord(`"branch":${JSON.stringify(prepared.branch)}`)} ~/.railway-sandbox-mcp/branches/*.json)`,
      ),
  };
}

/** Starts one server for the tests of a file, and returns what gives a test a repository with a sandbox of its own. */
export function useRepositories(backend = "local", options = {}) {
  let world;
  let server;
  let made = 0;
  beforeAll(async () => {
    world = await startWorld(backend, options);
    server = await world.start();
  });
  afterAll(() => world.close());

  /** With `files` null, the remote is empty. */
  return function newRepository(files = FILES, settings = {}) {
    const { github } = world;
    const name = `acme/r${++made}`;
    github.addRepository(name, { files: files ?? undefined, empty: files === null, private: true, ...settings });
    const shell = (cwd, command) =>
      execFileSync("bash", ["--norc", "-ec", command], {
        cwd,
        env: GIT_ENV,
        encoding: "utf8",
        stdio: "pipe",
      }).trimEnd();
    let sandboxId;
    onTestFinished(() => sandboxId && server.attempt("sandbox_destroy", { sandbox: sandboxId, discardWork: true }));
    const repository = {
      name,
      world,
      server,
      url: `${github.serverUrl}/${name}.git`,
      async prepare(branch, more, through = server) {
        const prepared = await through.prepare(name, branch, more);
        ({ sandboxId } = prepared);
        return chatOf(through, prepared);
      },
      /** A colleague commits to a branch, which starts at the default one if it is new. */
      publish: (branch, changes) => github.commit(name, branch, changes),
      remote: (command) => shell(github.gitDir(name), command),
      colleague: (command) =>
        shell(mkdtempSync(join(world.home, "clone-")), `git clone -q ${github.gitDir(name)} .; ${command}`),
      /** Commits and pushes the changes, then squashes them into main as a merged pull request would. */
      async finish(chat, changes = { [`${chat.branch}.txt`]: "done\n" }) {
        await chat.write(changes);
        await chat.commit();
        await chat.push();
        repository.publish("main", changes);
      },
      unsaved: async () => (await server.refusal("sandbox_destroy", { sandbox: sandboxId })).split("\n").slice(1, -2),
      destroy: () => server.call("sandbox_destroy", { sandbox: sandboxId }),
    };
    return repository;
  };
}
