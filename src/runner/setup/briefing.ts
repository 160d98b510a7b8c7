// What prepare tells about the project, so that the model's next call can be the work.
import { readdirSync } from "node:fs";
import { headOf } from "../../report.ts";
import { showPath } from "../files/collect.ts";
import { isRegenerated } from "../git/ignored.ts";
import { type Files, folderOf, nameOf, parseManifest, plain } from "./files.ts";
import { FOREIGN_FILES, foreignCommands } from "./foreign.ts";
import { readFiles } from "./inputs.ts";

/** With prepare's fields and notes, an ordinary result stays under 8,000. */
const BRIEFING_CHARS = 7000;
const TOP_CHARS = 700;
const SCRIPTS_CHARS = 900;
const FOREIGN_CHARS = 600;
const TEMPLATE_CHARS = 900;
const COMMAND_CHARS = 100;
const MOST_FOLDERS = 30;

const GUIDES = ["AGENTS.md", "CLAUDE.md"];
const MANIFESTS = ["package.json", "composer.json", "Makefile"];
const TEMPLATES = [".github/", "", "docs/"].flatMap((folder) =>
  ["pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"].map((name) => folder + name),
);
/** In the order in which they are shown, with the likes of `test:unit` after them. */
const SCRIPTS = ["test", "lint", "dev", "check", "typecheck", "build", "format", "start"];

function scriptsIn(path: string, text: string): string[] {
  const targets = () => [...text.matchAll(/^([\w-]+):(?!=)/gm)].map(([, name = ""]) => [name, ""] as const);
  const all = nameOf(path) === "Makefile" ? targets() : parseManifest(text).scripts;
  const named = SCRIPTS.flatMap((script) => all.filter(([name]) => name === script));
  const variants = all.filter(([name]) => /^(test|lint|dev)[:-]/.test(name));
  return [...named, ...variants].map(([name, command]) => {
    const line = [command]
      .flat()
      .filter((part) => typeof part === "string")
      .join(" && ")
      .replace(/\s+/g, " ");
    return line ? `${name}: ${line.length > COMMAND_CHARS ? `${headOf(line, COMMAND_CHARS)}…` : line}` : name;
  });
}

function describeScripts(files: Files): string {
  const manifests = [...files].filter(([path]) => MANIFESTS.includes(nameOf(path)));
  const blocks = manifests.flatMap(([path, text]) => {
    const scripts = scriptsIn(path, text);
    return scripts.length > 0 ? [`Scripts in ${showPath(path)}:`, ...scripts.map((line) => `  ${line}`)] : [];
  });
  return cut(blocks.join("\n"), SCRIPTS_CHARS, "There are more.");
}

function cut(text: string, limit: number, advice: string): string {
  return text.length > limit ? `${headOf(text, limit)}\n[${advice}]` : text;
}

function quote(files: Files, paths: string[], limit: number): string {
  const path = paths.find((one) => files.get(one)?.trim());
  if (!path) return "";
  const text = plain(files.get(path) ?? "").trimEnd();
  return `\n${path}:\n${cut(text, limit, `The rest is left out. Read ${path} with sandbox_read_file.`)}`;
}

/** `top` names what is at the top of the tree, folders with a slash. The guide gets the room that the rest leaves. */
export function showBriefing(top: string[], files: Files): string {
  const foreign = foreignCommands(files).join("\n");
  const parts = [
    top.length > 0 &&
      `Top of the tree: ${cut(top.map(showPath).join(" "), TOP_CHARS, "sandbox_list_files shows the rest.")}`,
    describeScripts(files),
    foreign &&
      `Set-up commands for other products, which were not run:\n${cut(foreign, FOREIGN_CHARS, "There are more.")}`,
    quote(files, TEMPLATES, TEMPLATE_CHARS),
  ].filter(Boolean);
  const guide = quote(files, GUIDES, BRIEFING_CHARS - parts.join("\n").length);
  return [...parts, guide].flatMap((part) => (part ? `${part}\n` : [])).join("");
}

export function readBriefing(folder: string): string {
  const names = readdirSync(folder, { withFileTypes: true }).map((it) => it.name + (it.isDirectory() ? "/" : ""));
  const shown = names.filter((name) => !/^\.git\/?$/.test(name) && !isRegenerated(name));
  // Names with a dot are mostly settings, so they are the first to be cut.
  const top = shown.sort().sort((a, b) => Number(a.startsWith(".")) - Number(b.startsWith(".")));
  const inner = top.filter((name) => folderOf(name) && !name.startsWith(".")).slice(0, MOST_FOLDERS);
  const manifests = ["", ...inner].flatMap((within) => MANIFESTS.map((name) => within + name));
  return showBriefing(top, readFiles(folder, [...GUIDES, ...TEMPLATES, ...FOREIGN_FILES, ...manifests]));
}
