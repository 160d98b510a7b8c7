import * as v from "valibot";
import { BODY_CHARS, headOf, type Report } from "../../report.ts";
import diff from "./diff.sh";
import { pathVariables, type RunGit, runScripts, script } from "./run.ts";
import scan from "./scan.sh";

export interface DiffOptions {
  branch: string;
  against?: "HEAD" | "base" | undefined;
  path?: string | undefined;
}

const REST =
  "\n[The rest is left out. Pass path to see one file or folder. For one long file, use sandbox_read_file, or page " +
  "through `git diff` with sandbox_exec.]";
const Answer = v.object({ against: v.pipe(v.string(), v.maxLength(300)) });

export async function showDiff(run: RunGit, { branch, against = "HEAD", path }: DiffOptions): Promise<Report> {
  const variables = { BRANCH: branch, AGAINST: against, ...pathVariables(path ? [path] : []) };
  const { fields, body } = await runScripts(run, { steps: [{ script: script(scan, diff) }], variables }, Answer);
  return { fields, body: body.length > BODY_CHARS ? headOf(body, BODY_CHARS - REST.length) + REST : body };
}
