import { UserError } from "../errors.ts";
import { allowedRepository, parseBranch, type Repository, type RepositoryRules } from "../repository.ts";

export interface Handle {
  repository: Repository;
  branch: string;
}

export const showHandle = ({ repository, branch }: Handle) => `${repository.key}#${branch}`;

/** Reads a tool's `sandbox` argument: a handle, `[host/]owner/name#branch`, or a sandbox id. */
export function parseSandboxRef(text: string, rules: RepositoryRules): Handle | { id: string } {
  const ref = text.trim();
  if (/^[\w-]{1,100}$/.test(ref)) return { id: ref };
  const hash = ref.indexOf("#");
  if (hash < 0) {
    throw new UserError(
      `sandbox must be a handle like ${/^[\w.-]+\/[\w.-]+$/.test(ref) ? ref : "acme/shop"}#<branch>, or an id from ` +
        "sandbox_list. repository_prepare returns a handle, and lists those with unfinished work.",
    );
  }
  return { repository: allowedRepository(ref.slice(0, hash), rules), branch: parseBranch(ref.slice(hash + 1)) };
}
