import * as v from "valibot";
import { UserError } from "../../src/errors.ts";
import type { RailwayCli, ServiceIds } from "./railway.ts";

export const SERVICE_NAME = "mcp";

const Named = { id: v.string(), name: v.string() };

function nodes<Entries extends v.ObjectEntries>(entries: Entries) {
  return v.pipe(
    v.object({ edges: v.array(v.object({ node: v.object(entries) })) }),
    v.transform(({ edges }) => edges.map(({ node }) => node)),
  );
}

export const PROJECT_FIELDS = `id name description deletedAt primaryEnvironmentId
  environments { edges { node { id name } } }
  services { edges { node { id name } } }`;

export const Project = v.object({
  ...Named,
  description: v.nullable(v.string()),
  deletedAt: v.nullable(v.string()),
  primaryEnvironmentId: v.nullable(v.string()),
  environments: nodes(Named),
  services: nodes(Named),
});
export type Project = v.InferOutput<typeof Project>;

const Workspace = v.object({ ...Named, projects: nodes(Project.entries) });
export type Workspace = v.InferOutput<typeof Workspace>;

/** What a service has so far. A sealed variable is there, but nobody can read it. */
export interface Service {
  ids: ServiceIds;
  domain: string | undefined;
  variables: Record<string, string>;
  sealed: string[];
}

export interface Account {
  /** The description of a project that this script made for this user. It changes no other, not even a colleague's. */
  mark: string;
  workspaces: Workspace[];
}

/** With `wanted`, only the workspaces that have that name or id. */
export function readAccount(railway: RailwayCli, wanted: string | undefined): Account {
  const projects = `projects(first: 500) { edges { node { ${PROJECT_FIELDS} } } }`;
  const query = `query { me { id workspaces { id name ${projects} } } }`;
  const Me = v.object({ id: v.string(), workspaces: v.array(Workspace) });
  const { me } = railway.api("list your projects", query, {}, { me: Me });
  if (me.workspaces.length === 0) throw new UserError("You have no workspace. Make one at https://railway.com first.");
  const isWanted = ({ id, name }: Workspace) => !wanted || id === wanted || name.toLowerCase() === wanted.toLowerCase();
  const workspaces = me.workspaces.filter(isWanted);
  if (workspaces.length > 0) return { mark: `Made by railway-sandbox-mcp's scripts/deploy, for ${me.id}.`, workspaces };
  throw new UserError(
    `There is no workspace ${wanted}. Yours are: ${me.workspaces.map(({ name }) => name).join(", ")}.`,
  );
}

/** The project of an earlier run, if there is one. */
export function findOurs({ mark, workspaces }: Account, name: string | undefined): Project | undefined {
  const ours = workspaces
    .flatMap(({ projects }) => projects)
    .filter(({ description, deletedAt }) => description?.includes(mark) && !deletedAt)
    .filter((project) => name === undefined || project.name === name);
  if (ours.length <= 1) return ours[0];
  const names = ours.map((project) => project.name).join(", ");
  throw new UserError(`This script has made several projects: ${names}. Choose one with --name, or --workspace.`);
}

export function environmentOf({ name, primaryEnvironmentId, environments }: Project): string {
  const id = primaryEnvironmentId ?? environments[0]?.id;
  if (id) return id;
  throw new UserError(`The project ${name} has no environment. Add one on Railway, then run this again.`);
}

export function findService(railway: RailwayCli, project: Project): Service | undefined {
  const serviceId = project.services.find(({ name }) => name === SERVICE_NAME)?.id;
  if (!serviceId) return undefined;
  return readService(railway, { projectId: project.id, environmentId: environmentOf(project), serviceId });
}

export function readService(railway: RailwayCli, ids: ServiceIds): Service {
  const query = `query ($projectId: String!, $environmentId: String!, $serviceId: String!) {
    variables(projectId: $projectId, environmentId: $environmentId, serviceId: $serviceId)
    domains(projectId: $projectId, environmentId: $environmentId, serviceId: $serviceId) { serviceDomains { domain } }
    environment(id: $environmentId) { variables(first: 500) { edges { node { name serviceId isSealed } } } }
  }`;
  const { variables, domains, environment } = railway.api("read the service", query, ids, {
    variables: v.record(v.string(), v.nullable(v.string())),
    domains: v.object({ serviceDomains: v.array(v.object({ domain: v.string() })) }),
    environment: v.object({
      variables: nodes({ name: v.string(), serviceId: v.nullable(v.string()), isSealed: v.boolean() }),
    }),
  });
  const sealed = environment.variables
    .filter(({ serviceId, isSealed }) => isSealed && serviceId === ids.serviceId)
    .map(({ name }) => name);
  const readable = Object.entries(variables).flatMap(([name, value]) =>
    value === null || sealed.includes(name) ? [] : [[name, value]],
  );
  return { ids, domain: domains.serviceDomains[0]?.domain, variables: Object.fromEntries(readable), sealed };
}
