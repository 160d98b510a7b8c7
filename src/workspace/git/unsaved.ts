import * as v from "valibot";
import { headOf } from "../../report.ts";
import { type RunGit, runScripts, script } from "./run.ts";
import scan from "./scan.sh";
import unsaved from "./unsaved.sh";

const MOST_LINES = 40;

/** Short lines that name what destroying the sandbox would lose. Ignored files do not count. */
export async function unsavedWork(run: RunGit): Promise<string[]> {
  const { body } = await runScripts(run, { steps: [{ script: script(scan, unsaved) }], variables: {} }, v.object({}));
  const lines = [...new Set(body.split("\n").filter(Boolean))];
  const shown = lines.slice(0, MOST_LINES).map((line) => headOf(line, 400));
  return lines.length > MOST_LINES ? [...shown, `and ${lines.length - MOST_LINES} more`] : shown;
}
