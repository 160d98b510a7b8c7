import { hasCode, UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import { unsavedWork } from "./git/unsaved.ts";
import { parseSandboxRef } from "./handle.ts";
import { checkpointNameOf } from "./marker.ts";
import { parseRepository, type Repository, worktreeOf } from "./name.ts";
import type { Site } from "./site.ts";
import { checkAllowed, throughHandle, type Waiting, type Workspace, workspaceIn } from "./workspace.ts";

/** A handle wakes a sleeping sandbox first: only its disk knows whose branch is prepared, and what is unsaved. */
export async function destroy(site: Site, ref: string, discardWork: boolean, waiting: Waiting): Promise<Report> {
  const target = parseSandboxRef(ref, site.settings.rules);
  if ("id" in target) return byId(site, target.id, discardWork, waiting);
  return throughHandle(site, target, waiting, async (workspace) => {
    await seal(site, workspace, discardWork);
    return end(site, workspace.id, target.repository);
  });
}

async function byId(site: Site, id: string, discardWork: boolean, waiting: Waiting): Promise<Report> {
  const { rules } = site.settings;
  // This is the way out for a sandbox that is too broken to answer, unless it could hold a forbidden repository.
  const unlessBroken = (mayGoOn: boolean) => (error: unknown) => {
    if (!mayGoOn || hasCode(error, "gone")) throw error;
  };
  const identity = await site.directory.identify(id).catch(unlessBroken(discardWork && rules.allowed.length === 0));
  const { tenant, disputed } = identity ? checkAllowed(site, identity) : {};
  const repository = tenant?.repository ?? (disputed && parseRepository(disputed, rules.serverUrl));
  if (!repository) return end(site, id, undefined);
  // The checkpoint belongs to the repository's one sandbox, which this need not be.
  const holder = tenant && (site.locator.current(repository) ?? (await site.locator.discover(repository)));
  const workspace = workspaceIn(site, id, { worktree: worktreeOf(repository) }, waiting);
  await seal(site, workspace, discardWork).catch(unlessBroken(discardWork));
  return end(site, id, holder?.info.id === id ? repository : undefined);
}

/** Stops every replica's changes and checkpoints, so that nothing arrives between the look for work and the end. */
async function seal(site: Site, workspace: Workspace, discardWork: boolean): Promise<void> {
  const jobs = await workspace.call("seal", true);
  try {
    const work = discardWork ? [] : await unsavedWork((request) => workspace.call("inspect", request));
    if (work.length > 0 || (jobs.length > 0 && !discardWork)) {
      const lines = [...work, ...jobs.map((job) => `running job ${job}`)].join("\n");
      throw new UserError(
        `The sandbox was kept, because this work exists nowhere else:\n${lines}\n\n` +
          "Finish, commit and push it, or ask the user and then pass discardWork: true.",
      );
    }
  } catch (error) {
    await workspace.call("seal", false).catch(() => {});
    throw error;
  }
  // Waits out a checkpoint that is under way, which would otherwise outlive its deletion.
  await site.channels.save(workspace.id);
}

/** The checkpoint goes first, or a call that finds the sandbox gone would restore it. */
async function end(site: Site, id: string, repository: Repository | undefined): Promise<Report> {
  if (repository) await site.backend.deleteCheckpoint(checkpointNameOf(repository));
  await site.directory.destroy(id);
  return { fields: { status: "destroyed", sandboxId: id } };
}
