import { spawn } from "node:child_process";
import { GIT_ENV, resolve, tryGit } from "./git.ts";

export const GIT_PATH = /^\/([^/]+\/[^/]+?)(?:\.git)?\/(info\/refs|git-upload-pack|git-receive-pack)$/i;

export function isSignedIn(authorization, token) {
  const [scheme, credentials = ""] = authorization?.split(" ") ?? [];
  return /^basic$/i.test(scheme) && Buffer.from(credentials, "base64").toString() === `x-access-token:${token}`;
}

/** Answers one of git's three endpoints, with GitHub's rules of access. */
export function serveGit({ request, response, url, repository, endpoint, token }) {
  const { authorization } = request.headers;
  const signedIn = isSignedIn(authorization, token);
  const isPush = (url.searchParams.get("service") ?? endpoint) === "git-receive-pack";
  const refuse = (status, text, headers) => {
    request.resume();
    response.writeHead(status, { "content-type": "text/plain", ...headers }).end(`${text}\n`);
  };
  if (!signedIn && (authorization || isPush || !repository || repository.private)) {
    return refuse(401, "Invalid username or token.", { "www-authenticate": 'Basic realm="GitHub"' });
  }
  if (!repository) return refuse(404, "Repository not found.");

  const backend = spawn("git", ["http-backend"], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {
      ...GIT_ENV,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROJECT_ROOT: repository.gitDir,
      PATH_INFO: `/${endpoint}`,
      REQUEST_METHOD: request.method,
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
      HTTP_GIT_PROTOCOL: request.headers["git-protocol"],
      REMOTE_USER: signedIn ? "x-access-token" : undefined,
    },
  });
  backend.stdin.on("error", () => request.resume());
  request.pipe(backend.stdin);
  // With both pipes closed, the backend and the git that it started end by themselves.
  response.on("close", () => {
    backend.stdin.destroy();
    backend.stdout.destroy();
  });
  if (endpoint === "git-receive-pack") backend.stdout.on("end", () => adoptFirstBranch(repository));
  relayCgi(backend.stdout, response);
}

/** The first branch that an empty repository gets becomes its default. */
function adoptFirstBranch(repository) {
  const { gitDir } = repository;
  const first = !resolve(gitDir, "HEAD") && tryGit(gitDir, ["branch", "--format=%(refname:short)"])?.split("\n")[0];
  if (!first) return;
  tryGit(gitDir, ["symbolic-ref", "HEAD", `refs/heads/${first}`]);
  repository.defaultBranch = first;
}

function relayCgi(output, response) {
  let head = Buffer.alloc(0);
  const fail = () => response.writeHead(500).end();
  const readHead = (chunk) => {
    head = Buffer.concat([head, chunk]);
    const end = head.indexOf("\r\n\r\n");
    if (end < 0) return;
    const lines = head.subarray(0, end).toString().split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(/: (.*)/, 2)));
    response.writeHead(Number.parseInt(Status, 10), headers).write(head.subarray(end + 4));
    output.off("data", readHead).off("end", fail).pipe(response);
  };
  output.on("data", readHead).on("end", fail);
}
