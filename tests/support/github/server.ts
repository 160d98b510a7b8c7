import { once } from "node:events";
import { appendFileSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { actionRoutes, addCheckRun, addRun, addStatus, serveLog } from "./actions.ts";
import { git, readFixture, resolve, writeCommit } from "./git.ts";
import { addComment, addIssue, addReview, addReviewComment, issueOf, issueRoutes } from "./issues.ts";
import { addLfsObject, LFS_PATH, serveLfs, serveLfsStorage } from "./lfs.ts";
import { addPull, pullRoutes } from "./pulls.ts";
import { serveRest } from "./rest.ts";
import { GIT_PATH, serveGit } from "./smart-http.ts";

const BARE_CONFIG = `[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[receive]
hideRefs = refs/pull
autogc = false
`;

const routes = {
  "GET ": ({ repository: { id, fullName, defaultBranch, mergeMethods, ...repository } }) => ({
    body: {
      id,
      full_name: fullName,
      private: Boolean(repository.private),
      default_branch: defaultBranch,
      permissions: { admin: true, push: true, pull: true },
      allow_squash_merge: mergeMethods.includes("squash"),
      allow_merge_commit: mergeMethods.includes("merge"),
      allow_rebase_merge: mergeMethods.includes("rebase"),
    },
  }),
  ...issueRoutes,
  ...pullRoutes,
  ...actionRoutes,
};

/**
 * A GitHub on loopback, over real bare repositories. A `fineGrained` token cannot read check runs, and without
 * `asyncMerge` it is a GitHub Enterprise Server.
 */
export async function startGitHub({ token = "ghp_fakeTokenForLoopbackOnly", fineGrained, asyncMerge = true } = {}) {
  let lastId = 1000;
  let skew = 0;
  const hub = {
    token,
    fineGrained,
    asyncMerge,
    root: mkdtempSync(join(tmpdir(), "fake-github-")),
    /** By lower-case name, former names included. */
    repositories: new Map(),
    faults: [],
    /** The signatures and credentials that the LFS API has handed out. */
    lfsSecrets: new Map(),
    children: new Set(),
    all: () => [...new Set(hub.repositories.values())],
    nextId: () => ++lastId,
    now: () => Date.now() + skew,
    time: () => new Date(hub.now()).toISOString().replace(/\.\d+/, ""),
  };
  /** Each is `{ method, path, headers, status, bytes }`, the last being those of the answer. The path includes the query. */
  const requests = [];
  const servers = [];

  async function listen(serve) {
    const server = createServer((request, response) => {
      const record = { method: request.method, path: request.url, headers: request.headers, status: undefined };
      requests.push(record);
      const { socket } = request;
      const sent = socket.bytesWritten;
      response.on("close", () => Object.assign(record, { bytes: socket.bytesWritten - sent }));
      response.on("finish", () => Object.assign(record, { status: response.statusCode }));
      serve({ request, response, hub, url: new URL(request.url, hub.serverUrl) });
    });
    servers.push(server);
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  }

  hub.storageUrl = await listen(serveLog);
  hub.lfsStorageUrl = await listen(serveLfsStorage);
  hub.serverUrl = await listen((call) => {
    if (LFS_PATH.test(call.url.pathname)) return serveLfs(call);
    const [, fullName, endpoint] = GIT_PATH.exec(call.url.pathname) ?? [];
    if (!endpoint) return serveRest({ ...call, routes });
    const repository = hub.repositories.get(fullName.toLowerCase());
    if (repository?.redirectsGit && repository.fullName.toLowerCase() !== fullName.toLowerCase()) {
      return call.response
        .writeHead(301, { location: `${hub.serverUrl}/${repository.fullName}.git/${endpoint}${call.url.search}` })
        .end();
    }
    serveGit({ ...call, repository, endpoint, token });
  });
  hub.apiUrl = `${hub.serverUrl}/api/v3`;

  function named(fullName) {
    const repository = hub.repositories.get(fullName.toLowerCase());
    if (!repository) throw new Error(`The fake GitHub has no repository ${fullName}`);
    return repository;
  }

  /** Returns the commit's sha. A new branch starts from the default one. `writeCommit` describes `files`. */
  function commit(fullName, branch, files, message = "Change files") {
    const { gitDir } = named(fullName);
    const parent = resolve(gitDir, `refs/heads/${branch}`) ?? resolve(gitDir, "HEAD");
    return writeCommit(gitDir, { branch, parent, files, message });
  }

  /**
   * Returns the first commit's sha. Other settings: `private`, `ci` (a shell command, run in a checkout of each commit
   * whose checks are asked for), `mergeMethods`, `mergeQueue`, `requireReview`, `requireUpToDate` and
   * `redirectsGit` (git gets a 301 under a former name, and otherwise is just served).
   */
  function addRepository(fullName, { fixture, files, defaultBranch = "main", empty, forkOf, ...settings } = {}) {
    const gitDir = mkdtempSync(join(hub.root, "repository-"));
    git(gitDir, ["init", "--bare", "--template=", `--initial-branch=${defaultBranch}`]);
    appendFileSync(join(gitDir, "config"), BARE_CONFIG);
    const parent = forkOf && named(forkOf);
    const state = { id: hub.nextId(), issues: [], runs: [], checkRuns: [], statuses: [], results: {}, lfs: new Map() };
    const rules = { mergeMethods: ["merge", "squash", "rebase"], ...settings };
    hub.repositories.set(fullName.toLowerCase(), { fullName, gitDir, defaultBranch, parent, ...state, ...rules });
    if (parent) git(gitDir, ["fetch", "--quiet", parent.gitDir, "refs/heads/*:refs/heads/*"]);
    if (empty || parent) return undefined;
    const first = fixture ? { ...readFixture(fixture), ...files } : (files ?? { "README.md": `# ${fullName}\n` });
    return writeCommit(gitDir, { branch: defaultBranch, files: first, message: "Start" });
  }

  const inRepository =
    (add) =>
    (fullName, ...rest) =>
      add(hub, named(fullName), ...rest);
  const inIssue = (add) => (fullName, number, fields) => add(hub, issueOf(named(fullName), number), fields);

  return {
    serverUrl: hub.serverUrl,
    apiUrl: hub.apiUrl,
    storageUrl: hub.storageUrl,
    lfsStorageUrl: hub.lfsStorageUrl,
    lfsSecrets: () => [...hub.lfsSecrets.keys()],
    token,
    requests,
    addRepository,
    commit,
    gitDir: (fullName) => named(fullName).gitDir,
    /** Stores the bytes in Git LFS, and returns the pointer to commit. */
    addLfsObject: inRepository(addLfsObject),
    /** The repository's LFS objects: bytes by oid. */
    lfsObjects: (fullName) => named(fullName).lfs,
    /** Changes how the LFS API behaves for the repository. `serveLfs` lists the quirks. */
    setLfsQuirks: (fullName, lfsQuirks) => Object.assign(named(fullName), { lfsQuirks }),
    // Each of these returns the stored record, which a test may read or change.
    addIssue: inRepository(addIssue),
    addPull: inRepository(addPull),
    addRun: inRepository(addRun),
    addCheckRun: inRepository(addCheckRun),
    addStatus: inRepository(addStatus),
    addComment: inIssue(addComment),
    addReview: inIssue(addReview),
    addReviewComment: inIssue(addReviewComment),
    issue: (fullName, number) => issueOf(named(fullName), number),
    rename(fullName, newName) {
      hub.repositories.set(newName.toLowerCase(), Object.assign(named(fullName), { fullName: newName }));
    },
    /** Moves GitHub's clock, as its `Date` header and its timestamps show it. */
    advance(seconds) {
      skew += seconds * 1000;
    },
    /**
     * Steps in on the next `times` API requests whose "METHOD path" matches: calls `before`, then answers with
     * `status`, `headers` and `body`, or does `drop` or `hang`. With `applied`, the request takes effect all the same.
     */
    intercept(match, fault) {
      hub.faults.push({ match, times: 1, ...fault });
    },
    async close() {
      for (const { pid } of hub.children) process.kill(-pid, "SIGKILL");
      for (const server of servers) server.close().closeAllConnections();
      await rm(hub.root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
