import { byDeadline } from "../deadline.ts";
import { type Report, showDuration } from "../report.ts";
import type { CheckpointInfo, SandboxInfo } from "../sandbox/backend.ts";
import { CHECKPOINT_PREFIX, type Identity } from "./marker.ts";
import { isAllowed } from "./name.ts";
import type { Site } from "./site.ts";

/** A listing names the repositories that it can learn in this time. */
const SURVEY_MS = 10_000;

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

export async function listSandboxes(site: Site): Promise<Report> {
  const [live, checkpoints] = await Promise.all([site.directory.live(), site.backend.checkpoints()]);
  await byDeadline(site.directory.glance(live), Date.now() + SURVEY_MS, () => []);
  const lines = [
    ...live.map((info) => describeSandbox(site, info, site.directory.known(info.id))),
    ...checkpoints.map(describeCheckpoint),
  ];
  const billing =
    live.length > 0 && site.billed ? "Railway bills each live sandbox, in use or not, until it ends." : undefined;
  return {
    fields: { sandboxes: live.length, checkpoints: checkpoints.length, billing },
    body: lines.join("\n") || "(none; repository_prepare or sandbox_create makes one)",
  };
}

function describeSandbox(site: Site, info: SandboxInfo, identity: Identity | undefined): string {
  const repository = identity?.tenant?.repository;
  const facts = [
    repository && (isAllowed(repository, site.settings.rules) ? repository.key : "a repository that is not allowed"),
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
