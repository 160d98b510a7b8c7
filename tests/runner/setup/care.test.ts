// Set-up beside the user's own work, and on worktrees that another branch had.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { useRepositories } from "../git/world.ts";
import { lockedFiles, PROJECTS } from "./projects.ts";

const OFFLINE = {
  SANDBOX_ENV_NPM_CONFIG_OFFLINE: "true",
  SANDBOX_ENV_NPM_CONFIG_UPDATE_NOTIFIER: "false",
  SANDBOX_ENV_COMPOSER_DISABLE_NETWORK: "1",
};
const newRepository = useRepositories("local", { env: OFFLINE });
const hasComposer = ["/usr/bin", "/usr/local/bin"].some((bin) => existsSync(`${bin}/composer`));

function npmApp(postinstall, more) {
  const { files } = PROJECTS.npm;
  const manifest = JSON.stringify({ ...JSON.parse(files["package.json"]), scripts: { postinstall } });
  return { ...lockedFiles(PROJECTS.npm), "package.json": manifest, ...more };
}

/** Stands in for mise. Its Node.js comes with an npm, and each only prints its version. */
async function withMise(repository) {
  const main = await repository.prepare();
  await main.write({
    "/root/.local/bin/mise": `#!/bin/bash
      mkdir -p /root/18; cd /root/18; printf '#!/bin/sh\\n[ $# = 1 ] && echo 18.0.0' | tee node >npm; chmod +x node npm; pwd`,
  });
  await main.sh("chmod +x ~/.local/bin/mise; echo 'PATH=$PATH:~/.local/bin:/host/bin' >~/.bash_profile");
  return main;
}

test("uncommitted work that set-up overwrites is not lost", async () => {
  const script = "echo theirs | tee a.txt >.env";
  const chat = await newRepository({ ".gitignore": ".env\n", "a.txt": "a\n" }).prepare();
  await chat.write({ "a.txt": "mine\n", ".env": "KEY=mine\n", ".sandbox/setup.sh": script });
  const { body, notice } = await chat.exec("cat a.txt .env");
  expect(body).toBe("mine\ntheirs\n");
  await chat.undo(/overwrote .*\.env.* step (\d+)/.exec(notice)[1], [".env"]);
  expect(await chat.read(".env")).toBe("KEY=mine\n");
});

const HOLD = "until [[ -e /tmp/go ]]; do sleep 0.05; done";

test("an edit that is made during set-up, and that set-up then overwrites, is not lost", async () => {
  const script = `${HOLD}; echo theirs | tee a.txt >.env`;
  const repository = newRepository({ ".gitignore": ".env\n", "a.txt": "a\n", ".sandbox/setup.sh": script });
  const chat = await repository.prepare();
  await chat.write({ "a.txt": "mine\n", ".env": "KEY=mine\n", "/tmp/go": "" });
  const { body, notice } = await chat.exec("cat a.txt");
  await chat.undo(/overwrote \.env\. .*? step (\d+)/.exec(notice)[1], [".env"]);
  expect([body, await chat.read(".env")]).toEqual(["mine\n", "KEY=mine\n"]);
});

test("a patch by the sandbox's id during set-up is not put back", async () => {
  const repository = newRepository({ "a.txt": "a\n", ".sandbox/setup.sh": HOLD });
  const chat = await repository.prepare();
  const patch = `*** Begin Patch\n*** Update File: ${chat.worktree}/a.txt\n@@\n-a\n+mine\n*** End Patch`;
  await repository.server.call("sandbox_apply_patch", { sandbox: chat.sandboxId, patch });
  await chat.write({ "/tmp/go": "" });
  expect(await chat.sh("cat a.txt")).toBe("mine");
});

test.skipIf(!hasComposer)("a composer.lock that the user made stays", async () => {
  const chat = await newRepository(PROJECTS.composer.files).prepare();
  expect(await chat.status()).toBe("");
  await chat.sh("composer require -q --no-audit 'acme/sum:^1.0'");
  expect(await chat.status()).toBe(" M composer.json\n?? composer.lock");
});

