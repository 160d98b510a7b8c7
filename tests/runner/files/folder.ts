import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { onTestFinished } from "vitest";

export function put(cwd, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  }
}

/** A folder with these files, removed when the test ends. */
export function folderWith(files = {}) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "files-")));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  put(cwd, files);
  return cwd;
}

/** Everything in the folder: a file's text, or null for anything else. */
export function contents(cwd) {
  return Object.fromEntries(
    readdirSync(cwd, { recursive: true, withFileTypes: true }).map((entry) => {
      const path = join(entry.parentPath, entry.name);
      return [relative(cwd, path), entry.isFile() ? readFileSync(path, "utf8") : null];
    }),
  );
}

export function git(cwd, ...args) {
  const settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"];
  execFileSync("git", [...settings.flatMap((setting) => ["-c", setting]), ...args], { cwd, stdio: "pipe" });
}

export function repositoryWith(files) {
  const cwd = folderWith(files);
  git(cwd, "init");
  git(cwd, "add", ".");
  git(cwd, "commit", "-m", "Start");
  return cwd;
}

/** One file of each kind that git tells apart. Each holds "hit". */
export function mixedRepository() {
  const hits = (...paths) => Object.fromEntries(paths.map((path) => [path, "hit\n"]));
  const cwd = repositoryWith({
    ".gitignore": "*.log\nbuild/\n",
    ...hits("a.ts", "gone.ts", "src/b.ts", "src/c.tsx", "src/[id]/d.ts", "kept.log", "out.log", "build/deep/e.ts"),
  });
  git(cwd, "add", "--force", "kept.log");
  git(cwd, "submodule", "add", repositoryWith(hits("src/s.ts")), "lib/sub");
  git(cwd, "init", "clone");
  put(cwd, hits("new.js", "clone/n.ts"));
  rmSync(join(cwd, "gone.ts"));
  return cwd;
}

const TYPESCRIPT = ["a.ts", "clone/n.ts", "lib/sub/src/s.ts", "src/[id]/d.ts", "src/b.ts"];
const SOURCES = ["src/[id]/d.ts", "src/b.ts", "src/c.tsx"];

/** Requests against `mixedRepository`, and the files that each covers. */
export const SELECTIONS = [
  [{ glob: "!.git*" }, [...TYPESCRIPT, "kept.log", "new.js", "src/c.tsx"].sort()],
  [{ glob: "*.ts" }, TYPESCRIPT],
  [{ glob: "**/*.ts" }, TYPESCRIPT],
  [{ glob: "*.{ts, tsx}" }, [...TYPESCRIPT, "src/c.tsx"]],
  [{ glob: "*.js, *.tsx" }, ["new.js", "src/c.tsx"]],
  [{ glob: "src/**/*.ts" }, ["src/[id]/d.ts", "src/b.ts"]],
  [{ glob: "./src/*.ts" }, ["src/b.ts"]],
  [{ glob: "./*.ts" }, ["a.ts"]],
  [{ glob: "src/[id]/*.ts" }, ["src/[id]/d.ts"]],
  [{ glob: "[ab].ts" }, ["a.ts", "src/b.ts"]],
  [{ glob: "*/sub/src/*" }, ["lib/sub/src/s.ts"]],
  [{ glob: "clone/*.ts" }, ["clone/n.ts"]],
  [{ glob: "src/*,!*.ts" }, ["src/c.tsx"]],
  [{ glob: "src" }, ["lib/sub/src/s.ts", ...SOURCES]],
  [{ glob: "*.ts,!lib,!src/" }, ["a.ts", "clone/n.ts"]],
  [{ path: "src/" }, SOURCES],
  [{ path: "src", glob: "src/*.ts" }, ["src/b.ts"]],
  [{ path: "src/[id]" }, ["src/[id]/d.ts"]],
  [{ path: "lib" }, ["lib/sub/src/s.ts"]],
  [{ path: "lib/sub" }, ["lib/sub/src/s.ts"]],
  [{ path: "src/[id]/d.ts" }, ["src/[id]/d.ts"]],
  [{ path: "out.log" }, ["out.log"]],
  [{ path: "build" }, ["build/deep/e.ts"]],
  [{ path: "build/deep", glob: "*.ts" }, ["build/deep/e.ts"]],
];
