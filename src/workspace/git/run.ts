import * as v from "valibot";
import { UserError } from "../../errors.ts";
import type { GitReply, GitRequest } from "../../protocol/messages.ts";
import { clip } from "../../report.ts";
import common from "./common.sh";

export type RunGit = (request: GitRequest) => Promise<GitReply>;

/** Exit codes of a script that has printed its own explanation. */
const REFUSED = 10;
const EMPTY = 11;
/** Linux allows 128 KiB in one variable. */
const VARIABLE_BYTES = 100_000;

export const CommitId = v.pipe(v.string(), v.regex(/^[0-9a-f]{40}$/));

export function script(...parts: string[]): string {
  return [common, ...parts].join("\n");
}

export function flag(value: boolean | undefined): string {
  return value ? "1" : "";
}

/** One variable a path, since a path can hold any separator. */
export function pathVariables(paths: string[]): Record<string, string> {
  return Object.fromEntries(paths.map((path, index) => [`LITERAL_${index}`, path]));
}

/** Runs scripts that answer with `key: value` lines, an empty line and a body. */
export async function runScripts<Fields>(
  run: RunGit,
  request: GitRequest,
  schema: v.GenericSchema<unknown, Fields>,
): Promise<{ fields: Fields; body: string }> {
  if (
    Object.values(request.variables).some((text) => text.includes("\0") || Buffer.byteLength(text) > VARIABLE_BYTES)
  ) {
    throw new UserError("A message, path or name holds a NUL character or is over 100,000 bytes. Send a plainer one.");
  }
  const reply = await run(request);
  if (reply.exitCode !== 0) throw failure(reply);
  const lines = reply.stdout.split("\n");
  const end = lines.indexOf("");
  const pairs = lines.slice(0, end).map((line) => line.split(/: (.*)/s, 2));
  const fields = v.safeParse(schema, Object.fromEntries(pairs));
  if (end < 0 || !fields.success) {
    throw new UserError("The sandbox's git gave an answer that makes no sense. Check `git status` with sandbox_exec.");
  }
  return { fields: fields.output, body: lines.slice(end + 1).join("\n") };
}

function failure({ exitCode, stdout, stderr }: GitReply): UserError {
  const cause =
    exitCode === REFUSED || exitCode === EMPTY
      ? clip(stdout.trim(), 6000)
      : `Git stopped with exit code ${exitCode}. Fix any cause shown below, then repeat the call.`;
  return new UserError(`${cause}\n\n${clip(stderr.trim(), 18_000)}`.trim(), exitCode === EMPTY ? "empty" : undefined);
}
