import { showRepositories } from "../../src/commands/banner.ts";
import { type Config, parseConfig } from "../../src/config/config.ts";
import { isSetting, PORTABLE_NAMES, SANDBOX_PREFIX } from "../../src/config/names.ts";
import { cleanSetting } from "../../src/config/reader.ts";
import type { Settings } from "../../src/config/settings.ts";
import { UserError } from "../../src/errors.ts";
import { type Project, SERVICE_NAME, type Service, type Workspace } from "./survey.ts";

/** The port is fixed so that the domain can name it. The server needs the time to drain and to checkpoint. */
export const DEFAULTS = { PORT: "3000", RAILWAY_DEPLOYMENT_DRAINING_SECONDS: "90" };

export type Target =
  { project: Project; service: Service | undefined } | { name: string; mark: string; workspace: Workspace };

/** What a run will do. It only adds what is missing and sets what the file says, so a second run finishes a first. */
export interface Plan {
  target: Target;
  service: Service | undefined;
  /** The settings of the file that the service lacks, or has another value for. */
  changes: Record<string, string>;
  /** The defaults that the service lacks. */
  defaults: Record<string, string>;
  /** The settings of the file that are about this computer. */
  leftOut: string[];
  /** The names in the file that are no setting. */
  unknown: string[];
  needs: { secret: boolean; railwayToken: boolean; githubToken: boolean };
  /** What the server will make of it all. */
  config: Config;
}

/** Throws if the server would refuse the settings. Only the file counts: a shell's own tokens are never uploaded. */
export function makePlan(target: Target, { file, fromFile }: Settings, newGitHubToken: boolean): Plan {
  if (newGitHubToken && fromFile.GITHUB_TOKEN) {
    throw new UserError(
      `${file} sets GITHUB_TOKEN, which every run uploads. Put the new token there, or take that line out.`,
    );
  }
  const service = "service" in target ? target.service : undefined;
  const present = service?.variables ?? {};
  const has = (name: string) => Boolean(cleanSetting(present[name]) || service?.sealed.includes(name));
  const isPortable = (name: string) => PORTABLE_NAMES.includes(name) || name.startsWith(SANDBOX_PREFIX);
  const written = Object.entries(fromFile);
  const changes = Object.fromEntries(written.filter(([name, value]) => isPortable(name) && present[name] !== value));
  const standIns = { MCP_AUTH_TOKEN: "s".repeat(64), RAILWAY_TOKEN: "r".repeat(36) };
  const set = Object.entries({ ...present, ...changes }).filter(([, value]) => cleanSetting(value));
  return {
    target,
    service,
    changes,
    defaults: Object.fromEntries(Object.entries(DEFAULTS).filter(([name]) => !has(name))),
    leftOut: Object.keys(fromFile).filter((name) => isSetting(name) && !isPortable(name)),
    unknown: Object.keys(fromFile).filter((name) => !isSetting(name)),
    needs: {
      secret: !has("MCP_AUTH_TOKEN"),
      railwayToken: !has("RAILWAY_TOKEN") && !has("RAILWAY_API_TOKEN"),
      githubToken: newGitHubToken || !(has("GITHUB_TOKEN") || changes.GITHUB_TOKEN),
    },
    config: parseConfig({ ...standIns, ...Object.fromEntries(set) }),
  };
}

export function showPlan(plan: Plan, file: string | undefined): string {
  const { target, service, changes, defaults, leftOut, unknown, needs } = plan;
  const changed = Object.keys(changes);
  const steps = [
    "workspace" in target && `make the project ${target.name}, in the workspace ${target.workspace.name}`,
    !service && `make the service ${SERVICE_NAME}`,
    !service?.domain && "give it a public https address",
    needs.secret && "make MCP_AUTH_TOKEN, the secret that you sign in with",
    needs.railwayToken && "make RAILWAY_TOKEN, which reaches only this project, for its sandboxes",
    needs.githubToken && "ask you for GITHUB_TOKEN",
    changed.length > 0 && `set ${changed.join(", ")}, from ${file}`,
    ...Object.entries(defaults).map(([name, value]) => `set ${name}=${value}`),
    "set the health check, and keep the service from sleeping",
    "upload this checkout's server, and deploy it",
    "run doctor, which makes sandboxes for a few minutes and removes them",
  ];
  const lines = [
    "project" in target ? `This updates the project ${target.project.name}. It will:` : "This will:",
    ...steps.filter(Boolean).map((step) => `  - ${step}`),
    leftOut.length > 0 && `Not taken from the file, being for this computer: ${leftOut.join(", ")}`,
    unknown.length > 0 && `Not taken from the file, being no setting: ${unknown.join(", ")}`,
    `Repositories: ${showAllowed(plan)}`,
    "Railway bills you for the service, and for each sandbox while it is awake.",
  ];
  return lines.filter(Boolean).join("\n");
}

function showAllowed({ config, service, changes }: Plan): string {
  const isSealed = service?.sealed.includes("ALLOWED_REPOSITORIES") && !changes.ALLOWED_REPOSITORIES;
  return isSealed
    ? "those in the sealed ALLOWED_REPOSITORIES"
    : showRepositories(config.workspaces.rules.allowed, true);
}
