import { UserError } from "../errors.ts";
import { allowedRepository } from "./name.ts";
import type { Site } from "./site.ts";

/** Signs a sandbox's marker on the operator's word. Resolves to the repository's key. */
export async function adopt(site: Site, id: string, name: string): Promise<string> {
  const repository = allowedRepository(name, site.settings.rules);
  const { info, tenant, disputed } = await site.directory.read(id);
  const holds = tenant?.repository.key ?? disputed;
  if (holds !== repository.key) {
    throw new UserError(
      `Sandbox ${id} holds ${holds ?? "no repository"}, not ${repository.key}. Copy the command from the error ` +
        "that repository_prepare gave.",
    );
  }
  const sightings = await site.directory.survey(await site.directory.live(), repository.key);
  const rival = sightings.find((other) => other.info.id !== id && other.tenant?.repository.key === repository.key);
  if (rival) throw new UserError(`${repository.key} already has the sandbox ${rival.info.id}. Destroy one of the two.`);
  // The options in an unsigned marker could be anyone's, so only what the backend reports is kept.
  const options = tenant?.options ?? (info.network === "PRIVATE" ? { networkIsolation: info.network } : {});
  await site.locator.mark(info, { repository, options, marked: false });
  return repository.key;
}
