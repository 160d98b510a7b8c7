import type { Repository } from "../repository.ts";

export interface Past {
  repository: Repository;
  /** Its last use through this server. */
  usedAt: number;
  /** Whether its sandbox ended with nothing that anyone wanted to keep. */
  endedEmpty: boolean;
}

export type History = ReturnType<typeof createHistory>;

/** What this server has seen of each repository. It saves guesses, and sharpens what is said of one that is gone. */
export function createHistory() {
  const pasts = new Map<string, Past>();
  const note = (repository: Repository, endedEmpty: boolean, usedAt = pasts.get(repository.key)?.usedAt ?? 0) =>
    void pasts.set(repository.key, { repository, usedAt, endedEmpty });

  return {
    of: ({ key }: Repository) => pasts.get(key),
    repositories: () => [...pasts.values()].map(({ repository }) => repository),
    awake: (repository: Repository, usedAt?: number) => note(repository, false, usedAt),
    /** For one that had a sandbox once. */
    heardOf: (repository: Repository) => void (pasts.has(repository.key) || note(repository, false)),
    endedEmpty: (repository: Repository) => note(repository, true),
  };
}
