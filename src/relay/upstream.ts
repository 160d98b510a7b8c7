import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../errors.ts";
import type { Repository } from "../repository.ts";
import { listRefsRequest, offersUnborn, parseHead, type RemoteHead } from "./head.ts";
import type { GitCall } from "./policy.ts";

/** Git sends keep-alives every few seconds while it packs, but hooks on the server can be quiet for longer. */
const SILENCE_MS = 120_000;
const LOOK_MS = 20_000;
const GLANCE_MS = 3000;
const ANSWER_CHARS = 64 * 1024;
const RECENT_MS = 60_000;

interface Exchange {
  headers?: Record<string, string>;
  body?: Readable | undefined;
  signal?: AbortSignal;
}

export type Upstream = ReturnType<typeof createUpstream>;

/** Git's smart HTTP at the GitHub server, with the credential. On `node:http`, since `fetch` holds a request's body. */
export function createUpstream(token: string | undefined) {
  const recent = new Map<string, { branch: string; at: number }>();
  /** The URLs of renamed repositories, by the keys of their former names. */
  const moved = new Map<string, string>();
  const authorization = token && `Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`;

  /** No text of a refusal is passed on, so the credential has no way back. */
  async function exchange(call: GitCall, parts: Exchange): Promise<IncomingMessage> {
    const { key, url } = call.repository;
    let response = await send(call.advertisement ? url : (moved.get(key) ?? url), call, parts);
    // Git asks for the advertisement first, so that is where a rename shows, or a new repository under the old name.
    if (call.advertisement) {
      const newUrl = renamedTo(url, response);
      moved.delete(key);
      if (newUrl) {
        response.destroy();
        moved.set(key, newUrl);
        response = await send(newUrl, call, parts);
      }
    }
    if (response.statusCode === 200) return response;
    response.destroy();
    throw new UserError(refusal(response.statusCode ?? 0, call, token !== undefined));
  }

  async function send(url: string, call: GitCall, { headers, body, signal }: Exchange): Promise<IncomingMessage> {
    const { host } = call.repository;
    const client = url.startsWith("https:") ? process.getBuiltinModule("https") : process.getBuiltinModule("http");
    const request = client.request(`${url}/${call.advertisement ? "info/refs?service=" : ""}git-${call.service}`, {
      method: call.advertisement ? "GET" : "POST",
      headers: { ...headers, "user-agent": "git/2.0 (railway-sandbox-mcp)", ...(authorization && { authorization }) },
      timeout: SILENCE_MS,
      signal,
    });
    return new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject);
      request.on("timeout", () => request.destroy(new Error("no answer")));
      if (body) pipeline(body, request).catch(reject);
      else request.end();
    }).catch((error) => {
      throw new UserError(`${host} could not be reached (${messageOf(error)}). Try again shortly.`);
    });
  }

  /** Also proves that the repository exists. */
  async function defaultBranch(repository: Repository, withinMs = LOOK_MS): Promise<RemoteHead> {
    const signal = AbortSignal.timeout(withinMs);
    async function ask(request?: Buffer): Promise<string> {
      const call = { repository, service: "upload-pack", advertisement: !request } as const;
      const headers = {
        "git-protocol": "version=2",
        ...(request && { "content-type": "application/x-git-upload-pack-request" }),
      };
      return readStart(await exchange(call, { headers, body: request && Readable.from(request), signal })).catch(() => {
        throw new UserError(`${repository.host} broke off its answer. Try again shortly.`);
      });
    }
    const { branch = "main", exists } = parseHead(await ask(listRefsRequest("HEAD", offersUnborn(await ask()))));
    const isEmpty = !exists && !(await ask(listRefsRequest("refs/heads/", false))).includes("refs/heads/");
    recent.set(repository.key, { branch, at: Date.now() });
    return { branch, isEmpty };
  }

  return {
    exchange,
    defaultBranch,

    /** For work that can go on without it. */
    async recentDefaultBranch(repository: Repository): Promise<string | undefined> {
      const known = recent.get(repository.key);
      if (known && Date.now() - known.at < RECENT_MS) return known.branch;
      return (await defaultBranch(repository, GLANCE_MS).catch(() => undefined))?.branch;
    },
  };
}

/** Only a redirect to a repository on the same server is followed, since the credential goes along. */
function renamedTo(url: string, { statusCode = 0, headers }: IncomingMessage): string | undefined {
  const target = statusCode >= 300 && statusCode < 400 ? URL.parse(headers.location ?? "", url) : null;
  const name = /^\/([\w-]+\/[\w.-]+?)(\.git)?\/info\/refs$/.exec(target?.pathname ?? "")?.[1];
  return name && target?.origin === new URL(url).origin ? `${target.origin}/${name}.git` : undefined;
}

/** The start of an answer, which is all of any honest one here. */
async function readStart(response: Readable): Promise<string> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > ANSWER_CHARS) break;
  }
  return text;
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
