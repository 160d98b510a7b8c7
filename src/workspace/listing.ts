import { byDeadline } from "../deadline.ts";
import { CHECKPOINT_PREFIX, type Identity } from "../registry/marker.ts";
import type { Registry } from "../registry/registry.ts";
import { type Report, showDuration } from "../report.ts";
import { isAllowed, type RepositoryRules } from "../repository.ts";
import type { Backend, CheckpointInfo, SandboxInfo } from "../sandbox/backend.ts";

interface Parts {
  registry: Pick<Registry, "live" | "known" | "identifyReadable">;
  backend: Pick<Backend, "checkpoints">;
  settings: { rules: RepositoryRules };
  billed: boolean;
}

/** A listing names the repositories that it can learn in this time. */
const IDENTIFY_MS = 10_000;

export function showNetwork({ network, previewUrls }: SandboxInfo): Report["fields"] {
  return {
    network,
    previewUrls: previewUrls.join(" ") || undefined,
    note:
      network === "none"
        ? "Downloads will fail. The operator can install slirp4netns to give it a way out."
        : undefined,
  };
}

export async function listSandboxes({ registry, backend, settings, billed }: Parts): Promise<Report> {
  const [live, checkpoints] = await Promise.all([registry.live(), backend.checkpoints()]);
  await byDeadline(registry.identifyReadable(live), Date.now() + IDENTIFY_MS, () => []);
  const lines = [
    ...live.map((info) => describeSandbox(settings.rules, info, registry.known(info.id))),
    ...checkpoints.map(describeCheckpoint),
  ];
  const billing =
    live.length > 0 && billed ? "Railway bills each live sandbox, in use or not, until it ends." : undefined;
  return {
    fields: { sandboxes: live.length, checkpoints: checkpoints.length, billing },
    body: lines.join("\n") || "(none; repository_prepare or sandbox_create makes one)",
  };
}

function describeSandbox(rules: RepositoryRules, info: SandboxInfo, identity: Identity | undefined): string {
  const repository = identity?.assignment?.repository;
  const facts = [
    repository && (isAllowed(repository, rules) ? repository.key : "a repository that is not allowed"),
    identity?.disputed && "unsigned marker (the operator can run adopt)",
    info.status === "creating" && "starting",
    `age ${showDuration(Date.now() - info.createdAt)}`,
    info.idleTimeoutMinutes > 0 ? `ends after ${info.idleTimeoutMinutes} idle min` : "never idles out",
    `network ${info.network}`,
    ...info.previewUrls,
  ];
  return `sandbox ${info.id}: ${facts.filter(Boolean).join(", ")}`;
}

function describeCheckpoint({ name, createdAt }: CheckpointInfo): string {
  const automatic = name.startsWith(CHECKPOINT_PREFIX) ? ", automatic (repository_prepare restores it)" : "";
  return `checkpoint ${name}: age ${showDuration(Date.now() - createdAt)}${automatic}`;
}
