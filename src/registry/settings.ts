import type { RepositoryRules } from "../repository.ts";

export interface RegistrySettings {
  /** Signs markers and claims. */
  secret: string;
  rules: RepositoryRules;
  /** The operator's variables that a sandbox must be created with. */
  variables: Record<string, string>;
  idleMinutes: number | undefined;
  allowPrivateNetwork: boolean;
}
