import { hasCode, UserError } from "../errors.ts";
import type { Registry } from "../registry/registry.ts";
import type { Report } from "../report.ts";
import { parseRepository, type Repository, type RepositoryRules, worktreeOf } from "../repository.ts";
import type { Channels } from "../sandbox/channels.ts";
import { parseSandboxRef } from "./handle.ts";
import type { Workspace, Workspaces } from "./workspaces.ts";

interface Parts {
  workspaces: Workspaces;
  registry: Pick<Registry, "identify" | "current" | "discover" | "destroy">;
  channels: Pick<Channels, "save">;
  settings: { rules: RepositoryRules };
}

/** A handle wakes a sleeping sandbox first: only its disk knows what is unsaved. */
export async function destroy(ref: string, discardWork: boolean, parts: Parts): Promise<Report> {
  const target = parseSandboxRef(ref, parts.settings.rules);
  if ("id" in target) return byId(target.id, discardWork, parts);
  const workspace = await parts.workspaces.openRepository(target.repository, target.branch);
  const { repository } = workspace.located;
  await seal(workspace, repository, discardWork, parts);
  return end(workspace.id, true, parts);
}

async function byId(id: string, discardWork: boolean, parts: Parts): Promise<Report> {
  const { registry, workspaces, settings } = parts;
  // This is the way out for a sandbox that is too broken to answer, unless it could hold a forbidden repository.
  const unlessBroken = (mayGoOn: boolean) => (error: unknown) => {
    if (!mayGoOn || hasCode(error, "gone")) throw error;
  };
  const identity = await registry.identify(id).catch(unlessBroken(discardWork && settings.rules.allowed.length === 0));
  const { assignment, disputed } = identity ?? {};
  const repository = assignment?.repository ?? (disputed && parseRepository(disputed, settings.rules.serverUrl));
  if (!repository) return end(id, false, parts);
  // The checkpoints belong to the repository's one sandbox, which this need not be.
  const known = registry.current(repository);
  // One that is known may have ended, and been restored by another replica.
  const holder = assignment && (known?.info.id === id ? known : await registry.discover(repository));
  await seal(workspaces.at(id), repository, discardWork, parts).catch(unlessBroken(discardWork));
  return end(id, holder?.info.id === id, parts);
}

function refuseIfAny(work: string[]): void {
  if (work.length === 0) return;
  throw new UserError(
    `The sandbox was kept, because this work exists nowhere else:\n${work.join("\n")}\n\n` +
      "It may be another chat's. Push what belongs in git, never an ignored file, or ask the user and then pass discardWork: true.",
  );
}

/** Stops every replica's changes and checkpoints, so that nothing arrives between the look for work and the end. */
async function seal(workspace: Workspace, repository: Repository, discardWork: boolean, parts: Parts): Promise<void> {
  const look = () => workspace.call("unsavedWork", worktreeOf(repository));
  async function sealUnlessBusy(): Promise<void> {
    const jobs = await workspace.call("seal", true);
    if (!discardWork) refuseIfAny(jobs.map((job) => `running job ${job}`));
  }
  // A first look with no seal, so that a refusal holds up no other chat.
  if (!discardWork) refuseIfAny(await look());
  try {
    await sealUnlessBusy();
    // Waits out a checkpoint that is under way, which would otherwise outlive its deletion. That can outlast a seal.
    await parts.channels.save(workspace.id);
    await sealUnlessBusy();
    if (!discardWork) refuseIfAny(await look());
  } catch (error) {
    await workspace.call("seal", false).catch(() => {});
    throw error;
  }
}

async function end(id: string, holder: boolean, { registry }: Parts): Promise<Report> {
  await registry.destroy(id, { holder });
  return { fields: { status: "destroyed", sandboxId: id } };
}
