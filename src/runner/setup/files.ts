// A repository's files as the plan sees them: text by path, with no disk behind it.
import * as v from "valibot";

export type Files = ReadonlyMap<string, string>;

export const OWN_SCRIPT = ".sandbox/setup.sh";

/** With its slash, so the top of the worktree is the empty text. */
export const folderOf = (path: string) => path.slice(0, path.lastIndexOf("/") + 1);
export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
export const depthOf = (path: string) => path.split("/").length - 1;

/** Without what editors on Windows add. */
export const plain = (text: string) => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

const Table = v.fallback(v.record(v.string(), v.unknown()), {});

const Manifest = v.object({
  packageManager: v.fallback(v.string(), ""),
  workspaces: v.optional(v.unknown()),
  scripts: Table,
  dependencies: Table,
  devDependencies: Table,
  require: Table,
  "require-dev": Table,
});

/** Reads package.json or composer.json. A broken one says nothing here, and its package manager will say why. */
export function parseManifest(text = "{}"): v.InferOutput<typeof Manifest> {
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), Manifest), plain(text));
  return parsed.success ? parsed.output : v.parse(Manifest, {});
}
