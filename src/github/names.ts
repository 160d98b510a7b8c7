import * as v from "valibot";
import { parseRepository, type Repository } from "../repository.ts";

const LOOK_MS = 5000;

/** Asks what a repository is called now: the API redirects a former name. With no answer, the name stands. */
export async function currentName(repository: Repository, apiUrl: string, token?: string): Promise<Repository> {
  if (!repository.onGitHub) return repository;
  try {
    const response = await fetch(`${apiUrl}/repos/${repository.key}`, {
      headers: { "user-agent": "railway-sandbox-mcp", ...(token && { authorization: `Bearer ${token}` }) },
      signal: AbortSignal.timeout(LOOK_MS),
    });
    const { full_name } = v.parse(v.object({ full_name: v.string() }), await response.json());
    return parseRepository(`${full_name}.git`, new URL(repository.url).origin);
  } catch {
    return repository;
  }
}
