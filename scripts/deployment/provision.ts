import { randomBytes } from "node:crypto";
import * as v from "valibot";
import { UserError } from "../../src/errors.ts";
import { askGitHubToken } from "./github.ts";
import { DEFAULTS, type Plan, type Target } from "./plan.ts";
import type { RailwayCli, ServiceIds } from "./railway.ts";
import { environmentOf, PROJECT_FIELDS, Project, readService, SERVICE_NAME, type Service } from "./survey.ts";
import { askToken, type Terminal } from "./terminal.ts";

export const projectUrl = (projectId: string) => `https://railway.com/project/${projectId}`;

/** Makes what the plan names, and gives the service as Railway then has it. Nothing is deployed yet. */
export async function provision(railway: RailwayCli, terminal: Terminal, plan: Plan): Promise<Service> {
  const ids = plan.service?.ids ?? makeService(railway, projectOf(railway, plan.target));
  if (!plan.service?.domain) makeDomain(railway, ids, plan.service?.variables.PORT ?? DEFAULTS.PORT);
  configure(railway, ids);
  // GitHub shows a token once, so it is asked for only when there is a place for it, and stored at once.
  const githubToken = plan.needs.githubToken && (await askGitHubToken(terminal, plan.config.workspaces.rules));
  if (githubToken) setVariables(railway, ids, { GITHUB_TOKEN: githubToken });
  const variables = {
    ...plan.defaults,
    ...plan.changes,
    ...(plan.needs.secret && { MCP_AUTH_TOKEN: randomBytes(32).toString("hex") }),
    ...(plan.needs.railwayToken && { RAILWAY_TOKEN: await makeToken(railway, terminal, ids) }),
  };
  const names = Object.keys(variables);
  if (names.length > 0) setVariables(railway, ids, variables);

  const service = readService(railway, ids);
  // Railway owns most names that start with RAILWAY_, and a server without its token would only crash.
  const dropped = names.filter((name) => !(name in service.variables) && !service.sealed.includes(name));
  if (dropped.length === 0) return service;
  throw new UserError(`Railway did not keep ${dropped.join(", ")}. Set that by hand, at ${projectUrl(ids.projectId)}`);
}

function projectOf(railway: RailwayCli, target: Target): Project {
  if ("project" in target) return target.project;
  const input = { name: target.name, description: target.mark, workspaceId: target.workspace.id };
  const mutation = `mutation ($input: ProjectCreateInput!) { projectCreate(input: $input) { ${PROJECT_FIELDS} } }`;
  return railway.api("make the project", mutation, { input }, { projectCreate: Project }).projectCreate;
}

function makeService(railway: RailwayCli, project: Project): ServiceIds {
  const place = { projectId: project.id, environmentId: environmentOf(project) };
  const input = { ...place, name: SERVICE_NAME };
  const mutation = "mutation ($input: ServiceCreateInput!) { serviceCreate(input: $input) { id } }";
  const made = railway.api("make the service", mutation, { input }, { serviceCreate: v.object({ id: v.string() }) });
  return { ...place, serviceId: made.serviceCreate.id };
}

/** Before the first deployment, which is told its domain only as it starts. */
function makeDomain(railway: RailwayCli, { environmentId, serviceId }: ServiceIds, port: string): void {
  const input = { environmentId, serviceId, targetPort: Number(port) };
  const mutation = "mutation ($input: ServiceDomainCreateInput!) { serviceDomainCreate(input: $input) { domain } }";
  railway.api("make the address", mutation, { input }, {});
}

/** A server that sleeps takes no checkpoints. */
function configure(railway: RailwayCli, { environmentId, serviceId }: ServiceIds): void {
  const input = { healthcheckPath: "/health", sleepApplication: false };
  const mutation = `mutation ($environmentId: String!, $serviceId: String!, $input: ServiceInstanceUpdateInput!) {
    serviceInstanceUpdate(environmentId: $environmentId, serviceId: $serviceId, input: $input)
  }`;
  railway.api("set the health check", mutation, { environmentId, serviceId, input }, {});
}

/** Railway may not let the CLI's login make tokens. The dashboard always can. */
async function makeToken(railway: RailwayCli, terminal: Terminal, ids: ServiceIds): Promise<string> {
  const input = { projectId: ids.projectId, environmentId: ids.environmentId, name: "railway-sandbox-mcp" };
  const mutation = "mutation ($input: ProjectTokenCreateInput!) { projectTokenCreate(input: $input) }";
  try {
    return railway.api("make a token", mutation, { input }, { projectTokenCreate: v.string() }).projectTokenCreate;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    terminal.say(`${error.message}\nCreate one for production, at ${projectUrl(ids.projectId)}/settings/tokens`);
    const token = await askToken(terminal, "Paste the project token: ");
    if (!token) throw new UserError("The server makes no sandboxes without a project token.");
    return token;
  }
}

function setVariables(railway: RailwayCli, ids: ServiceIds, variables: Record<string, string>): void {
  railway.hide(Object.values(variables));
  const input = { ...ids, variables, skipDeploys: true };
  const mutation = "mutation ($input: VariableCollectionUpsertInput!) { variableCollectionUpsert(input: $input) }";
  railway.api("set the variables", mutation, { input }, {});
}
