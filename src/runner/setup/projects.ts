// The folders of a repository that have dependencies to install, and how each is installed.
import { depthOf, type Files, folderOf, nameOf, parseManifest } from "./files.ts";
import type { Tool } from "./versions.ts";

export interface Project {
  folder: string;
  /** The package manager, in a version that reads the lock file. */
  tool: Tool;
  command: string;
  /** Where the dependencies go, within the folder. */
  output: string;
  /** The lock file. With none, `wanted` stands for it. */
  lock?: string;
  wanted?: unknown;
}

interface Manager {
  name: string;
  locks: string[];
  output: string;
  version?(lock: string): string;
  command(lock: string): string;
}

const PNPM_BY_FORMAT: Record<string, string> = { "5": "7", "6": "8" };
const YARN_BY_FORMAT: Record<string, string> = { "4": "2", "5": "3", "6": "3" };
const berryFormat = (lock: string) => /^__metadata:\s+version: (\d+)/m.exec(lock)?.[1];
const NPM_FLAGS = "--include=dev --no-audit --no-fund";

/** Of those with the same output, a folder gets the one that it names, or else the first that has a lock file there. */
const MANAGERS: Manager[] = [
  {
    name: "pnpm",
    locks: ["pnpm-lock.yaml"],
    output: "node_modules/",
    version: (lock) => PNPM_BY_FORMAT[/^lockfileVersion: ['"]?(\d+)/m.exec(lock)?.[1] ?? ""] ?? "10",
    command: () => "pnpm install --frozen-lockfile --config.confirmModulesPurge=false",
  },
  {
    name: "yarn",
    locks: ["yarn.lock"],
    output: "node_modules/",
    version: (lock) => (berryFormat(lock) ? (YARN_BY_FORMAT[berryFormat(lock) ?? ""] ?? "4") : "1"),
    command: (lock) => (berryFormat(lock) ? "yarn install --immutable" : "yarn install --frozen-lockfile"),
  },
  {
    name: "bun",
    locks: ["bun.lock", "bun.lockb"],
    output: "node_modules/",
    command: () => "bun install --frozen-lockfile",
  },
  {
    name: "npm",
    locks: ["npm-shrinkwrap.json", "package-lock.json"],
    output: "node_modules/",
    command: () => `npm ci ${NPM_FLAGS}`,
  },
  { name: "composer", locks: ["composer.lock"], output: "vendor/", command: () => "composer install --no-progress" },
  { name: "uv", locks: ["uv.lock"], output: ".venv/", command: () => "uv sync --frozen --all-packages" },
  {
    name: "poetry",
    locks: ["poetry.lock"],
    output: ".venv/",
    command: () => "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction",
  },
];

export const LOCK_FILES = MANAGERS.flatMap(({ locks }) => locks);

/** Each installs without leaving a lock file. */
const UNLOCKED = new Map([
  ["npm", `npm install --no-package-lock ${NPM_FLAGS}`],
  ["pnpm", "pnpm install --no-lockfile --config.confirmModulesPurge=false"],
  ["yarn", "yarn install --no-lockfile"],
  ["bun", "bun install --no-save"],
  [
    "composer",
    "[[ -e composer.lock ]] || git check-ignore -q composer.lock || trap 'rm -f composer.lock' EXIT\ncomposer install --no-progress",
  ],
]);

const namedManager = (files: Files, folder: string) =>
  parseManifest(files.get(`${folder}package.json`)).packageManager.split("@")[0];

function lockedIn(files: Files, folder: string): Project[] {
  const named = namedManager(files, folder);
  const found = MANAGERS.flatMap(({ name, locks, output, version, command }) => {
    const lock = locks.map((file) => folder + file).find((path) => files.has(path));
    if (!lock) return [];
    const text = files.get(lock) ?? "";
    const tool = { name, version: version?.(text) ?? "", source: lock };
    return { folder, tool, command: command(text), output, lock };
  });
  const ranked = [...found.filter(({ tool }) => tool.name === named), ...found];
  return found.filter((project) => project === ranked.find(({ output }) => output === project.output));
}

/** Libraries often commit no lock file. */
function unlockedAtTop(files: Files): Project[] {
  const node = parseManifest(files.get("package.json"));
  const php = parseManifest(files.get("composer.json"));
  const packages = php.dependencies.filter(([name]) => name.includes("/"));
  const kinds = [
    {
      name: namedManager(files, "") || "npm",
      source: "package.json",
      output: "node_modules/",
      wanted: node.dependencies,
    },
    { name: "composer", source: "composer.json", output: "vendor/", wanted: packages },
  ];
  return kinds.flatMap(({ name, source, output, wanted }) => {
    const command = UNLOCKED.get(name);
    if (!command || wanted.length === 0) return [];
    return { folder: "", tool: { name, version: "", source }, command, output, wanted };
  });
}

/** Whether the project's dependencies are in the repository, or come with those of a workspace around it. */
function isCovered(files: Files, { folder, output }: Project, all: Project[]): boolean {
  if (output === "vendor/") return files.has(`${folder}vendor/autoload.php`);
  const around = all.filter((it) => it.output === output && it.folder !== folder && folder.startsWith(it.folder));
  const isWorkspace = (it: Project) =>
    parseManifest(files.get(`${it.folder}package.json`)).isWorkspace ||
    /^packages:/m.test(files.get(`${it.folder}pnpm-workspace.yaml`) ?? "");
  return output === "node_modules/" && around.some(isWorkspace);
}

/** Outermost first. `covered` are those that need no install of their own. */
export function findProjects(files: Files): { projects: Project[]; covered: Project[] } {
  const locks = [...files.keys()].filter((path) => LOCK_FILES.includes(nameOf(path)));
  const folders = [...new Set(locks.map(folderOf))].sort().sort((a, b) => depthOf(a) - depthOf(b));
  const locked = folders.flatMap((folder) => lockedIn(files, folder));
  const unlocked = unlockedAtTop(files).filter(
    ({ output }) => !locked.some((it) => !it.folder && it.output === output),
  );
  const all = [...unlocked, ...locked];
  const covered = all.filter((project) => isCovered(files, project, all));
  return { projects: all.filter((project) => !covered.includes(project)), covered };
}
