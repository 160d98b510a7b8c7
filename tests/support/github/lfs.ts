// Git LFS's batch API, with storage on another origin that takes only signed requests (docs/api in git-lfs).
import { createHash, randomUUID } from "node:crypto";
import { buffer, json } from "node:stream/consumers";
import { isSignedIn } from "./smart-http.ts";

export const LFS_PATH = /^\/([^/]+\/[^/]+?)\.git\/info\/lfs\/(.+)$/;
const LFS_JSON = "application/vnd.git-lfs+json";

export const oidOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

export const pointerTo = (bytes) =>
  `version https://git-lfs.github.com/spec/v1\noid sha256:${oidOf(bytes)}\nsize ${Buffer.byteLength(bytes)}\n`;

export function addLfsObject(_hub, repository, bytes) {
  repository.lfs.set(oidOf(bytes), Buffer.from(bytes));
  return pointerTo(bytes);
}

function sign(hub, grant) {
  const secret = `lfs-secret-${randomUUID()}`;
  hub.lfsSecrets.set(secret, grant);
  return secret;
}

function storageAction(hub, grant) {
  const href = `${hub.lfsStorageUrl}/${grant.oid}?signature=${sign(hub, grant)}`;
  return { href, header: { "X-Storage-Key": sign(hub, grant) }, expires_in: 3600 };
}

function entryFor(hub, repository, operation, { oid, size }) {
  const isStored = repository.lfs.has(oid);
  const grant = { repository, oid, size, method: operation === "upload" ? "PUT" : "GET" };
  if (operation === "download") {
    if (isStored) return { oid, size, actions: { download: storageAction(hub, grant) } };
    return { oid, size, error: { code: 404, message: `Object does not exist (${sign(hub, {})})` } };
  }
  if (isStored) return { oid, size };
  const verify = {
    href: `${hub.serverUrl}/${repository.fullName}.git/info/lfs/verify`,
    header: { Authorization: `RemoteAuth ${sign(hub, { ...grant, method: "POST" })}` },
  };
  return { oid, size, actions: { upload: storageAction(hub, grant), verify } };
}

/**
 * An upload counts only once it is verified. A repository's `lfsQuirks` are `statuses`, with which the next batch
 * requests are answered, `storageStatus`, and `redirectsTo`, an origin to which storage sends downloads on.
 */
export async function serveLfs({ request, response, url, hub }) {
  const [, fullName, endpoint] = LFS_PATH.exec(url.pathname);
  const repository = hub.repositories.get(fullName.toLowerCase());
  const { authorization, accept, "content-type": type } = request.headers;
  const answer = (status, body, headers) =>
    response.writeHead(status, { "content-type": LFS_JSON, ...headers }).end(JSON.stringify(body));
  const body = await json(request).catch(() => undefined);
  if (!accept?.startsWith(LFS_JSON) || !type?.startsWith(LFS_JSON)) return answer(406, { message: "Not acceptable" });

  if (endpoint === "verify") {
    const grant = hub.lfsSecrets.get(authorization?.replace("RemoteAuth ", ""));
    if (grant?.method !== "POST" || grant.oid !== body.oid) return answer(403, { message: "Forbidden" });
    const bytes = repository.unverified?.get(body.oid);
    if (bytes?.length !== body.size) return answer(404, { message: "Not uploaded" });
    repository.lfs.set(body.oid, bytes);
    return answer(200, {});
  }

  const needsToken = authorization || body?.operation !== "download" || !repository || repository.private;
  if (needsToken && !isSignedIn(authorization, hub.token)) {
    return answer(401, { message: "Credentials needed" }, { "lfs-authenticate": 'Basic realm="GitHub"' });
  }
  if (!repository || endpoint !== "objects/batch") return answer(404, { message: "Not found" });
  if (repository.redirectsGit && repository.fullName.toLowerCase() !== fullName.toLowerCase()) {
    return answer(307, {}, { location: `${hub.serverUrl}/${repository.fullName}.git/info/lfs/${endpoint}` });
  }
  const status = repository.lfsQuirks?.statuses?.shift();
  if (status) return answer(status, { message: `Refused (${sign(hub, {})})` }, { "retry-after": "1" });
  if (body.objects.length > 100) return answer(413, { message: "More than 100 objects" });
  const objects = body.objects.map((object) => entryFor(hub, repository, body.operation, object));
  answer(200, { transfer: "basic", objects });
}

/** Like S3, it refuses a second kind of credential and an upload of unknown length, and quotes the request in errors. */
export async function serveLfsStorage({ request, response, url, hub }) {
  const { headers, method } = request;
  const refuse = (status) => response.writeHead(status).end(`<Error>${request.url}</Error>`);
  const grant = hub.lfsSecrets.get(url.searchParams.get("signature"));
  if (grant?.method !== method || hub.lfsSecrets.get(headers["x-storage-key"]) !== grant) return refuse(403);
  if (headers.authorization) return refuse(400);
  const { repository, oid, size } = grant;
  const { storageStatus, redirectsTo } = repository.lfsQuirks ?? {};
  if (storageStatus) return refuse(storageStatus);
  if (method === "GET") {
    if (redirectsTo) return response.writeHead(302, { location: `${redirectsTo}/${oid}` }).end();
    return response.writeHead(200, { "x-request-id": sign(hub, {}) }).end(repository.lfs.get(oid));
  }
  if (headers["content-length"] !== String(size)) return refuse(411);
  const bytes = await buffer(request).catch(() => undefined);
  if (!bytes) return;
  repository.unverified = (repository.unverified ?? new Map()).set(oid, bytes);
  response.end();
}
