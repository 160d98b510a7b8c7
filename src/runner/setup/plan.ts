// What set-up does for a repository: a pure function of its files.
import { createHash } from "node:crypto";
import { shellWord } from "../../shell.ts";
import { type Files, folderOf, nameOf, OWN_SCRIPT } from "./files.ts";
import { findProjects, LOCK_FILES, type Project } from "./projects.ts";
import { homeOf, toolCommand } from "./tools.ts";
import { askedIn, chooseTools, showTool, type Tool } from "./versions.ts";

const MOST_PROJECTS = 12;
/** Beside the script, since scripts find the worktree from their own path. */
const CLEAN_SCRIPT = ".sandbox/.setup-clean.sh";

export interface Task {
  /** Names it in results, and in the worktree's record. */
  title: string;
  kind: "tool" | "install" | "settings" | "script";
  /** Shell, which starts at the top of the worktree and stops at its first failure. */
  command: string;
  /** Stands for how it is done, and `key` also for the contents of `inputs`. */
  recipe: string;
  key: string;
  inputs: string[];
  /** What it makes. A tool's is absolute. */
  outputs: string[];
  /** A file that an install by hand writes after the lock file. */
  receipt?: string | undefined;
}

export interface Plan {
  tasks: Task[];
  /** Folders for the PATH, absolute or within the worktree. */
  bins: string[];
  /** What the files ask for and set-up does not do. */
  notes: string[];
}

const digest = (parts: unknown[]) => createHash("sha1").update(JSON.stringify(parts)).digest("hex");

export const keyOf = (recipe: string, inputs: string[], files: Files) =>
  digest([recipe, ...inputs.map((path) => files.get(path))]);

type Draft = Omit<Task, "recipe" | "key"> & { dependsOn?: unknown };

const inFolder = (folder: string, command: string) => `cd ${shellWord(`./${folder}`)}\n${command}`;
const where = (folder: string) => (folder ? ` in ${folder}` : "");

function toolTask(tool: Tool): Draft {
  const title = `get ${showTool(tool)} (${tool.source})`;
  return { title, kind: "tool", command: toolCommand(tool), inputs: [], outputs: [homeOf(tool)] };
}

function installTask({ folder, tool, command, output, lock, wanted }: Project, asked: Tool[]): Draft {
  const runtime = { "node_modules/": "node", "vendor/": "php", ".venv/": "python" }[output];
  const used = asked.filter(({ name }) => name === runtime || name === tool.name);
  const python = tool.name === "uv" ? used.find(({ name }) => name === "python") : undefined;
  return {
    title: `${tool.name} install${where(folder)}`,
    kind: "install",
    command: inFolder(folder, python ? `${command} --python ${shellWord(python.version)}` : command),
    dependsOn: [used.map(showTool), wanted],
    inputs: lock ? [lock] : [],
    outputs: [folder + output],
    // The other package managers leave a finished install alone, but `npm ci` would start again from nothing.
    receipt: tool.name === "npm" && lock ? `${folder}node_modules/.package-lock.json` : undefined,
  };
}

/** A .env that git would show is not made, since a commit would take it. */
function settingsTasks(files: Files, projects: Project[]): { before: Draft[]; after: Draft[] } {
  const examples = [...files.keys()].filter((path) => nameOf(path) === ".env.example");
  const folders = examples.map(folderOf).filter((folder) => !files.has(`${folder}.env`));
  const task = (folder: string, title: string, command: string): Draft => ({
    title: title + where(folder),
    kind: "settings",
    command: inFolder(folder, command),
    inputs: [],
    outputs: [`${folder}.env`],
  });
  const copy = "if git check-ignore -q .env && [[ ! -e .env ]]; then cp --no-clobber .env.example .env; fi";
  const key = `if grep -Eqs '^APP_KEY=\\s*$' .env; then php artisan key:generate --force --no-interaction; fi`;
  const isLaravel = (folder: string) =>
    files.has(`${folder}artisan`) && projects.some((it) => it.folder === folder && it.output === "vendor/");
  return {
    before: folders.map((folder) => task(folder, ".env from .env.example", copy)),
    after: folders.filter(isLaravel).map((folder) => task(folder, "Laravel's key", key)),
  };
}

