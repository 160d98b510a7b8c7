import * as v from "valibot";
import { UserError } from "../../errors.ts";
import type { Api } from "./api.ts";
import { refused } from "./failures.ts";
import { remembered } from "./remembered.ts";

export interface Scope {
  projectId?: string | undefined;
  environmentId?: string | undefined;
}

export interface ScopeSettings {
  environmentId: string | undefined;
  /** Project ids, or `["*"]`. */
  allowedProjects: string[];
}

const Environment = v.object({ environment: v.object({ projectId: v.string() }) });
const Project = v.object({ project: v.object({ primaryEnvironmentId: v.nullable(v.string()) }) });
const Environments = v.object({
  environments: v.object({ edges: v.array(v.object({ node: v.object({ id: v.string(), name: v.string() }) })) }),
});

const clean = (id: string | undefined) => id?.trim().toLowerCase() || undefined;

/** The ids of a project's environments that the token reaches. */
export async function environmentsOf(api: Api, projectId: string): Promise<string[]> {
  const id = clean(projectId);
  const identity = await api.identify();
  if (identity.kind === "project") return identity.projectId === id ? [identity.environmentId] : [];
  const query = "query ($id: String!) { environments(projectId: $id) { edges { node { id name } } } }";
  return (await api.query(Environments, query, { id })).environments.edges.map(({ node }) => node.id);
}

/** Decides which environment a call's sandboxes live in. */
export function createResolver(api: Api, settings: ScopeSettings): (scope: Scope) => Promise<string> {
  const allowed = settings.allowedProjects.map(clean);

  async function lookUp<T>(what: string, id: string, shape: v.GenericSchema<T>, field: string): Promise<T> {
    await api.identify();
    try {
      return await api.query(shape, `query ($id: String!) { ${field} }`, { id });
    } catch (error) {
      if (!refused(error, /not authorized|not found/i)) throw error;
      throw new UserError(`The server's Railway token sees no ${what} ${id}. Check the id, and the token's access.`);
    }
  }

  const projects = remembered(async (id) => {
    const identity = await api.identify();
    if (identity.kind === "project" && identity.environmentId === id) return identity.projectId;
    return (await lookUp("environment", id, Environment, "environment(id: $id) { projectId }")).environment.projectId;
  });

  const primaries = remembered(async (id) => {
    const { project } = await lookUp("project", id, Project, "project(id: $id) { primaryEnvironmentId }");
    if (project.primaryEnvironmentId) return project.primaryEnvironmentId;
    const field = "environments(projectId: $id, isEphemeral: false) { edges { node { id name } } }";
    const all = (await lookUp("project", id, Environments, field)).environments.edges.map(({ node }) => node);
    const primary = all.length === 1 ? all[0] : all.find(({ name }) => name === "production");
    if (!primary) throw new UserError(`Project ${id} has no primary environment. Name one with environmentId.`);
    return primary.id;
  });

  function allow(projectId: string): string {
    if (allowed.includes("*") || allowed.includes(projectId)) return projectId;
    throw new UserError(
      `Project ${projectId} is not in this server's ALLOWED_PROJECTS. ` +
        "Leave out projectId and environmentId, or ask the operator to add it.",
    );
  }

  async function byDefault(): Promise<string> {
    if (settings.environmentId) return settings.environmentId;
    const identity = await api.identify();
    if (identity.kind === "project") return identity.environmentId;
    const instead = allowed.length > 0 ? "Name a projectId, or set" : "Set";
    throw new UserError(`An account token names no environment. ${instead} RAILWAY_ENVIRONMENT_ID on the server.`);
  }

  return async (scope) => {
    const projectId = clean(scope.projectId);
    const environmentId = clean(scope.environmentId);
    if (!environmentId) return projectId ? primaries.get(allow(projectId)) : byDefault();
    if (projectId) allow(projectId);
    const owner = await projects.get(environmentId);
    if (projectId && owner !== projectId) {
      throw new UserError(
        `Environment ${environmentId} is not in project ${projectId}. Correct one of them, or leave out environmentId.`,
      );
    }
    allow(owner);
    return environmentId;
  };
}
