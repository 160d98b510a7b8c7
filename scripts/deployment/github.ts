import type { RepositoryRules } from "../../src/repository.ts";
import { askToken, type Terminal } from "./terminal.ts";

/** Workflows is left out: with it, a model could change what CI runs with the repository's secrets. */
const PERMISSIONS = { contents: "write", pull_requests: "write", issues: "write", actions: "read", statuses: "read" };

/** GitHub's form for a fine-grained token, filled in. No parameter chooses the repositories. */
export function tokenLink({ serverUrl, allowed }: RepositoryRules): string {
  const onGitHub = allowed.map((pattern) => pattern.split("/")).filter((parts) => parts.length === 2);
  const [owner, ...others] = new Set(onGitHub.map(([first]) => first));
  const query = new URLSearchParams({
    name: "railway-sandbox-mcp",
    expires_in: "90",
    ...(owner && others.length === 0 && { target_name: owner }),
    ...PERMISSIONS,
  });
  return `${serverUrl}/settings/personal-access-tokens/new?${query}`;
}

export function askGitHubToken(terminal: Terminal, rules: RepositoryRules): Promise<string | undefined> {
  terminal.say(`
Private repositories, pushing and pull requests need a GitHub token. This link fills in its permissions, for 90 days:

  ${tokenLink(rules)}

Under "Repository access", choose "Only select repositories", and pick those that you work on.`);
  return askToken(terminal, "Paste the token, which stays hidden, or press Enter to skip: ");
}
