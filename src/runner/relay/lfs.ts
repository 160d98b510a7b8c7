// The runner's half of Git LFS's transfer agent: it moves one object between a file and the server.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream, mkdirSync, rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../../errors.ts";
import type { AskServer } from "./listener.ts";

const ENDPOINT = /^(?:relay::)?(https?:\/\/[^/]+\/([\w-]+\/[\w.-]+?))(?:\.git)?(?:\/info\/lfs)?\/?$/i;

export interface Transfer {
  event: "download" | "upload";
  oid: string;
  size: number;
  /** The file to upload. */
  path: string;
  /** The repository's `owner/name` and its URL without `.git`, if git-lfs named one. */
  repository: { key: string; url: string } | undefined;
  gitDir: string;
  tempDir: string;
}

/** Reads what lfs-agent.sh sends: git-lfs's first message, its message for the object, then lines of `git lfs env`. */
export function parseTransfer(body: string): Transfer {
  const [init = "", request = "", ...lines] = body.split("\n");
  const { remote }: { remote: string } = JSON.parse(init);
  const { event, oid, size, path }: Transfer = JSON.parse(request);
  const setting = (name: string) => lines.find((line) => line.startsWith(`${name}=`))?.slice(name.length + 1);
  const named = setting(`Endpoint (${remote})`) ?? (ENDPOINT.test(remote) ? remote : setting("Endpoint"));
  const [, url, name] = ENDPOINT.exec(named?.replace(/ \(auth=\w*\)$/, "") ?? "") ?? [];
  const repository = url && name ? { key: name.toLowerCase(), url } : undefined;
  return {
    event,
    oid,
    size,
    path,
    repository,
    gitDir: setting("LocalGitDir") ?? "",
    tempDir: setting("TempDir") ?? "",
  };
}

/** With dependencies, every URL of the GitHub server leads here. git-lfs itself gets what the relay does not serve. */
async function downloadDirectly({ oid, size, gitDir }: Transfer, url: string, file: string, signal: AbortSignal) {
  const endpoint = `${url}.git/info/lfs`;
  const settings = [
    `lfs.url=${endpoint}`,
    `url.${endpoint}.insteadOf=${endpoint}`,
    "lfs.skipDownloadErrors=false",
    "lfs.fetchInclude=",
    "lfs.fetchExclude=",
    "core.hooksPath=/dev/null",
  ].flatMap((setting) => ["-c", setting]);
  const env = { ...process.env, GIT_DIR: gitDir, GIT_TERMINAL_PROMPT: "0", GIT_LFS_SKIP_SMUDGE: "0" };
  const git = spawn("git", [...settings, "lfs", "smudge"], { cwd: gitDir, env, signal });
  git.stdin.on("error", () => {}).end(`version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${size}\n`);
  const [said] = await Promise.all([
    text(git.stderr),
    pipeline(git.stdout, createWriteStream(file)),
    once(git, "close"),
  ]);
  if (git.exitCode === 0) return;
  const cause = /^Error.*/m.exec(said)?.[0] ?? said;
  throw new UserError(`A private repository must be in the server's DEPENDENCY_REPOSITORIES. ${cause}`);
}

/** Resolves to the agent's answer to git-lfs. `patterns` are what the server lets this sandbox read. */
export async function transferObject(
  transfer: Transfer,
  patterns: string[],
  askServer: AskServer,
  signal: AbortSignal,
): Promise<object> {
  const { event, oid, size, repository, tempDir } = transfer;
  // git-lfs clears away files with such a name, if a crash leaves one.
  const file = `${tempDir}/${oid}-${randomUUID()}`;

  async function move(): Promise<string | undefined> {
    if (!repository || !tempDir) throw new UserError("`git lfs env` names no repository on the GitHub server.");
    const request = { path: `/${repository.key}.git/info/lfs/objects/${oid}/${size}`, headers: {} };
    if (event === "upload") {
      await askServer({ method: "PUT", ...request }, createReadStream(transfer.path, { signal }));
      return undefined;
    }
    mkdirSync(tempDir, { recursive: true });
    if (patterns.includes(repository.key) || patterns.includes(repository.key.replace(/\/.*/, "/*"))) {
      const { body } = await askServer({ method: "GET", ...request }, undefined);
      await pipeline(body ?? [], createWriteStream(file), { signal });
    } else {
      await downloadDirectly(transfer, repository.url, file, signal);
    }
    return file;
  }

  try {
    return { event: "complete", oid, path: await move() };
  } catch (error) {
    rmSync(file, { force: true });
    return { event: "complete", oid, error: { code: 1, message: messageOf(error) } };
  }
}