/** It needs no execute bit, may have been saved on Windows, and is read by the program that its first line names. */
function scriptTask(files: Files, tools: Tool[]): Draft {
  const text = files.get(OWN_SCRIPT) ?? "";
  const program = /^\ufeff?#! *(\S.*)/.exec(text)?.[1]?.trim().split(/\s+/) ?? ["bash", "-e"];
  const isClean = !/^\ufeff|\r\n/.test(text);
  const clean = `trap 'rm -f ${CLEAN_SCRIPT}' EXIT; sed '1s/^\\xef\\xbb\\xbf//; s/\\r$//' ${OWN_SCRIPT} >${CLEAN_SCRIPT}`;
  const run = program.map(shellWord).join(" ");
  const isInput = (path: string) => path.startsWith(".sandbox/") || LOCK_FILES.includes(nameOf(path));
  return {
    title: OWN_SCRIPT,
    kind: "script",
    command: isClean ? `${run} ${OWN_SCRIPT}` : `${clean}\n${run} ${CLEAN_SCRIPT}`,
    dependsOn: tools.map(showTool),
    inputs: [...files.keys()].filter(isInput).sort(),
    outputs: [],
  };
}

export function planSetup(files: Files): Plan {
  const found = findProjects(files);
  const projects = found.projects.slice(0, MOST_PROJECTS);
  const folders = [...new Set(["", ...projects.map(({ folder }) => folder)])];
  const asked = folders.flatMap((folder) => askedIn(files, folder));
  const hasScript = files.has(OWN_SCRIPT);

  // npm comes with Node.js, and uv gets the Python of each of its projects.
  const isGiven = ({ name }: Tool) => name === "python" && projects.some(({ tool }) => tool.name === "uv");
  const managers = projects.map(({ tool }) => tool).filter(({ name }) => name !== "npm");
  const implied = managers.filter(({ name }) => !asked.some((tool) => tool.name === name));
  const { tools, notes } = chooseTools([...asked.filter((tool) => !isGiven(tool)), ...implied]);
  const nodeFirst = tools.toSorted((a, b) => Number(b.name === "node") - Number(a.name === "node"));

  const askedFor = ({ folder }: Project) => chooseTools([...askedIn(files, folder), ...askedIn(files, "")]).tools;
  const installs = projects.map((it) => installTask(it, it.tool.name === "uv" ? askedFor(it) : tools));
  const { before, after } = settingsTasks(files, projects);
  const work = hasScript ? [scriptTask(files, tools)] : [...before, ...installs, ...after];
  const tasks = [...nodeFirst.map(toolTask), ...work].map(({ dependsOn, ...task }) => {
    const recipe = digest([task.command, dependsOn]);
    return { ...task, recipe, key: keyOf(recipe, task.inputs, files) };
  });

  const members = found.covered.filter(({ output }) => output !== "vendor/");
  const left = [...found.projects.slice(MOST_PROJECTS), ...members].map(({ lock }) => lock);
  if (left.length > 0 && !hasScript)
    notes.push(`Set-up does not install from ${left.slice(0, 8).join(", ")}${left.length > 8 ? " and more" : ""}.`);
  const python = projects.filter(({ output, folder }) => output === ".venv/" && !folder.includes(":")).slice(0, 1);
  // Node's folder comes last, since it has an npm of its own.
  const bins = [...python.map(({ folder }) => `${folder}.venv`), ...nodeFirst.toReversed().map(homeOf)];
  return { tasks, bins: bins.map((folder) => `${folder}/bin`), notes };
}
