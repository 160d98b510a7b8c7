import { UserError } from "../errors.ts";
import type { RepositoryRules } from "../repository.ts";
import { allowedRepository } from "../repository.ts";
import type { SandboxInfo } from "../sandbox/backend.ts";
import type { Directory } from "./directory.ts";
import type { Assignment } from "./marker.ts";

interface Parts {
  directory: Directory;
  mark(info: SandboxInfo, assignment: Assignment): Promise<void>;
  rules: RepositoryRules;
}

/** Signs a sandbox's marker on the operator's word. Resolves to the repository's key. */
export async function adopt({ directory, mark, rules }: Parts, id: string, name: string): Promise<string> {
  const repository = allowedRepository(name, rules);
  const { info, assignment, disputed, unsignedOptions } = await directory.read(id);
  const holds = assignment?.repository.key ?? disputed;
  if (holds !== repository.key) {
    throw new UserError(
      `Sandbox ${id} holds ${holds ?? "no repository"}, not ${repository.key}. Copy the command from the error ` +
        "that repository_prepare gave.",
    );
  }
  const candidates = await directory.identifyAll(await directory.live(), repository.key);
  const rival = candidates.find((other) => other.info.id !== id && other.assignment?.repository.key === repository.key);
  if (rival) throw new UserError(`${repository.key} already has the sandbox ${rival.info.id}. Destroy one of the two.`);
  // An unsigned marker could be anyone's, so the network is the one that the backend reports.
  const network = info.network === "PRIVATE" ? { networkIsolation: info.network } : {};
  const options = assignment?.options ?? { ...unsignedOptions, ...network };
  await mark(info, { repository, options, marked: false });
  return repository.key;
}
