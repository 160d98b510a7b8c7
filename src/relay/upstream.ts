import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../errors.ts";
import type { Repository } from "../repository.ts";
import type { GitCall } from "./policy.ts";

/** Git sends keep-alives every few seconds while it packs, but hooks on the server can be quiet for longer. */
const SILENCE_MS = 120_000;
const LOOK_MS = 20_000;
const GLANCE_MS = 3000;
const RECENT_MS = 60_000;

interface Exchange {
  headers?: Record<string, string>;
  body?: Readable | undefined;
  signal?: AbortSignal;
}

export type Upstream = ReturnType<typeof createUpstream>;

/** Git's smart HTTP at the GitHub server, with the credential. On `node:http`, since `fetch` holds a request's body. */
export function createUpstream(token: string | undefined) {
  const recent = new Map<string, { branch: string | undefined; at: number }>();
  const authorization = token && `Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`;

  /** Redirects are not followed, and no text of a refusal is passed on, so the credential has no way back. */
  async function exchange(call: GitCall, { headers, body, signal }: Exchange): Promise<IncomingMessage> {
    const { url, host } = call.repository;
    const client = url.startsWith("https:") ? process.getBuiltinModule("https") : process.getBuiltinModule("http");
    const request = client.request(`${url}/${call.advertisement ? "info/refs?service=" : ""}git-${call.service}`, {
      method: call.advertisement ? "GET" : "POST",
      headers: { ...headers, "user-agent": "git/2.0 (railway-sandbox-mcp)", ...(authorization && { authorization }) },
      timeout: SILENCE_MS,
      signal,
    });
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject);
      request.on("timeout", () => request.destroy(new Error("no answer")));
      if (body) pipeline(body, request).catch(reject);
      else request.end();
    }).catch((error) => {
      throw new UserError(`${host} could not be reached (${messageOf(error)}). Try again shortly.`);
    });
    if (response.statusCode === 200) return response;
    request.destroy();
    throw new UserError(refusal(response.statusCode ?? 0, call, token !== undefined));
  }

  /** Also proves that the repository exists. An empty one has no default branch. */
  async function defaultBranch(repository: Repository, withinMs = LOOK_MS): Promise<string | undefined> {
    const call = { repository, service: "upload-pack", advertisement: true } as const;
    const response = await exchange(call, { signal: AbortSignal.timeout(withinMs) });
    const branch = await readDefaultBranch(response).catch(() => {
      throw new UserError(`${repository.host} broke off its answer. Try again shortly.`);
    });
    recent.set(repository.key, { branch, at: Date.now() });
    return branch;
  }

  return {
    exchange,
    defaultBranch,

    /** For work that can go on without it. */
    async recentDefaultBranch(repository: Repository): Promise<string | undefined> {
      const known = recent.get(repository.key);
      if (known && Date.now() - known.at < RECENT_MS) return known.branch;
      return defaultBranch(repository, GLANCE_MS).catch(() => undefined);
    },
  };
}

/** The first ref's line carries the capabilities, so the list of refs is not read to its end. */
async function readDefaultBranch(advertisement: Readable): Promise<string | undefined> {
  let text = "";
  for await (const chunk of advertisement.setEncoding("utf8")) {
    text += chunk;
    const capabilities = /\0([^\n]*)\n/.exec(text)?.[1];
    if (capabilities) return /(?:^| )symref=HEAD:refs\/heads\/([^ ]+)/.exec(capabilities)?.[1];
  }
  return undefined;
}

function refusal(status: number, { repository: { key, host }, service }: GitCall, hasToken: boolean): string {
  if (status >= 300 && status < 400) return `${key} has moved on ${host}. Prepare it under its new name.`;
  if (![401, 403, 404].includes(status)) return `${host} answered HTTP ${status} for ${key}. Try again shortly.`;
  if (service === "receive-pack") {
    return `${host} refused the push to ${key}. The operator must set a GITHUB_TOKEN with write access to its Contents.`;
  }
  if (!hasToken) return `${key} was not found on ${host}. Check the name; a private repository needs GITHUB_TOKEN.`;
  if (status === 401) return `${host} did not accept GITHUB_TOKEN. The operator must replace it.`;
  return `${key} was not found on ${host}, or GITHUB_TOKEN cannot read it. Check the name and the token's access.`;
}
