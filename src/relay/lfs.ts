// A client of Git LFS's batch API and basic transfers (docs/api in git-lfs). The URLs, headers and messages that GitHub
// hands out end here: only an object's bytes and our own words go on to a sandbox.
import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { UserError } from "../errors.ts";
import type { Repository } from "../repository.ts";
import { exactly } from "./exact.ts";
import type { LfsObject } from "./policy.ts";
import { type Outgoing, readStart, redirectOf, send } from "./send.ts";

const LFS_JSON = "application/vnd.git-lfs+json";
const JSON_HEADERS = { accept: LFS_JSON, "content-type": LFS_JSON };
const MOST_TRIES = 5;
const LONGEST_WAIT_SECONDS = 60;
const SLOW_MS = 3000;
const OUTAGE_MS = 30_000;
const BUSY = [429, 502, 503, 504];

const Action = v.object({ href: v.string(), header: v.nullish(v.record(v.string(), v.string()), {}) });
const Entry = v.object({
  oid: v.string(),
  authenticated: v.nullish(v.boolean()),
  error: v.nullish(v.object({ code: v.number() })),
  actions: v.nullish(v.object({ download: v.nullish(Action), upload: v.nullish(Action), verify: v.nullish(Action) })),
});
const Batch = v.pipe(v.string(), v.parseJson(), v.object({ objects: v.array(Entry) }));

type Action = v.InferOutput<typeof Action>;
type Operation = "download" | "upload";

interface Credential {
  /** The token's header, for the GitHub server alone. */
  authorization: string | undefined;
}

function jsonRequest(value: object): Outgoing {
  const bytes = Buffer.from(JSON.stringify(value));
  const headers = { ...JSON_HEADERS, "content-length": String(bytes.length) };
  return { method: "POST", headers, body: Readable.from(bytes) };
}

/** The headers for one request. An action's own are for its host, and the token for the GitHub server. */
function headersFor(target: URL, action: Action, repository: Repository, { authorization }: Credential) {
  const isSameHost = (url: string) => URL.parse(url)?.origin === target.origin;
  const own = isSameHost(action.href) ? Object.entries(action.header) : [];
  return {
    "user-agent": "git-lfs/3.0 (railway-sandbox-mcp)",
    ...(authorization && isSameHost(repository.url) && { authorization }),
    ...Object.fromEntries(own.map(([name, value]) => [name.toLowerCase(), value])),
  };
}

function waitAfter({ headers }: IncomingMessage): Promise<void> {
  const seconds = Number.parseInt(headers["retry-after"] ?? "", 10) || 1;
  return sleep(1000 * Math.min(seconds, LONGEST_WAIT_SECONDS));
}

/** Follows redirects and waits out a busy server. `make` gives the request anew for each try. */
async function perform(
  action: Action,
  repository: Repository,
  credential: Credential,
  make: () => Outgoing,
  tries = MOST_TRIES,
): Promise<IncomingMessage> {
  const server = new URL(repository.url);
  let target = URL.parse(action.href);
  for (let left = tries - 1; ; left--) {
    if (!target || !["https:", server.protocol].includes(target.protocol)) {
      throw new UserError(`${repository.host} named an address for Git LFS that is not https.`);
    }
    const request = make();
    const headers: Outgoing["headers"] = { ...request.headers, ...headersFor(target, action, repository, credential) };
    if (headers["transfer-encoding"]) delete headers["content-length"];
    const response = await send(`Git LFS on ${repository.host}`, target.href, { ...request, headers });
    const redirect = redirectOf(target.href, response);
    if (left === 0 || !(redirect || BUSY.includes(response.statusCode ?? 0))) return response;
    response.destroy();
    if (redirect) target = redirect;
    else await waitAfter(response);
  }
}

