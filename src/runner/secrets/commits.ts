// Keeps secrets out of commits. A value that the file already has in the history is no news, and passes.
import { createReadStream } from "node:fs";
import { UserError } from "../../errors.ts";
import type { Form } from "../../masking.ts";
import { createLookup, fromRaw, listPaths, onDisk, type RawPath } from "../git/paths.ts";
import type { Git } from "../git/run.ts";
import { formsIn, heldSecrets } from "./held.ts";

const NAMED = 10;
const ID_CHARS = 12;
const LOG = ["log", "-z", "--no-show-signature", "--no-color"];

interface Leak {
  path: RawPath;
  name: string;
}

/** Reads in pieces that overlap, since a file can be larger than memory. */
async function formsInFile(file: Buffer): Promise<Form[]> {
  const longest = Math.max(...heldSecrets().byteForms.map(({ text }) => text.length));
  const found = new Set<Form>();
  let window = Buffer.alloc(0);
  for await (const piece of createReadStream(file, { highWaterMark: 1024 * 1024 })) {
    window = Buffer.concat([window.subarray(-longest), piece]);
    for (const form of formsIn(window)) found.add(form);
  }
  return [...found];
}

async function formsInCommit(git: Git, commit: string, path: RawPath): Promise<Form[]> {
  return formsIn((await git.attempt(["cat-file", "blob", `${commit}:${fromRaw(path)}`])).stdout);
}

/** Those of the file's secrets that it has in none of the `parents`. */
async function newIn(git: Git, path: RawPath, forms: Form[], parents: string[]): Promise<Leak[]> {
  if (forms.length === 0) return [];
  const known = (await Promise.all(parents.map((parent) => formsInCommit(git, parent, path)))).flat();
  return forms.filter((form) => !known.includes(form)).map(({ name }) => ({ path, name }));
}

function describe(leaks: Leak[]): string {
  const all = [...new Set(leaks.map(({ path, name }) => `${listPaths([path])} holds the value of ${name}`))];
  return all.slice(0, NAMED).join("; ") + (all.length > NAMED ? `; and ${all.length - NAMED} more` : "");
}

export function refuseSecretMessage(message: string): void {
  const [form] = formsIn(Buffer.from(message));
  if (form) throw new UserError(`Nothing was committed: the message holds the value of ${form.name}. Take it out.`);
}

/** Call it before the files are staged, which would copy them into the repository's objects. */
export async function refuseSecretFiles(git: Git, paths: RawPath[]): Promise<void> {
  if (heldSecrets().forms.length === 0) return;
  const lookup = createLookup(git.cwd);
  const leaks: Leak[] = [];
  for (const path of paths.filter((one) => lookup(one)?.isFile())) {
    leaks.push(...(await newIn(git, path, await formsInFile(onDisk(git.cwd, path)), ["HEAD", "MERGE_HEAD"])));
  }
  if (leaks.length === 0) return;
  throw new UserError(
    `Nothing was committed, to keep the repository's secrets out of its history: ${describe(leaks)}. Have the code ` +
      "read the variable instead, or add the file to .gitignore, or name the other files in paths.",
  );
}

/** The files in which the commits change how often the text occurs, each with its commit and that one's parents. */
async function search(git: Git, range: string[], text: string): Promise<{ path: RawPath; commits: string[] }[]> {
  const files = ["--raw", "--no-renames", "--no-textconv", "--root", "--diff-merges=first-parent"];
  const records = await git.records([...LOG, "--format=%H %P", ...files, `-S${text}`, ...range, "--"]);
  const found = [];
  let commits: string[] = [];
  for (let at = 0; at < records.length; at++) {
    const record = (records[at] ?? "").trim();
    if (record.startsWith(":")) found.push({ path: records[++at] ?? "", commits });
    else commits = record.split(" ");
  }
  return found;
}

/** Says which secrets the commits add, in files or messages. `range` is as `git log` takes it. */
export async function describeCommittedSecrets(git: Git, range: string[]): Promise<string | undefined> {
  const { forms } = heldSecrets();
  if (forms.length === 0) return undefined;
  const found = new Set<string>();
  for (const record of await git.records([...LOG, "--format=%H %B", ...range, "--"])) {
    const [form] = formsIn(Buffer.from(record, "latin1"));
    if (form) found.add(`the message of ${record.slice(0, ID_CHARS)} holds the value of ${form.name}`);
  }
  for (const { text } of forms) {
    for (const { path, commits } of await search(git, range, text)) {
      const [commit = "", ...parents] = commits;
      const leaks = await newIn(git, path, await formsInCommit(git, commit, path), parents);
      if (leaks.length > 0) found.add(`in ${commit.slice(0, ID_CHARS)}, ${describe(leaks)}`);
    }
  }
  return [...found].slice(0, NAMED).join("; ") || undefined;
}
