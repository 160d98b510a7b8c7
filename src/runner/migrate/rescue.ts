import type { Git } from "../git/run.ts";

/** Keeps a commit under a rescue ref, and returns that. The name has the commit's own time, so a repeat makes no twin. */
export async function rescue(git: Git, kind: string, commit: string): Promise<string> {
  const format = ["--no-show-signature", "--format=%cd", "--date=format-local:%Y%m%d-%H%M%S"];
  const time = await git.at(git.cwd, { TZ: "UTC" }).text(["log", "-1", ...format, commit, "--"]);
  const ref = `refs/rescue/${kind}/${time}-${commit.slice(0, 8)}`;
  await git.text(["update-ref", ref, commit]);
  return ref;
}

/** Whether the commit is in the history of none of `holders`, which are arguments of `git rev-list`. */
export async function isOutside(git: Git, commit: string, holders: string[]): Promise<boolean> {
  return (await git.text(["rev-list", "-1", commit, "--not", ...holders, "--"])) !== "";
}

/** The refs that hold a commit, or keep it from being lost. */
export const KEPT = ["--remotes", "--tags", "--glob=refs/rescue"];
