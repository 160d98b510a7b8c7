// The set-up commands in other products' files. They often assume their own image, so they are only shown.
import { type Files, plain } from "./files.ts";

/** The text of a key's value as it is written: a string, a list or an object. Comments can be anywhere else. */
function jsonValues(keys: string): (text: string) => string[] {
  const string = String.raw`"(?:[^"\\\n]|\\.)*"`;
  const value = String.raw`${string}|\[(?:${string}|[^"\]])*\]|\{(?:${string}|[^"}])*\}`;
  const pattern = new RegExp(String.raw`"(?:${keys})"\s*:\s*(${value})`, "g");
  return (text) => [...text.replace(/^\s*\/\/.*/gm, "").matchAll(pattern)].map(([, found = ""]) => found);
}

function codexScript(text: string): string[] {
  const table = text.split(/^\[setup\][ \t]*$/m)[1] ?? "";
  const [, , script] = /^script\s*=\s*("""|'''|"|')((?:\\.|[^\\])*?)\1/ms.exec(table) ?? [];
  return script ? [script] : [];
}

/** Each `run`, with the lines that are indented under it. */
function workflowRuns(text: string): string[] {
  const runs = text.replace(/^( *)- /gm, "$1  ").matchAll(/^( *)run: *(?:[|>][+-]?)?(.*(?:\n\1 .*|\n(?=\n))*)/gm);
  return [...runs].map(([, , command = ""]) => command);
}

const devcontainer = jsonValues("onCreateCommand|updateContentCommand|postCreateCommand");

const READERS = {
  ".devcontainer/devcontainer.json": devcontainer,
  ".devcontainer.json": devcontainer,
  ".cursor/environment.json": jsonValues("install"),
  ".codex/environments/environment.toml": codexScript,
  ".github/workflows/copilot-setup-steps.yml": workflowRuns,
};

export const FOREIGN_FILES = Object.keys(READERS);

/** A line for each file that has any. */
export function foreignCommands(files: Files): string[] {
  return Object.entries(READERS).flatMap(([path, read]) => {
    const lines = read(plain(files.get(path) ?? "")).flatMap((command) => command.split("\n"));
    const shown = lines.map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
    return shown.length > 0 ? `  ${path}: ${shown.join(" | ")}` : [];
  });
}
