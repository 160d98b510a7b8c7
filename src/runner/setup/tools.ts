// Gets tools. Each version has a folder that all worktrees share, and a worktree's commands have theirs on the PATH.
import { rmSync } from "node:fs";
import { STATE_DIR } from "../../protocol/messages.ts";
import { shellWord } from "../../shell.ts";
import { ensureFile } from "../state.ts";
import type { Tool } from "./versions.ts";

const TOOLS = `${STATE_DIR}/setup/tools`;
const PATHS = `${STATE_DIR}/setup/paths`;

/** For `BASH_ENV`, which a job's shell reads after the login profile has reset its PATH. */
export const PATH_LOADER = `${STATE_DIR}/setup/path.sh`;

const LOADER = `if [[ -n \${SANDBOX_JOB-} && -n \${JOB_CWD-} ]]; then
  unset BASH_ENV
  folder=$JOB_CWD
  while [[ $folder == /* && ! -f ${PATHS}$folder.path ]]; do folder=\${folder%/*}; done
  [[ $folder != /* ]] || PATH=$(<"${PATHS}$folder.path"):$PATH
  unset folder
fi
`;

/** Puts `folders` first on the PATH of each job that starts in the worktree. */
export function setPath(worktree: string, folders: string[]): void {
  const file = `${PATHS}${worktree}.path`;
  if (folders.length === 0) {
    rmSync(file, { force: true });
  } else {
    ensureFile(PATH_LOADER, LOADER);
    ensureFile(file, folders.join(":"));
  }
}

/** It exists once the tool is there, and is empty if the sandbox's own version is the right one. */
export const homeOf = ({ name, version }: Tool) => `${TOOLS}/${encodeURIComponent(`${name}-${version || "any"}`)}`;

/**
 * Shell functions for the commands below. A shim does not count, since it would run its own Node.js. Nor does what only
 * this worktree has on its PATH, since all worktrees go by the answer.
 */
export const TOOL_FUNCTIONS = `has() {
  local found
  found=$(type -P "$1") && [[ $found != */shims/* || $1 == node ]] || return
  [[ $found != ${TOOLS}/* && $found != */.venv/* ]] || return
  found=$("$1" --version 2>&1 | grep -Eo '[0-9]+(\\.[0-9]+)+' | head -n 1)
  [[ -n $found && ( -z $2 || $found. == "$2".* ) ]]
}
from_npm() { npm install --global --prefix "$1" --no-audit --no-fund --ignore-scripts=false -- "$2"; }
from_mise() {
  local bin
  PATH=$PATH:${TOOLS}/mise/bin
  type mise >/dev/null 2>&1 || from_npm ${TOOLS}/mise @jdxcode/mise || return
  mise install --yes "$2" && bin=$(mise bin-paths "$2" | head -n 1) && [[ -d $bin ]] && ln -s "$bin" "$1/bin"
}`;

function sourceOf({ name, version }: Tool): string {
  const wanted = (what: string) => shellWord(`${what}@${version || "latest"}`);
  if (name === "yarn" && !/^(1\b|$)/.test(version)) return `from_npm "$draft" ${wanted("@yarnpkg/cli-dist")}`;
  if (["npm", "pnpm", "yarn", "bun"].includes(name)) return `from_npm "$draft" ${wanted(name)}`;
  // mise would compile PHP, for many minutes and without the modules that apps need.
  if (name === "php" || name === "composer") return `{ echo "This sandbox has:"; ${name} --version; false; }`;
  return `from_mise "$draft" ${wanted(name)}`;
}

/** The folder appears whole or not at all, though two worktrees may get the same tool at once. */
export function toolCommand(tool: Tool): string {
  const home = shellWord(homeOf(tool));
  return [
    `cd /; mkdir -p ${TOOLS}; draft=$(mktemp -d ${TOOLS}/.draft-XXXXXX); trap 'rm -rf "$draft"' EXIT`,
    `has ${shellWord(tool.name)} ${shellWord(tool.version)} || ${sourceOf(tool)}`,
    `mv -T "$draft" ${home} || [[ -d ${home} ]]`,
  ].join("\n");
}
