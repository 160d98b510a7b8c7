import * as v from "valibot";
import { BODY_CHARS, clip, type Report } from "../../report.ts";
import head from "./head.sh";
import push from "./push.sh";
import { CommitId, flag, type RunGit, runScripts, script } from "./run.ts";
import scan from "./scan.sh";

export interface PushOptions {
  branch: string;
  commit: string;
  force?: boolean | undefined;
  canRelay: boolean;
}

/** The commit at HEAD, which must be on `branch`. */
export async function headCommit(run: RunGit, branch: string): Promise<string> {
  const request = { steps: [{ script: script(head) }], variables: { BRANCH: branch } };
  return (await runScripts(run, request, v.object({ commit: CommitId }))).fields.commit;
}

export async function pushCommit(run: RunGit, { branch, commit, force, canRelay }: PushOptions): Promise<Report> {
  const variables = { BRANCH: branch, COMMIT: commit, FORCE: flag(force), CAN_RELAY: flag(canRelay) };
  const request = { steps: [{ script: script(scan, push) }], variables };
  const { fields, body } = await runScripts(run, request, v.object({ status: v.picklist(["pushed", "upToDate"]) }));
  return { fields: { ...fields, commit }, body: clip(body, BODY_CHARS) };
}