function checked(response: IncomingMessage, explain: (status: number) => string): IncomingMessage {
  const { statusCode = 0 } = response;
  if (statusCode >= 200 && statusCode < 300) return response;
  response.destroy();
  throw new UserError(explain(statusCode));
}

function refusal(status: number, operation: Operation, { key, host }: Repository): string {
  const answered = `${host} answered HTTP ${status} to an LFS ${operation} for ${key}.`;
  const access = operation === "upload" ? "write" : "read";
  if ([401, 403, 404].includes(status)) {
    return `${answered} Either GITHUB_TOKEN lacks ${access} access to its Contents, or Git LFS is off or over its budget there.`;
  }
  if ([507, 509].includes(status)) return `${answered} Its owner's LFS storage or bandwidth is used up.`;
  if ([413, 422].includes(status)) return `${answered} The file may be larger than the owner's plan allows.`;
  return `${answered} Try again shortly.`;
}

const storageFailed = (repository: Repository) => (status: number) =>
  `The LFS storage of ${repository.host} answered HTTP ${status}. Try again shortly.`;

export function createLfs(token: Credential) {
  /** A checkout tries each file in turn. If each took long to fail, an outage would hold up its worktree for hours. */
  const outages = new Map<string, { error: unknown; until: number }>();

  async function ask(operation: Operation, repository: Repository, object: LfsObject, ref?: string) {
    const { host, url } = repository;
    const batch = { operation, transfers: ["basic"], ref: ref && { name: ref }, objects: [object] };
    const action = { href: `${url}/info/lfs/objects/batch`, header: {} };
    const response = await perform(action, repository, token, () => jsonRequest(batch));
    checked(response, (status) => refusal(status, operation, repository));
    const answer = v.safeParse(Batch, await readStart(response).catch(() => ""));
    const entry = answer.success && answer.output.objects.find(({ oid }) => oid === object.oid);
    if (!entry) throw new UserError(`${host} gave an answer about Git LFS that could not be read. Try again shortly.`);
    const code = entry.error?.code;
    const isMissing = operation === "download" && (code === 404 || code === 410);
    if (code !== undefined && !isMissing) throw new UserError(refusal(code, operation, repository));
    return { ...entry.actions, credential: entry.authenticated ? { authorization: undefined } : token };
  }

  /** Undefined is an object that the server lacks. */
  async function open(repository: Repository, object: LfsObject): Promise<Readable | undefined> {
    const { download, credential } = await ask("download", repository, object);
    if (!download) return undefined;
    const response = await perform(download, repository, credential, () => ({ method: "GET", headers: {} }));
    return checked(response, storageFailed(repository));
  }

  return {
    async download(repository: Repository, object: LfsObject): Promise<Readable> {
      const { key, host } = repository;
      const outage = outages.get(key);
      const started = Date.now();
      if (outage && started < outage.until) throw outage.error;
      const bytes = await open(repository, object).catch((error) => {
        if (Date.now() - started > SLOW_MS) outages.set(key, { error, until: Date.now() + OUTAGE_MS });
        throw error;
      });
      if (bytes) return bytes;
      throw new UserError(`${host} does not have this LFS object of ${key}. Whoever committed it must upload it.`);
    },

    /** `ref` is the branch that is being pushed. */
    async upload(repository: Repository, object: LfsObject, ref: string, bytes: Readable): Promise<void> {
      const { upload, verify, credential } = await ask("upload", repository, object, ref);
      // With no action, the server has the object.
      if (!upload) return void bytes.destroy();
      const headers = { "content-type": "application/octet-stream", "content-length": String(object.size) };
      const body = Readable.from(exactly(object, bytes), { objectMode: false });
      const stored = await perform(upload, repository, credential, () => ({ method: "PUT", headers, body }), 1);
      checked(stored, storageFailed(repository)).resume();
      if (!verify) return;
      const verified = await perform(verify, repository, credential, () => jsonRequest(object));
      checked(verified, storageFailed(repository)).resume();
    },
  };
}
