import { UserError } from "../errors.ts";
import { isAllowed, matchesAny, parseRepository, type Repository, type RepositoryRules } from "../repository.ts";

export interface RelaySettings {
  rules: RepositoryRules;
  /** `DEPENDENCY_REPOSITORIES`, in lower case. */
  dependencies: string[];
}

export interface GitCall {
  repository: Repository;
  service: "upload-pack" | "receive-pack";
  /** The request for the list of refs, which comes before a fetch or a push. */
  advertisement: boolean;
}

export interface LfsObject {
  /** The SHA-256 of its bytes. */
  oid: string;
  size: number;
}

export interface LfsCall {
  repository: Repository;
  operation: "download" | "upload";
  object: LfsObject;
}

const LFS_OBJECT = /^\/([\w-]+\/[\w.-]+)\.git\/info\/lfs\/objects\/([0-9a-f]{64})\/(\d{1,15})$/;
const ENDPOINT = /^\/([\w-]+\/[\w.-]+)\.git\/(info\/refs\?service=)?git-(upload|receive)-pack$/;

/** What a repository's sandbox may read: itself, and the dependencies that have the same owner. */
export function readablePatterns(own: Repository, { dependencies }: RelaySettings): string[] {
  return [own.key, ...dependencies.filter((pattern) => pattern.startsWith(`${own.owner}/`))];
}

/** Only git's three smart HTTP endpoints pass, and the URL that is asked upstream is built anew from the result. */
export function admit(method: string, path: string, own: Repository, settings: RelaySettings): GitCall {
  const [, name, query, verb] = ENDPOINT.exec(path) ?? [];
  if (!name || method !== (query ? "GET" : "POST")) throw new UserError("The relay carries git's smart HTTP only.");
  const repository = readable(name, own, settings);
  return { repository, service: verb === "upload" ? "upload-pack" : "receive-pack", advertisement: Boolean(query) };
}

/** The runner's request for one LFS object. Undefined is a request of another kind. */
export function admitLfs(method: string, path: string, own: Repository, settings: RelaySettings): LfsCall | undefined {
  const [, name, oid, size] = LFS_OBJECT.exec(path) ?? [];
  if (!name || !oid || !["GET", "PUT"].includes(method)) return undefined;
  const operation = method === "GET" ? "download" : "upload";
  return { repository: readable(name, own, settings), operation, object: { oid, size: Number(size) } };
}

function readable(name: string, own: Repository, settings: RelaySettings): Repository {
  const repository = parseRepository(`${name}.git`, settings.rules.serverUrl);
  if (!matchesAny(readablePatterns(own, settings), repository) || !isAllowed(repository, settings.rules)) {
    throw new UserError(
      `This sandbox may not read ${repository.key}. The operator can list a repository of the same owner in ` +
        "DEPENDENCY_REPOSITORIES, and in ALLOWED_REPOSITORIES if that is set.",
    );
  }
  return repository;
}
