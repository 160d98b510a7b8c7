import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** The developer's own git settings stay out of the fake. */
export const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "GitHub",
  GIT_AUTHOR_EMAIL: "github@example.com",
  GIT_COMMITTER_NAME: "GitHub",
  GIT_COMMITTER_EMAIL: "github@example.com",
};

export function git(gitDir, args, input) {
  const options = { env: GIT_ENV, input, encoding: "utf8", stdio: "pipe" };
  return execFileSync("git", ["--git-dir", gitDir, ...args], options).trim();
}

/** The output, or undefined when git exits with an error. */
export function tryGit(gitDir, args) {
  const { status, stdout } = spawnSync("git", ["--git-dir", gitDir, ...args], { env: GIT_ENV, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

export const resolve = (gitDir, ref) => tryGit(gitDir, ["rev-parse", "--verify", "--quiet", `${ref}^{commit}`]);

/** Each of `files` is its content, null to delete it, `{ content, mode }`, or `{ submodule: sha }`. */
export function writeCommit(gitDir, { branch, parent, files, message }) {
  const data = (content) => [`data ${Buffer.byteLength(content)}\n`, content, "\n"];
  const change = ([path, file]) => {
    const quoted = JSON.stringify(path);
    if (file === null) return `D ${quoted}\n`;
    if (file.submodule) return `M 160000 ${file.submodule} ${quoted}\n`;
    return [`M ${file.mode ?? "100644"} inline ${quoted}\n`, ...data(file.content ?? file)];
  };
  const stream = [
    `commit refs/heads/${branch}\nmark :1\ncommitter GitHub <github@example.com> now\n`,
    ...data(message),
    parent ? `from ${parent}\n` : "",
    ...Object.entries(files).flatMap(change),
    "\nget-mark :1\n",
  ];
  const input = Buffer.concat(stream.map((part) => (Buffer.isBuffer(part) ? part : Buffer.from(part))));
  return git(gitDir, ["fast-import", "--quiet", "--date-format=now"], input);
}

export function readFixture(name) {
  const root = join(import.meta.dirname, "../../../fixtures", name);
  const paths = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [relative(root, path), readFileSync(path)]));
}

/** Undefined when the commits conflict. */
export const mergedTree = (gitDir, base, head) => tryGit(gitDir, ["merge-tree", "--write-tree", base, head]);

/** The commit that the base branch moves to. */
export function mergeCommits(gitDir, { base, head, method, message }) {
  if (method !== "rebase") {
    const parents = method === "squash" ? ["-p", base] : ["-p", base, "-p", head];
    return git(gitDir, ["commit-tree", mergedTree(gitDir, base, head), ...parents, "-m", message]);
  }
  const worktree = join(gitDir, "rebasing");
  git(gitDir, ["worktree", "add", "--detach", worktree, head]);
  execFileSync("git", ["rebase", "--force-rebase", base], { cwd: worktree, env: GIT_ENV, stdio: "pipe" });
  const rebased = resolve(join(worktree, ".git"), "HEAD");
  git(gitDir, ["worktree", "remove", "--force", worktree]);
  return rebased;
}
