// The versions of tools that a repository asks for.
import { type Files, parseManifest, plain } from "./files.ts";

export interface Tool {
  name: string;
  /** Empty if any will do. */
  version: string;
  /** The file that asks for it. */
  source: string;
}

type Pair = [name: string, version: string];

const NAMES = new Map([
  ["nodejs", "node"],
  ["golang", "go"],
]);
const ALIASES = new Map([
  ["lts/*", "lts"],
  ["node", "latest"],
  ["stable", "latest"],
]);

function linesOf(text: string): string[] {
  const lines = plain(text).split("\n");
  return lines.map((line) => line.replace(/(^|\s)#.*/, "").trim()).filter(Boolean);
}

function single(name: string): (text: string) => Pair[] {
  return (text) =>
    linesOf(text)
      .slice(0, 1)
      .map((version) => [name, version]);
}

function parseToolVersions(text: string): Pair[] {
  return linesOf(text).map((line) => {
    const [name = "", version = ""] = line.split(/\s+/);
    return [name, version];
  });
}

/** The `[tools]` table. A value is a version, a list whose first counts, or a table with `version`. */
function parseMise(text: string): Pair[] {
  const table = /^\[ *tools *\]\n((?:(?!\[).*\n)*)/m.exec(`${linesOf(text).join("\n")}\n`)?.[1] ?? "";
  const entries = table.matchAll(
    /^["']?([^\s"'={]+)["']?\s*=\s*(?:\[\s*)?(?:\{.*?\bversion\s*=\s*)?["']([^"'\n]+)["']/gm,
  );
  return [...entries].map(([, name = "", version = ""]) => [name, version]);
}

function parsePackageManager(text: string): Pair[] {
  const [, name, version] = /^(npm|pnpm|yarn|bun)@([^+]+)/.exec(parseManifest(text).packageManager) ?? [];
  return name && version ? [[name, version]] : [];
}

/** Where two files of a folder disagree, the earlier one here wins. */
const PARSERS = {
  "package.json": parsePackageManager,
  "mise.toml": parseMise,
  ".mise.toml": parseMise,
  ".tool-versions": parseToolVersions,
  ".nvmrc": single("node"),
  ".node-version": single("node"),
  ".python-version": single("python"),
};

export const VERSION_FILES = Object.keys(PARSERS);

export function askedIn(files: Files, folder: string): Tool[] {
  const tools = Object.entries(PARSERS).flatMap(([file, parse]) =>
    parse(files.get(folder + file) ?? "").map(([name, version]) => ({
      name: NAMES.get(name) ?? name,
      version: ALIASES.get(version) ?? version.replace(/^v(?=\d)|(\.x)+$/g, ""),
      source: folder + file,
    })),
  );
  return tools.filter(({ version }) => version !== "system");
}

const isUsable = ({ name, version }: Tool) => /^\w[\w:@/.-]{0,80}$/.test(name) && /^(\w[\w./+-]{0,40})?$/.test(version);

/** Whether one version is the other, or a more exact form of it. */
const agree = (a: string, b: string) => !a || !b || `${a}.`.startsWith(`${b}.`) || `${b}.`.startsWith(`${a}.`);

export const showTool = ({ name, version }: Tool) => `${name} ${version}`.trim().slice(0, 130);

/** A worktree has one version of each tool, the first that is asked for. `notes` names the others. */
export function chooseTools(asked: Tool[]): { tools: Tool[]; notes: string[] } {
  const chosen = new Map<string, Tool>();
  const notes: string[] = [];
  for (const tool of asked) {
    const first = chosen.get(tool.name);
    const asks = `${tool.source} asks for ${showTool(tool)}`;
    if (!isUsable(tool)) notes.push(`${asks}, which set-up cannot read as a version.`);
    else if (!first) chosen.set(tool.name, tool);
    else if (!agree(first.version, tool.version))
      notes.push(`${asks}, but commands get ${showTool(first)}, from ${first.source}.`);
  }
  return { tools: [...chosen.values()], notes };
}
