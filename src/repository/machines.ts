import { byDeadline } from "../deadline.ts";
import { UserError } from "../errors.ts";
import { type Report, showDuration } from "../report.ts";
import type { CheckpointInfo, Creation, CreationOptions, SandboxInfo } from "../sandbox/backend.ts";
import { checkNetwork } from "../sandbox/options.ts";
import { CHECKPOINT_PREFIX, type Identity } from "./marker.ts";
import { isAllowed } from "./name.ts";
import type { Site } from "./site.ts";
import { inSandbox, type Waiting } from "./workspace.ts";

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

export async function listMachines(site: Site): Promise<Report> {
  const [live, checkpoints] = await Promise.all([site.directory.live(), site.backend.checkpoints()]);
  await byDeadline(site.directory.survey(live), Date.now() + SURVEY_MS, () => []);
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

function checkpointName(text: string): string {
  const name = text.trim();
  if (name.toLowerCase().startsWith(CHECKPOINT_PREFIX)) {
    throw new UserError(
      `Names that start with ${CHECKPOINT_PREFIX} are a repository's automatic checkpoints: repository_prepare ` +
        "restores one, and sandbox_destroy deletes it. Choose another name for your own.",
    );
  }
  if (/^[A-Za-z0-9][\w.-]{0,62}$/.test(name)) return name;
  throw new UserError(
    "A checkpoint's name is 1 to 63 letters, digits, dots, dashes or underscores, like before-upgrade.",
  );
}

export interface CreateRequest extends CreationOptions {
  checkpoint?: string | undefined;
  forkOf?: string | undefined;
}

export async function createMachine(site: Site, request: CreateRequest, waiting: Waiting): Promise<Report> {
  const { checkpoint, forkOf, ...options } = request;
  const { variables, idleMinutes, allowPrivateNetwork } = site.settings;
  if (checkpoint !== undefined && forkOf !== undefined) throw new UserError("Pass checkpoint or forkOf, not both.");
  checkNetwork(options, allowPrivateNetwork);

  async function create(source: Creation["source"]): Promise<Report> {
    const info = await site.backend.create({ source, options, variables, preferredIdleMinutes: idleMinutes });
    site.directory.remember({ info });
    const idle = info.idleTimeoutMinutes;
    return {
      fields: { sandbox: info.id, ...showNetwork(info) },
      body: idle > 0 ? `It is deleted, with its disk, after ${idle} idle minutes.` : "It stays until sandbox_destroy.",
    };
  }

  if (forkOf === undefined)
    return create(checkpoint === undefined ? undefined : { checkpoint: checkpointName(checkpoint) });
  return inSandbox(site, forkOf, waiting, async (workspace) => {
    await workspace.call("sync", null);
    return create({ forkOf: workspace.id });
  });
}

export interface CheckpointRequest {
  name: string;
  sandbox?: string | undefined;
  replace?: boolean | undefined;
  delete?: boolean | undefined;
}

export async function checkpointMachine(site: Site, request: CheckpointRequest, waiting: Waiting): Promise<Report> {
  const name = checkpointName(request.name);
  if (Boolean(request.delete) === (request.sandbox !== undefined)) {
    throw new UserError("Pass sandbox to save a checkpoint, or delete: true to remove one, but not both.");
  }
  if (request.sandbox === undefined) {
    if (await site.backend.deleteCheckpoint(name)) return { fields: { status: "deleted", checkpoint: name } };
    throw new UserError(`There is no checkpoint ${name}. sandbox_list shows those that exist.`);
  }
  if (!request.replace && (await site.backend.checkpoints()).some((checkpoint) => checkpoint.name === name)) {
    throw new UserError(`The checkpoint ${name} exists. Pass replace: true to overwrite it, or choose another name.`);
  }
  return inSandbox(site, request.sandbox, waiting, async (workspace) => {
    await workspace.call("sync", null);
    await site.backend.checkpoint(workspace.id, name);
    return { fields: { status: "saved", checkpoint: name }, body: "sandbox_create starts a sandbox from it." };
  });
}
