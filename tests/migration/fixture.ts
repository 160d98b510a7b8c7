import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { linesOf, PICTURE } from "../../fixtures/release-0.1.0/picture.ts";
import { listWorktrees } from "../../src/runner/git/layout.ts";
import { createGit } from "../../src/runner/git/run.ts";
import { migrate } from "../../src/runner/migrate/migrate.ts";
import { GIT_ENV } from "../support/github/git.ts";

const FIXTURE = join(import.meta.dirname, "../../fixtures/release-0.1.0");

/** What release 0.1.0 showed of each branch of each stored sandbox, and the settings that it ran with. */
export const SHOWN = JSON.parse(readFileSync(join(FIXTURE, "shown.json"), "utf8"));

/** Unpacks what is under `path` in the archive into `folder`. */
export function unpack(path, folder) {
  const strip = `--strip-components=${path.split("/").length}`;
  execFileSync("tar", ["-xpzf", join(FIXTURE, "stored.tar.gz"), "--no-same-owner", strip, "-C", folder, path]);
}

/** A worktree gets these at its first use, which is not the migration's work. */
export const withoutFirstUse = (lines) => lines.filter((line) => !/^ignored (\.env|node_modules)/.test(line));

/** A stored sandbox's home folder, on this machine. Its git can reach nothing but files. */
export function openDisk(name) {
  const home = mkdtempSync(join(tmpdir(), "migration-"));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  unpack(`data/sandboxes/${SHOWN.sandboxes[name].id}/disk/root`, home);
  const root = join(home, "workspaces/acme", name);
  const stateDir = join(home, ".railway-sandbox-mcp");
  const env = { ...GIT_ENV, HOME: home, GIT_ALLOW_PROTOCOL: "file", STATE: stateDir };
  const sh = (command, cwd = root) =>
    execFileSync("bash", ["-ec", command], { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  const isOn = (branch) => (it) => readFileSync(`${it.gitDir}/HEAD`, "utf8") === `ref: refs/heads/${branch}\n`;
  const pathOf = (branch) => listWorktrees(root).find(isOn(branch))?.path;
  return {
    home,
    root,
    stateDir,
    env,
    sh,
    pathOf,
    migrate: async (tell = () => {}) => (await migrate({ root, stateDir, tell, git: createGit(root, env) })).join("\n"),
    picture: (branch) => withoutFirstUse(linesOf(sh(`set +e\n${PICTURE}`, pathOf(branch) ?? "/no/worktree"))),
    refs: (folder) => sh(`git for-each-ref --format='%(refname) %(objectname)' ${folder}`),
    /** Changes when any file or folder does. */
    fingerprint: () => sh("find . -printf '%p %m %s %T@\\n' | sort | cksum", home),
  };
}

export const shownOn = (name, branch) => withoutFirstUse(SHOWN.sandboxes[name].branches[branch]);

/** The branches that have a worktree once each sandbox is migrated. The first is the first worktree's. */
export const OPENED = {
  shop: ["current", "bump", "data", "deleted", "moved", "odd/bytes", "odd/names", "builds", "bumped"],
  halfway: ["to", "from"],
  edited: ["to", "from"],
  unborn: ["second", "first"],
  returned: ["shelved"],
  negated: ["main", "keys"],
};

/** What 0.1.0 showed, but for the one carried file that git cannot be told to ignore, and which is set aside. */
export function expectedOn(name, branch) {
  const shown = SHOWN.sandboxes[name].branches[branch];
  const exposed = shown.find((line) => line.startsWith("file private.key"));
  if (!exposed) return shown;
  const setAside = [
    "ignored .carried/.gitignore 644 3936793626 2",
    exposed.replace("file ", "ignored .carried/files/"),
  ];
  return [...shown.filter((line) => !line.includes("private.key")), ...setAside];
}
