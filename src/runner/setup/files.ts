// A repository's files as the plan sees them: text by path, with no disk behind it.

export type Files = ReadonlyMap<string, string>;

export const OWN_SCRIPT = ".sandbox/setup.sh";

/** With its slash, so the top of the worktree is the empty text. */
export const folderOf = (path: string) => path.slice(0, path.lastIndexOf("/") + 1);
export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
export const depthOf = (path: string) => path.split("/").length - 1;

/** Without what editors on Windows add. */
export const plain = (text: string) => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

const fieldsOf = (value: unknown): [string, unknown][] => (value instanceof Object ? Object.entries(value) : []);

function parseJson(text: string): unknown {
  try {
    return JSON.parse(plain(text));
  } catch {
    return undefined;
  }
}

/** The folders that npm's lock file wants on every system, each with its version unless it is a link. */
export function lockedVersions(text = "{}"): [string, unknown][] {
  const packages = fieldsOf(new Map(fieldsOf(parseJson(text))).get("packages"));
  return packages.flatMap(([path, entry]): [string, unknown][] => {
    const fields = new Map(fieldsOf(entry));
    return path.includes("node_modules/") && !fields.get("optional") ? [[path, fields.get("version")]] : [];
  });
}

/** Reads package.json or composer.json. A broken one says nothing here, and its package manager will say why. */
export function parseManifest(text = "{}") {
  const fields = new Map(fieldsOf(parseJson(text)));
  const packageManager = fields.get("packageManager");
  const lists = ["dependencies", "devDependencies", "require", "require-dev"];
  return {
    packageManager: typeof packageManager === "string" ? packageManager : "",
    version: fields.get("version"),
    isWorkspace: fields.has("workspaces"),
    scripts: fieldsOf(fields.get("scripts")),
    dependencies: lists.flatMap((list) => fieldsOf(fields.get(list))),
  };
}
