import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { BODY_CHARS, clip, type Report } from "../../report.ts";
import commit from "./commit.sh";
import { CommitId, pathVariables, type RunGit, runScripts, script } from "./run.ts";
import scan from "./scan.sh";

export interface CommitOptions {
  branch: string;
  message: string;
  paths?: string[] | undefined;
}

export async function commitChanges(run: RunGit, { branch, message, paths }: CommitOptions): Promise<Report> {
  if (message.trim() === "") throw new UserError("The commit message is empty. Say what the change does.");
  if (paths?.length === 0 || paths?.includes("")) {
    throw new UserError("paths is empty, or has an empty path. Name files or folders, or leave it out to commit all.");
  }
  const variables = { BRANCH: branch, MESSAGE: message, ...pathVariables(paths ?? []) };
  const request = { steps: [{ script: script(scan, commit) }], variables };
  const { fields, body } = await runScripts(run, request, v.object({ commit: CommitId }));
  return { fields, body: clip(body, BODY_CHARS) };
}
