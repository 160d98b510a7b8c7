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

/** Reads package.json or composer.json. A broken one says nothing here, and its package manager will say why. */
export function parseManifest(text = "{}") {
  const fields = new Map(fieldsOf(parseJson(text)));
  const packageManager = fields.get("packageManager");
  const lists = ["dependencies", "devDependencies", "require", "require-dev"];
  return {
    packageManager: typeof packageManager === "string" ? packageManager : "",
    isWorkspace: fields.has("workspaces"),
    scripts: fieldsOf(fields.get("scripts")),
    dependencies: lists.flatMap((list) => fieldsOf(fields.get(list))),
  };
}
