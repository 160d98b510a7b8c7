import type { RepositoryRules } from "./name.ts";

export interface WorkspaceSettings {
  /** Signs markers and claims. */
  secret: string;
  rules: RepositoryRules;
  githubToken: string | undefined;
  /** `DEPENDENCY_REPOSITORIES`, in lower case. */
  dependencies: string[];
  author: { name: string; email: string };
  /** The operator's variables for every sandbox. */
  variables: Record<string, string>;
  idleMinutes: number | undefined;
  allowPrivateNetwork: boolean;
  allowDefaultBranchPush: boolean;
}
