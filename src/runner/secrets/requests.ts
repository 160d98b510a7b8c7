// Calls that are refused before they begin, for the sake of a secret.
import { UserError } from "../../errors.ts";
import type { Operation, Requests } from "../../protocol/messages.ts";
import { readRoot } from "../git/repository.ts";
import { createGit } from "../git/run.ts";
import { describeCommittedSecrets } from "./commits.ts";
import { heldSecrets } from "./held.ts";

const CAN_WRITE: Operation[] = ["writeFile", "editFile", "applyPatch", "exec", "jobControl"];
const PUSHES: Operation[] = ["push", "pushDefault"];

/** A model that reads a file and writes it back would replace each secret in it with the mask. */
function refuseMasks(request: unknown): void {
  const text = JSON.stringify(request);
  const used = heldSecrets().forms.find(({ mask }) => text.includes(mask));
  if (!used) return;
  throw new UserError(
    `Nothing was done: ${used.mask} is only how results show a secret, and files hold the real value. To change ` +
      "such a file, use sandbox_edit_file on text that leaves the mask out. To use or write the value, put " +
      `"$${used.name}" in a command.`,
  );
}

/** A commit that a command made has met no check yet. */
async function refuseSecretCommits(commit: string): Promise<void> {
  const root = readRoot();
  const found = root && (await describeCommittedSecrets(createGit(root, process.env), [commit, "--not", "--remotes"]));
  if (!found) return;
  throw new UserError(
    `Nothing was pushed, to keep the repository's secrets off the remote: ${found}. A later commit that removes ` +
      "it is not enough: `git reset --soft` to before that commit, take the value out, and commit again.",
  );
}

export async function checkRequest(operation: Operation, request: Requests[Operation]): Promise<void> {
  if (CAN_WRITE.includes(operation)) refuseMasks(request);
  const commit = typeof request === "object" && request && "commit" in request && request.commit;
  if (commit && PUSHES.includes(operation)) await refuseSecretCommits(commit);
}
