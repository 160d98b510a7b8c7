import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { UserError } from "../errors.ts";
import type { Repository } from "../repository.ts";
import { listRefsRequest, offersUnborn, parseHead, type RemoteHead } from "./head.ts";
import { createLfs } from "./lfs.ts";
import type { GitCall } from "./policy.ts";
import { readStart, redirectOf, send } from "./send.ts";

const LOOK_MS = 20_000;
const GLANCE_MS = 3000;
const RECENT_MS = 60_000;

interface Exchange {
  headers?: Record<string, string>;
  body?: Readable | undefined;
  signal?: AbortSignal;
}

export type Upstream = ReturnType<typeof createUpstream>;

/** Git's smart HTTP and Git LFS at the GitHub server, with the credential. */
export function createUpstream(token: string | undefined) {
  const recent = new Map<string, { branch: string; at: number }>();
  /** The URLs of renamed repositories, by the keys of their former names. */
  const moved = new Map<string, string>();
  const authorization = token && `Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`;

  /** No text of a refusal is passed on, so the credential has no way back. */
  async function exchange(call: GitCall, parts: Exchange): Promise<IncomingMessage> {
    const { key, url } = call.repository;
    let response = await sendGit(call.advertisement ? url : (moved.get(key) ?? url), call, parts);
    // Git asks for the advertisement first, so that is where a rename shows, or a new repository under the old name.
    if (call.advertisement) {
      const newUrl = renamedTo(url, response);
      moved.delete(key);
      if (newUrl) {
        response.destroy();
        moved.set(key, newUrl);
        response = await sendGit(newUrl, call, parts);
      }
    }
    if (response.statusCode === 200) return response;
    response.destroy();
    throw new UserError(refusal(response.statusCode ?? 0, call, token !== undefined));
  }

  function sendGit(url: string, call: GitCall, { headers, ...rest }: Exchange): Promise<IncomingMessage> {
    return send(call.repository.host, `${url}/${call.advertisement ? "info/refs?service=" : ""}git-${call.service}`, {
      method: call.advertisement ? "GET" : "POST",
      headers: { ...headers, "user-agent": "git/2.0 (railway-sandbox-mcp)", ...(authorization && { authorization }) },
      ...rest,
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
    lfs: createLfs({ authorization }),

    /** For work that can go on without it. */
    async recentDefaultBranch(repository: Repository): Promise<string | undefined> {
      const known = recent.get(repository.key);
      if (known && Date.now() - known.at < RECENT_MS) return known.branch;
      return (await defaultBranch(repository, GLANCE_MS).catch(() => undefined))?.branch;
    },
  };
}

/** Only a redirect to a repository on the same server is followed, since the credential goes along. */
function renamedTo(url: string, response: IncomingMessage): string | undefined {
  const target = redirectOf(url, response);
  const name = /^\/([\w-]+\/[\w.-]+?)(\.git)?\/info\/refs$/.exec(target?.pathname ?? "")?.[1];
  return name && target?.origin === new URL(url).origin ? `${target.origin}/${name}.git` : undefined;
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
