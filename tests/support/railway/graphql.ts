import { randomUUID } from "node:crypto";
import { ApiError, isLive } from "./platform.ts";
import { NOT_RUNNING, turnsAway, withQuirks } from "./quirks.ts";

const FIELDS = "id status networkIsolation domains environmentId region idleTimeoutMinutes createdAt".split(" ");
export const view = (sandbox) => Object.fromEntries(FIELDS.map((field) => [field, sandbox[field]]));
const checkpointView = ({ id, key, environmentId, createdAt }) => ({ id, key, environmentId, createdAt });
const buildView = ({ id, status, environmentId }) => ({ id, status, environmentId });

/** An operation goes by the field that it asks for. The query that shares a mutation's field gets a name of its own. */
export function operationOf(query) {
  const field = /\{\s*(\w+)/.exec(query)[1];
  const isPoll = field === "sandboxTemplateBuild" && !query.startsWith("mutation");
  return { field, operation: isPoll ? "sandboxTemplateBuildStatus" : field };
}

/** Returns what answers an operation. `grants` receives each shell token that is minted. */
export function createResolvers({ platform, projects, tokens, grants, options }) {
  const [home] = projects;
  const quirky = withQuirks(platform, options);
  const projectOf = (environmentId) => projects.find((it) => it.environments.some(({ id }) => id === environmentId));

  function find({ environmentId, id }) {
    const sandbox = platform.sandboxes.get(id);
    return sandbox?.environmentId === environmentId ? sandbox : undefined;
  }

  function project(id, kind) {
    const found = projects.find((it) => it.id === id);
    if (!found || (kind === "project" && found !== home)) throw new ApiError("Not Authorized");
    return found;
  }

  const resolvers = {
    projectToken: () => ({ projectId: home.id, environmentId: home.environments[0].id }),
    apiToken: () => ({ workspaces: [{ id: "workspace" }] }),
    project: ({ id }, kind) => ({ primaryEnvironmentId: project(id, kind).primaryEnvironmentId }),
    environment: ({ id }, kind) => ({ projectId: project(projectOf(id)?.id, kind).id }),
    environments: ({ id }, kind) => ({ edges: project(id, kind).environments.map((node) => ({ node })) }),

    sandbox: (variables) => (find(variables) ? view(find(variables)) : null),
    sandboxes(variables) {
      const { page, pageInfo } = quirky.list(variables);
      return { edges: page.map((it) => ({ node: view(it) })), pageInfo };
    },
    sandboxCreate: async ({ input }) => view(await quirky.create(input)),
    async sandboxDestroy(variables) {
      const sandbox = find(variables);
      if (!sandbox) return null;
      if (!isLive(sandbox)) throw new ApiError("Sandbox not found");
      await quirky.destroy(sandbox);
      return view(sandbox);
    },
    sandboxHeartbeat(variables) {
      const sandbox = find(variables);
      if (!sandbox) return null;
      platform.touch(sandbox);
      return view(sandbox);
    },
    generateShellToken({ input: { environmentId, instanceId: id, scope } }) {
      const sandbox = find({ environmentId, id });
      if (!sandbox || (!isLive(sandbox) && options.goneAt === "token")) throw new ApiError("Sandbox not found");
      if (turnsAway(options, sandbox, "token")) throw new ApiError(NOT_RUNNING);
      const token = `shell.${randomUUID()}`;
      grants.set(token, { sandbox, scope });
      return token;
    },

    sandboxCheckpoints: ({ environmentId }) =>
      platform.inEnvironment(platform.checkpoints, environmentId).map(checkpointView),
    sandboxCheckpointCreate: async ({ environmentId, sandboxId, name }) =>
      checkpointView(await quirky.checkpoint(environmentId, sandboxId, name)),
    sandboxCheckpointDelete({ environmentId, id }) {
      if (!platform.deleteCheckpoint(environmentId, id)) throw new ApiError("Sandbox checkpoint not found");
      return true;
    },
    sandboxTemplateBuild: async ({ environmentId, input }) => buildView(await quirky.build(environmentId, input)),
    sandboxTemplateBuildStatus: ({ environmentId, id }) => buildView(platform.builds.get(`${environmentId}/${id}`)),
  };

  function authorize(operation, variables, headers) {
    let kind;
    if (headers["project-access-token"] === tokens.project) kind = "project";
    if (headers.authorization === `Bearer ${tokens.account}`) kind = "account";
    if (options.deadToken) kind = undefined;
    if (operation === "projectToken" && kind !== "project") throw new ApiError("Project Token not found");
    const environmentId = variables.environmentId ?? variables.input?.environmentId;
    const reaches = kind === "project" ? environmentId === home.environments[0].id : projectOf(environmentId);
    if (!kind || (environmentId && !reaches)) throw new ApiError("Not Authorized");
    return kind;
  }

  return async ({ query, variables = {} }, headers) => {
    const { field, operation } = operationOf(query);
    try {
      const kind = authorize(operation, variables, headers);
      return { data: { [field]: await resolvers[operation](variables, kind) } };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return errorBody(error.message);
    }
  };
}

export function errorBody(message) {
  return { data: null, errors: [{ message, extensions: { code: "INTERNAL_SERVER_ERROR" } }] };
}
