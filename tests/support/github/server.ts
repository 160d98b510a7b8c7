import { once } from "node:events";
import { appendFileSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { git, readFixture, resolve, writeCommit } from "./git.ts";
import { GIT_PATH, serveGit } from "./smart-http.ts";

const BARE_CONFIG = `[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[receive]
hideRefs = refs/pull
autogc = false
`;

/** A GitHub on loopback, over real bare repositories. */
export async function startGitHub({ token = "ghp_fakeTokenForLoopbackOnly" } = {}) {
  const root = mkdtempSync(join(tmpdir(), "fake-github-"));
  const repositories = new Map();
  /** Each is `{ method, path, headers, status }`. The path includes the query. */
  const requests = [];

  const server = createServer((request, response) => {
    const record = { method: request.method, path: request.url, headers: request.headers, status: undefined };
    requests.push(record);
    response.on("finish", () => Object.assign(record, { status: response.statusCode }));
    const url = new URL(request.url, serverUrl);
    const [, fullName, endpoint] = GIT_PATH.exec(url.pathname) ?? [];
    if (!endpoint) return response.writeHead(404).end();
    serveGit({ request, response, url, repository: repositories.get(fullName.toLowerCase()), endpoint, token });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const serverUrl = `http://127.0.0.1:${server.address().port}`;

  function named(fullName) {
    const repository = repositories.get(fullName.toLowerCase());
    if (!repository) throw new Error(`The fake GitHub has no repository ${fullName}`);
    return repository;
  }

  /** Returns the commit's sha. A new branch starts from the default one. `writeCommit` describes `files`. */
  function commit(fullName, branch, files, message = "Change files") {
    const { gitDir } = named(fullName);
    const parent = resolve(gitDir, `refs/heads/${branch}`) ?? resolve(gitDir, "HEAD");
    return writeCommit(gitDir, { branch, parent, files, message });
  }

  /** Returns the first commit's sha. */
  function addRepository(fullName, { fixture, files, defaultBranch = "main", empty, ...settings } = {}) {
    const gitDir = mkdtempSync(join(root, "repository-"));
    git(gitDir, ["init", "--bare", "--template=", `--initial-branch=${defaultBranch}`]);
    appendFileSync(join(gitDir, "config"), BARE_CONFIG);
    repositories.set(fullName.toLowerCase(), { fullName, gitDir, defaultBranch, ...settings });
    if (empty) return undefined;
    const first = fixture ? { ...readFixture(fixture), ...files } : (files ?? { "README.md": `# ${fullName}\n` });
    return writeCommit(gitDir, { branch: defaultBranch, files: first, message: "Start" });
  }

  return {
    serverUrl,
    apiUrl: `${serverUrl}/api/v3`,
    token,
    requests,
    addRepository,
    commit,
    gitDir: (fullName) => named(fullName).gitDir,
    async close() {
      server.close().closeAllConnections();
      await rm(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
