import { hasCode, UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import { unsavedWork } from "./git/unsaved.ts";
import { type Handle, parseSandboxRef } from "./handle.ts";
import { checkpointNameOf } from "./marker.ts";
import { parseRepository, type Repository, worktreeOf } from "./name.ts";
import type { Site } from "./site.ts";
import { checkAllowed, type Waiting, type Workspace, workIn, workspaceIn } from "./workspace.ts";

export async function destroy(site: Site, ref: string, discardWork: boolean, waiting: Waiting): Promise<Report> {
  const target = parseSandboxRef(ref, site.settings.rules);
  return "id" in target ? byId(site, target.id, discardWork, waiting) : byHandle(site, target, discardWork, waiting);
}

async function byHandle(site: Site, handle: Handle, discardWork: boolean, waiting: Waiting): Promise<Report> {
  const { repository, branch } = handle;
  // A sleeping sandbox is woken only to look for work in it.
  if (discardWork && !(await site.locator.discover(repository))) {
    if (await site.backend.deleteCheckpoint(checkpointNameOf(repository))) return { fields: { status: "destroyed" } };
  }
  const find = () => site.locator.locate(repository);
  return workIn(site, find, async ({ info: { id } }) => {
    const workspace = workspaceIn(site, id, { worktree: worktreeOf(repository), branch }, waiting);
    // Either call checks the handle, since another chat may be at work on another branch.
    await (discardWork ? workspace.call("listJobs", null) : refuseIfUnsaved(workspace));
    return end(site, id, repository);
  });
}

async function byId(site: Site, id: string, discardWork: boolean, waiting: Waiting): Promise<Report> {
  const identity = await site.directory.identify(id).catch((error) => {
    // This is the way out for a sandbox that is too broken to read.
    if (!discardWork || hasCode(error, "gone")) throw error;
  });
  if (identity) checkAllowed(site, identity);
  const { tenant, disputed } = identity ?? {};
  const repository = tenant?.repository ?? (disputed && parseRepository(disputed, site.settings.rules.serverUrl));
  if (repository && !discardWork) {
    await refuseIfUnsaved(workspaceIn(site, id, { worktree: worktreeOf(repository) }, waiting));
  }
  // The checkpoint belongs to the repository's one sandbox, which this need not be.
  const holder =
    tenant && (site.locator.current(tenant.repository) ?? (await site.locator.discover(tenant.repository)));
  return end(site, id, holder?.info.id === id ? tenant?.repository : undefined);
}

async function refuseIfUnsaved(workspace: Workspace): Promise<void> {
  const work = await unsavedWork((request) => workspace.call("inspect", request));
  if (work.length === 0) return;
  throw new UserError(
    `The sandbox was kept, because this work exists nowhere else:\n${work.join("\n")}\n\n` +
      "Commit and push it, or ask the user and then pass discardWork: true.",
  );
}

async function end(site: Site, id: string, repository: Repository | undefined): Promise<Report> {
  await site.directory.destroy(id);
  if (repository) await site.backend.deleteCheckpoint(checkpointNameOf(repository));
  return { fields: { status: "destroyed", sandboxId: id } };
}
