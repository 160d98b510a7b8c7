import { existsSync, lstatSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { hasCode, UserError } from "../../errors.ts";

export function resolvePath(path: string, cwd: string): string {
  if (path.includes("\0")) throw new UserError("A path cannot hold a NUL character. Remove it.");
  return resolve(cwd, path === "~" || path.startsWith("~/") ? homedir() + path.slice(1) : path);
}

/** Where a write to `path` lands once every symlink is followed, even if nothing is there yet. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error;
  }
  const parent = realPath(dirname(path));
  return isSymlink(path) ? realPath(resolve(parent, readlinkSync(path))) : join(parent, basename(path));
}

/** True of a dangling symlink too. */
export function isOnDisk(path: string): boolean {
  return existsSync(path) || (existsSync(`${dirname(path)}/`) && isSymlink(path));
}

export function isSymlink(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
}

/** Undefined when nothing is there. Anything but a regular file is refused, since opening it could block for ever. */
export function statFile(path: string): Stats | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isFile()) return stats;
  if (stats.isDirectory()) throw new UserError(`${path} is a directory. Name a file; sandbox_list_files shows them.`);
  const kind = stats.isFIFO() ? "a FIFO (named pipe)" : stats.isSocket() ? "a socket" : "a device";
  throw new UserError(`${path} is ${kind}, not a regular file. Use sandbox_exec for it.`);
}

export function notFound(path: string): UserError {
  return new UserError(
    `${path} does not exist. With a handle, a path with no leading / starts at the worktree. To find it, call ` +
      `sandbox_list_files with no path and the glob ${JSON.stringify(`*${basename(path)}*`)}.`,
  );
}
