import { existsSync } from "node:fs";
import { shellWord } from "../../shell.ts";
import { namesIn } from "../state.ts";
import { gitDirOf } from "./layout.ts";
import { fromRaw, type RawPath } from "./paths.ts";
import { rescueDetached } from "./refs.ts";
import type { Remote } from "./remote.ts";
import { commitOf, type Git } from "./run.ts";
import { literal, readIndex, SUBMODULE } from "./status.ts";

/** A sandbox has no ssh key, so an ssh address is read over https, or as the repository's own server is. */
export function withoutSsh(url: string, originUrl: string): string {
  const [, host, path] =
    /^[\w.-]+@([\w.-]+):\/?(.+)$/.exec(url) ?? /^ssh:\/\/(?:[^@/]+@)?([\w.-]+)(?::\d+)?\/(.+)$/.exec(url) ?? [];
  if (!host) return url;
  const origin = new URL(originUrl);
  return `${host.toLowerCase() === origin.hostname ? origin.origin : `https://${host}`}/${path}`;
}

async function register(git: Git, remote: Remote): Promise<void> {
  await remote.withConfig(async () => {
    await git.attempt(["submodule", "--quiet", "init"]);
    const urls = await git.maybe(["config", "-z", "--get-regexp", "^submodule\\..*\\.url$"]);
    for (const [, key = "", url = ""] of (urls ?? "").matchAll(/([^\n\0]*)\n([^\0]*)\0/g)) {
      const plain = withoutSsh(url, remote.url);
      if (plain !== url) await git.text(["config", "--replace-all", key, plain]);
    }
  });
}

/** Resolves to git's complaint or ours, if the submodule was left as it is. */
async function update(git: Git, path: string, wanted: string, notes: string[]): Promise<string | undefined> {
  const inner = git.at(`${git.cwd}/${path}`);
  const head = gitDirOf(inner.cwd) && (await commitOf(inner, "HEAD"));
  // A clone that was cut short before its first checkout has nothing but .git.
  if (!head || namesIn(inner.cwd).length === 1) {
    const clone = await git.attempt(["submodule", "--quiet", "update", "--checkout", "--force", "--", literal(path)]);
    return clone.ok
      ? undefined
      : `A private one must be in the server's DEPENDENCY_REPOSITORIES. Git said: ${clone.stderr}`;
  }
  if (head === wanted) return undefined;
  if (await inner.text(["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"])) {
    return "It has uncommitted changes. Commit or stash them there.";
  }
  const kept = await rescueDetached(inner, head);
  if (kept) notes.push(`Commits made in the submodule ${path} are kept there at ${kept}.`);
  for (const what of [[], [wanted]]) {
    if (!(await commitOf(inner, wanted))) await inner.attempt(["fetch", "--quiet", "origin", ...what]);
  }
  // Unlike `git submodule update`, this refuses to overwrite ignored files.
  const checkout = await inner.attempt(["checkout", "--quiet", "--no-overwrite-ignore", "--detach", wanted]);
  return checkout.ok ? undefined : `Git said: ${checkout.stderr}`;
}

/** Brings submodules to the commits that the index has, and resolves to notes on those that it could not. */
export async function updateSubmodules(git: Git, remote: Remote, { onlyEmpty = false } = {}): Promise<string[]> {
  if (!existsSync(`${git.cwd}/.gitmodules`)) return [];
  const notes: string[] = [];
  await register(git, remote);
  const entries = (await readIndex(git)).filter(({ mode }) => mode === SUBMODULE);
  for (const { path: raw, id } of entries) {
    const path = fromRaw(raw);
    const isConflict = entries.filter((entry) => entry.path === raw).length > 1;
    if (isConflict || (onlyEmpty && gitDirOf(`${git.cwd}/${path}`))) continue;
    const failure = await update(git, path, id, notes);
    const retry = `git submodule update --init --recursive -- ${shellWord(path)}`;
    if (failure)
      notes.push(
        `The submodule ${path} was not updated. ${failure.slice(0, 700).replaceAll("\n", " ")} Then run \`${retry}\`.`,
      );
    else notes.push(...(await updateSubmodules(git.at(`${git.cwd}/${path}`), remote)));
  }
  return notes;
}

/**
 * Those of the submodules that are checked out at a commit which the branch recorded earlier. A merge or a pull leaves
 * them so, and to commit that would take the update back.
 */
export async function findLeftBehind(git: Git, moved: RawPath[]): Promise<RawPath[]> {
  const isLeftBehind = async (path: string) => {
    const at = await commitOf(git.at(`${git.cwd}/${path}`), "HEAD");
    const search = ["log", "-1", "--format=%H", "--full-history", `--find-object=${at}`, "HEAD", "--", literal(path)];
    return Boolean(at && (await git.maybe(search)));
  };
  const verdicts = await Promise.all(moved.map((path) => isLeftBehind(fromRaw(path))));
  return moved.filter((_, index) => verdicts[index]);
}
