import { byDeadline } from "../deadline.ts";
import type { Unfinished } from "../protocol/git.ts";
import type { Registry } from "../registry/registry.ts";
import { repositoryOfCheckpoint } from "../registry/renames.ts";
import { CHECKPOINT_PREFIX } from "../registry/slots.ts";
import { type Report, showDuration } from "../report.ts";
import { isAllowed, type Repository, type RepositoryRules, worktreeOf } from "../repository.ts";
import type { Backend, CheckpointInfo, SandboxInfo } from "../sandbox/backend.ts";
import type { Channels } from "../sandbox/channels.ts";
import { showHandle } from "./handle.ts";

interface Parts {
  registry: Pick<Registry, "live" | "known" | "sleepMinutes" | "identifyReadable">;
  channels: Pick<Channels, "peek" | "isConnected">;
  backend: Pick<Backend, "checkpoints">;
  settings: { rules: RepositoryRules };
  billed: boolean;
}

/** A listing names the repositories that it can learn in this time. */
const IDENTIFY_MS = 10_000;

const SHOWN_BRANCHES = 15;

export function showNetwork({ network, networkProblem, previewUrls }: SandboxInfo): Report["fields"] {
  return {
    network,
    previewUrls: previewUrls.join(" ") || undefined,
    note: networkProblem && `Downloads will fail until the operator mends this: ${networkProblem}.`,
  };
}

/** A line for each branch, with its handle. */
export function showUnfinished(repository: Repository, branches: Unfinished): string[] {
  const shown = branches
    .slice(0, SHOWN_BRANCHES)
    .map(({ branch, work }) => `- ${showHandle({ repository, branch })}: ${work}`);
  const more =
    branches.length > SHOWN_BRANCHES
      ? [`- and ${branches.length - SHOWN_BRANCHES} more, which \`git branch\` shows`]
      : [];
  return [...shown.map((line) => line.replace(/\s+/g, " ")), ...more];
}

/** A look is not a use, so it does not keep the sandbox awake. */
async function unfinishedIn(channels: Parts["channels"], id: string, repository: Repository): Promise<string[]> {
  const asked = channels.peek(id, "unfinishedWork", worktreeOf(repository)).catch(() => undefined);
  const answer = await byDeadline(asked, Date.now() + IDENTIFY_MS, () => undefined);
  return answer ? showUnfinished(repository, answer.reply) : ["- its branches could not be read just now"];
}

export async function listSandboxes({ registry, channels, backend, settings, billed }: Parts): Promise<Report> {
  const [live, checkpoints] = await Promise.all([registry.live(), backend.checkpoints()]);
  await byDeadline(registry.identifyReadable(live), Date.now() + IDENTIFY_MS, () => []);
  const held = live.map(({ id }) => registry.known(id)?.assignment?.repository);
  const describe = async (info: SandboxInfo, repository: Repository | undefined) => {
    const isOpen = repository && isAllowed(repository, settings.rules) && channels.isConnected(info.id);
    const work = isOpen ? await unfinishedIn(channels, info.id, repository) : [];
    return [describeSandbox(settings.rules, info, registry), ...work];
  };
  const sandboxes = await Promise.all(live.map((info, index) => describe(info, held[index])));
  const awake = new Set(held.map((repository) => repository?.key));
  const lines = [...sandboxes.flat(), ...checkpoints.map((one) => describeCheckpoint(settings.rules, one, awake))];
  const billing =
    live.length > 0 && billed ? "Railway bills each live sandbox, in use or not, until it ends." : undefined;
  return {
    fields: { sandboxes: live.length, checkpoints: checkpoints.length, billing },
    body: lines.join("\n") || "(none; repository_prepare or sandbox_create makes one)",
  };
}

function describeSandbox(rules: RepositoryRules, info: SandboxInfo, registry: Parts["registry"]): string {
  const identity = registry.known(info.id);
  const repository = identity?.assignment?.repository;
  const idleMinutes = repository ? registry.sleepMinutes(info.id) : info.idleTimeoutMinutes;
  const facts = [
    repository && (isAllowed(repository, rules) ? repository.key : "a repository that is not allowed"),
    identity?.disputed && "unsigned marker (the operator can run adopt)",
    info.status === "creating" && "starting",
    `age ${showDuration(Date.now() - info.createdAt)}`,
    idleMinutes > 0 ? `${repository ? "sleeps" : "ends"} after ${idleMinutes} idle min` : "never idles out",
    `network ${info.network}${info.networkProblem ? ` (${info.networkProblem})` : ""}`,
    ...info.previewUrls,
  ];
  return `sandbox ${info.id}: ${facts.filter(Boolean).join(", ")}`;
}

function describeCheckpoint(
  rules: RepositoryRules,
  checkpoint: CheckpointInfo,
  awake: Set<string | undefined>,
): string {
  const { name, createdAt } = checkpoint;
  const line = `checkpoint ${name}: age ${showDuration(Date.now() - createdAt)}`;
  if (!name.startsWith(CHECKPOINT_PREFIX)) return line;
  const repository = repositoryOfCheckpoint(checkpoint, rules.serverUrl);
  const isAsleep = repository && !awake.has(repository.key) && isAllowed(repository, rules);
  return `${line}, automatic${isAsleep ? `. ${repository.key} is asleep, and any call for it wakes it` : " (repository_prepare restores it)"}`;
}