test("a second branch gets the ignored files that an install script generates", async () => {
  const repository = newRepository(npmApp("echo client >generated.js", { ".gitignore": "node_modules\ngenerated.js" }));
  const first = await repository.prepare("first");
  await first.sh("echo >>package-lock.json");
  await first.sh("git checkout -q .");
  await first.sh("true");
  expect(await (await repository.prepare("second")).sh("cat generated.js")).toBe("client");
});

test("an update of only the lock file is installed", async () => {
  const chat = await newRepository(npmApp("true")).prepare();
  await chat.write({ "libs/more/package.json": '{"name":"more","version":"1.0.0"}' });
  await chat.sh("npm install --package-lock-only ./libs/more");
  expect(await chat.sh("ls node_modules")).toBe("more\nsum");
});

test("a branch that skips set-up does not get the versions of the worktree's former branch", async () => {
  const repository = newRepository();
  const main = await withMise(repository);
  const old = await repository.prepare("old");
  await old.write({ ".nvmrc": "18" });
  expect(await old.sh("node -v")).toBe("18.0.0");
  await old.commit();
  await old.push();
  await old.age(48);
  const next = await repository.prepare("next", { setup: false });
  expect([next.worktree, await next.sh("node -v")]).toEqual([old.worktree, await main.sh("node -v")]);
});

test("a tool that only one branch's Node.js brings is not taken for the sandbox's own", async () => {
  const repository = newRepository();
  await withMise(repository);
  const manifest = { "package.json": '{"packageManager":"npm@18.0.0"}' };
  repository.publish("both", { ...manifest, ".nvmrc": "18" });
  repository.publish("alone", manifest);
  await (await repository.prepare("both")).sh("true");
  expect((await repository.prepare("alone")).setup).not.toBe("ready");
});

test("a .nvmrc that PowerShell wrote is read", async () => {
  const repository = newRepository();
  const main = await withMise(repository);
  await main.sh(String.raw`printf '\xff\xfev\x001\x008\x00\r\x00\n\x00' >.nvmrc`);
  expect(await main.sh("node -v")).toBe("18.0.0");
});

test("a script saved on Windows finds the worktree from its own path", async () => {
  const script = '#!/bin/bash\r\ncd "$(dirname "$0")/.."\r\npwd >/tmp/where\r\n';
  const chat = await newRepository({ ".sandbox/setup.sh": script }).prepare();
  const { body, notice } = await chat.exec("cat /tmp/where; git status --porcelain");
  expect([body, notice]).toEqual([`${chat.worktree}\n`, undefined]);
});

test("prepare follows links within the worktree, and none that lead out", async () => {
  const repository = newRepository({ "docs/guide.md": "Be brief.\n" });
  const chat = await repository.prepare();
  await chat.sh(`echo private >/tmp/outside; echo private >.git/inside; ln -s docs/guide.md CLAUDE.md
    ln -s /tmp/outside AGENTS.md; ln -s /tmp/outside .nvmrc; ln -s .git/inside pull_request_template.md`);
  const { text } = await repository.prepare(undefined, { setup: true });
  expect(text).not.toContain("private");
  expect(text).toContain("Be brief.");
});

test("dependencies that a merge stops ignoring stay out of git when they are installed again", async () => {
  const script = "mkdir -p node_modules; touch node_modules/$(cat .sandbox/version)";
  const files = { ".gitignore": "node_modules\n", ".sandbox/setup.sh": script, ".sandbox/version": "1" };
  const repository = newRepository(files);
  const chat = await repository.prepare();
  expect(await chat.sh("ls node_modules")).toBe("1");
  repository.publish("main", { ".gitignore": null, ".sandbox/version": "2" });
  await repository.prepare();
  expect(await chat.sh("ls node_modules; git status --porcelain")).toBe("1\n2");
});
