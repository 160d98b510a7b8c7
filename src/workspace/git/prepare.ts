import * as v from "valibot";
import { messageOf } from "../../errors.ts";
import { BODY_CHARS, clip, type Report } from "../../report.ts";
import { parseBranch } from "../../repository.ts";
import describe from "./describe.sh";
import fetch from "./fetch.sh";
import ignored from "./ignored.sh";
import move from "./move.sh";
import { flag, type RunGit, runScripts, script } from "./run.ts";
import scan from "./scan.sh";
import shelf from "./shelf.sh";
import submodules from "./submodules.sh";
import switchBranch from "./switch.sh";

export interface PrepareOptions {
  url: string;
  canRelay: boolean;
  defaultBranch?: string | undefined;
  branch?: string | undefined;
  base?: string | undefined;
  discardChanges?: boolean | undefined;
  stopJobs?: boolean | undefined;
}

const STEPS = [
  { script: script(fetch) },
  { script: script(scan, shelf, ignored, move, describe, switchBranch), exclusive: true },
];

export async function prepareWorktree(
  run: RunGit,
  options: PrepareOptions,
): Promise<{ branch: string; report: Report }> {
  const variables = {
    URL: options.url,
    CAN_RELAY: flag(options.canRelay),
    DEFAULT_BRANCH: options.defaultBranch ?? "",
    BRANCH: options.branch ?? "",
    BASE: options.base?.trim() ?? "",
    DISCARD: flag(options.discardChanges),
  };
  const Answer = v.object({
    branch: options.branch ? v.literal(options.branch) : v.string(),
    submodules: v.optional(v.string()),
  });
  const { fields, body } = await runScripts(run, { steps: STEPS, variables, stopJobs: options.stopJobs }, Answer);
  const branch = parseBranch(fields.branch);
  const notes = fields.submodules ? await updateSubmodules(run) : "";
  return { branch, report: { fields: { branch }, body: clip(notes + body, BODY_CHARS) } };
}

/** A request of its own, since only the switch can tell that it is needed. The branch is ready even if it fails. */
async function updateSubmodules(run: RunGit): Promise<string> {
  try {
    const { body } = await runScripts(
      run,
      { steps: [{ script: script(shelf, submodules) }], variables: {} },
      v.object({}),
    );
    return clip(body, 6000);
  } catch (error) {
    return `Submodules were not updated; prepare again to retry. ${clip(messageOf(error), 2000)}\n`;
  }
}
