import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { UserError } from "../../errors.ts";
import { isWithin } from "./tools.ts";

/** What the server keeps from sandboxes, besides its user's home folder. */
export interface Secrets {
  dataDir: string;
  /** The file that was given to `--config`. */
  settingsFile?: string | undefined;
}

/** Where /usr holds settings and people's projects. */
const PRIVATE_IN_USR = ["/usr/etc", "/usr/src", "/usr/local/etc", "/usr/local/src"];
const PROGRAM_FOLDER = /^\/usr\/(s?bin|lib\w*(\/[\w-]+-linux-\w+)?|share|include)$/;

const realPaths = (paths: string[]) => paths.filter(existsSync).map((path) => realpathSync(path));

/**
 * The real paths of the folders to hide. A file of settings takes its folder along: editors leave copies beside it,
 * and a mount on the file alone would come off when one of them replaces the file.
 */
export function findSecrets({ dataDir, settingsFile }: Secrets) {
  const personal = realPaths([homedir(), dataDir]);
  const files = [".env", settingsFile ?? []].flat().filter((file) => existsSync(file) && statSync(file).isFile());
  const settings = realPaths([...files, ...realPaths(files)].map((file) => dirname(file)));
  return { personal, settings, secret: [...personal, ...realPaths(PRIVATE_IN_USR), ...settings] };
}

/** Every path at which a folder would show, if these paths of the host were mounted. A link is mounted as its target. */
export function whereShown(folder: string, mounted: string[]): string[] {
  return mounted.filter(existsSync).flatMap((path) => {
    const real = realpathSync(path);
    return isWithin(folder, real) ? join(path, relative(real, folder)) : [];
  });
}

export function checkHideable(settingsFolders: string[], mounted: string[]): void {
  const needed = realPaths(mounted);
  const shared = settingsFolders.find((folder) => needed.includes(folder) || PROGRAM_FOLDER.test(folder));
  if (!shared) return;
  throw new UserError(
    `The server's settings are in ${shared}, which sandboxes need and could read. Move the file to a folder of its own, and restart the server.`,
  );
}
