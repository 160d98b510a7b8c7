import { UserError } from "./errors.ts";

export interface Repository {
  /** `owner/name` on the GitHub server, `host/owner/name` elsewhere. Every spelling has the same key. */
  key: string;
  host: string;
  owner: string;
  name: string;
  /** The plain URL that `origin` keeps. */
  url: string;
  onGitHub: boolean;
}

export interface RepositoryRules {
  /** The origin of `GITHUB_SERVER_URL`. */
  serverUrl: string;
  /** `ALLOWED_REPOSITORIES`; empty allows all. */
  allowed: string[];
}

const SEGMENT = /^(?!\.{1,2}$)[\w.-]{1,100}$/;
/** A folder on Unix or Windows. */
const PATH = /^([/\\~]|\.{1,2}([/\\]|$)|[a-z]:[/\\]|file:\/|\$\{?(HOME|PWD)\b)/i;
const NOT_A_REPOSITORY = "That is not a repository. Pass owner/name, or its https URL.";
/** Where the path of a page on another forge stops naming the repository. */
const PAGES = new Set(["-", "issues", "pull", "pulls", "pull-requests", "tree", "blob", "src", "commit", "commits"]);

/** Reads `owner/name`, or a URL as people paste it. */
export function parseRepository(text: string, serverUrl: string): Repository {
  const server = new URL(serverUrl);
  const typed = text.trim().replace(/^<(.*)>$/, "$1");
  if (PATH.test(typed)) {
    throw new UserError(
      "That is a path, and paths are not supported: a sandbox clones from a git host. Pass owner/name, or an https URL.",
    );
  }
  const url = toUrl(typed, server);
  const isSsh = url?.protocol === "ssh:";
  if (url && (url.password || (url.username && !isSsh))) {
    throw new UserError(
      "The repository URL carries credentials. Pass it without them (the server has its own), and revoke that secret.",
    );
  }
  const host = (isSsh ? url.hostname : url?.host)?.toLowerCase().replace(/^www\.(?=github\.com$)/, "");
  const onGitHub = host === server.host || (isSsh && host === server.hostname);
  const segments = url?.pathname.split("/").filter(Boolean) ?? [];
  const page = segments.findIndex((segment, index) => index > 1 && (onGitHub || PAGES.has(segment)));
  const path = (page < 0 ? segments : segments.slice(0, page)).join("/").replace(/\.git$/i, "");
  const parts = (onGitHub ? path.toLowerCase() : path).split("/");
  const name = parts.pop();
  if (!url || !host || !name || parts.length === 0 || ![...parts, name].every((part) => SEGMENT.test(part))) {
    throw new UserError(NOT_A_REPOSITORY);
  }
  const owner = parts.join("/");
  if (onGitHub) {
    const key = `${owner}/${name}`;
    return { key, host: server.host, owner, name, url: `${server.origin}/${key}.git`, onGitHub };
  }
  if (url.protocol !== "https:" && !isSsh) {
    throw new UserError(`Repositories on ${host} are reached over https only. Pass the https URL.`);
  }
  // In a key or a handle, such a host would read as an owner on GitHub.
  if (!/[.:]/.test(host)) {
    throw new UserError(`The host ${host} has no dot in its name, which is not supported. Pass its full domain name.`);
  }
  const key = `${host}/${owner}/${name}`;
  return { key, host, owner, name, url: `https://${key}.git`, onGitHub };
}

function toUrl(text: string, server: URL): URL | null {
  // The URL parser would resolve these, and name another repository than the one that was typed.
  if (/(^|\/)(\.|%2e){1,2}(\/|$)|[\s\\]/i.test(text)) return null;
  if (/^[a-z+]+:\/\//i.test(text)) return URL.parse(text.replace(/^git\+/i, ""));
  const scp = /^git@([^:/]+):(.*)$/i.exec(text);
  if (scp) return URL.parse(`ssh://git@${scp[1]}/${scp[2]}`);
  const first = text.split("/", 1)[0] ?? "";
  if (!/[.:@]/.test(first)) return URL.parse(`${server.origin}/${text}`);
  return URL.parse(`${first.toLowerCase() === server.host ? server.protocol : "https:"}//${text}`);
}

/** Whether any of the lower-case patterns, `owner/name` or `owner/*`, names the repository. */
export function matchesAny(patterns: string[], { key, name }: Repository): boolean {
  return patterns.includes(key.toLowerCase()) || patterns.includes(`${key.slice(0, -name.length).toLowerCase()}*`);
}

export function isAllowed(repository: Repository, { allowed }: RepositoryRules): boolean {
  return allowed.length === 0 || matchesAny(allowed, repository);
}

/** The one door for a repository that a caller names. */
export function allowedRepository(text: string, rules: RepositoryRules): Repository {
  const repository = parseRepository(text, rules.serverUrl);
  // Markers and handles hold the key. One that read back as another would get a new sandbox on every call.
  if (!readsBack(repository, rules.serverUrl)) throw new UserError(NOT_A_REPOSITORY);
  if (isAllowed(repository, rules)) return repository;
  throw new UserError(`${repository.key} is not in ALLOWED_REPOSITORIES. Ask the server's operator to add it.`);
}

function readsBack({ key }: Repository, serverUrl: string): boolean {
  try {
    return parseRepository(key, serverUrl).key === key;
  } catch {
    return false;
  }
}

export function worktreeOf({ owner, name }: Repository): string {
  return `/root/workspaces/${owner}/${name}`;
}

/** Models also name a branch as the sandbox's git does: `origin/main` means main. */
export const withoutRemote = (text: string) => text.trim().replace(/^origin\//, "");

/** The rules of `git check-ref-format --branch`, so that a bad name is refused before a sandbox is made. */
export function parseBranch(text: string): string {
  const branch = text.trim().replace(/^refs\/heads\//, "");
  const badPart = (part: string) => part === "" || part.startsWith(".") || part.endsWith(".lock");
  const forbidden = /^-|^HEAD$|^@$|\.\.|@\{|\.$|[\p{Cc} ~^:?*[\\]/u;
  if (forbidden.test(branch) || branch.split("/").some(badPart) || Buffer.byteLength(branch) > 240) {
    throw new UserError(
      `${JSON.stringify(branch.slice(0, 80))} is not a valid branch name. Use one like fix/issue-12: at most 240 ` +
        'bytes, not "HEAD", no leading "-", and no spaces, "..", or any of ~ ^ : ? * [ \\.',
    );
  }
  return branch;
}
