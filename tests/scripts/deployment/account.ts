import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { buildSchema, graphql } from "graphql";
import { onTestFinished } from "vitest";
import { startCli } from "./railway-cli.ts";

/** The part of Railway's API that a deployment needs, with its real names and types. Anything else is refused. */
const SCHEMA = buildSchema(`
  scalar EnvironmentVariables
  ${["Project", "Environment", "Service", "Variable"]
    .map((type) => `type ${type}Edge { node: ${type}! } type ${type}s { edges: [${type}Edge!]! }`)
    .join("\n")}
  type User { id: ID! workspaces: [Workspace!]! }
  type Workspace { id: ID! name: String! projects(first: Int): Projects! }
  type Project {
    id: ID! name: String! description: String deletedAt: String primaryEnvironmentId: String
    environments: Environments! services: Services!
  }
  type Environment { id: ID! name: String! variables(first: Int): Variables! }
  type Service { id: ID! name: String! }
  type Variable { name: String! serviceId: String isSealed: Boolean! }
  type ServiceDomain { domain: String! }
  type AllDomains { serviceDomains: [ServiceDomain!]! }
  type Deployment { status: String! }
  input ProjectCreateInput { name: String description: String workspaceId: String }
  input ServiceCreateInput { projectId: String! environmentId: String name: String }
  input ServiceDomainCreateInput { environmentId: String! serviceId: String! targetPort: Int }
  input ServiceInstanceUpdateInput { healthcheckPath: String sleepApplication: Boolean }
  input ProjectTokenCreateInput { projectId: String! environmentId: String! name: String! }
  input VariableCollectionUpsertInput {
    projectId: String! environmentId: String! serviceId: String variables: EnvironmentVariables! skipDeploys: Boolean
  }
  type Query {
    me: User!
    environment(id: String!): Environment!
    variables(projectId: String!, environmentId: String!, serviceId: String): EnvironmentVariables!
    domains(projectId: String!, environmentId: String!, serviceId: String!): AllDomains!
    deployment(id: String!): Deployment!
  }
  type Mutation {
    projectCreate(input: ProjectCreateInput!): Project!
    serviceCreate(input: ServiceCreateInput!): Service!
    serviceDomainCreate(input: ServiceDomainCreateInput!): ServiceDomain!
    serviceInstanceUpdate(environmentId: String, serviceId: String!, input: ServiceInstanceUpdateInput!): Boolean!
    projectTokenCreate(input: ProjectTokenCreateInput!): String!
    variableCollectionUpsert(input: VariableCollectionUpsertInput!): Boolean!
  }
`);

const edges = (nodes) => ({ edges: nodes.map((node) => ({ node })) });

/**
 * A Railway account behind the stand-in CLI. `railway up` really starts the built server, with the service's variables,
 * on the world's fake Railway. The service's domain is a loopback port that leads to it.
 */
export async function startAccount(world) {
  const account = {
    version: "5.43.1",
    userId: "user-1",
    isSignedIn: true,
    workspaces: [{ id: "workspace-1", name: "Personal" }],
    projects: [],
    services: [],
    /** What the next looks at a deployment see, before SUCCESS. */
    statuses: [],
    /** Makes an operation fail, once: `{ serviceCreate: { message, after } }`. With `after` it takes effect first. */
    faults: {},
    /** Variables that Railway takes, and does not keep. */
    reserved: [],
    calls: [],
    mutations: [],
    uploaded: [],
    server: undefined,
  };
  const { environmentId } = world.railway;
  const serviceOf = ({ serviceId }) => account.services.find(({ id }) => id === serviceId);
  const showProject = (project) => ({
    ...project,
    primaryEnvironmentId: environmentId,
    environments: edges([{ id: environmentId, name: "production" }]),
    services: edges(account.services.filter(({ projectId }) => projectId === project.id)),
  });
  const projectsIn = (id) => edges(account.projects.filter(({ workspaceId }) => workspaceId === id).map(showProject));
  const add = (list, fields) => list[list.push({ id: randomUUID(), ...fields }) - 1];
  // Every request of the server's and of doctor's goes to loopback.
  const { RAILWAY_GRAPHQL_ENDPOINT, RAILWAY_TCP_PROXY_WS_ENDPOINT, GITHUB_SERVER_URL, GITHUB_API_URL } = world.env;
  const loopback = { RAILWAY_GRAPHQL_ENDPOINT, RAILWAY_TCP_PROXY_WS_ENDPOINT, GITHUB_SERVER_URL, GITHUB_API_URL };

  const queries = {
    me: () => ({
      id: account.userId,
      workspaces: account.workspaces.map((workspace) => ({ ...workspace, projects: projectsIn(workspace.id) })),
    }),
    environment: () => ({
      variables: edges(
        account.services.flatMap(({ id, variables, sealed }) =>
          Object.keys(variables).map((name) => ({ name, serviceId: id, isSealed: sealed.includes(name) })),
        ),
      ),
    }),
    variables(ids) {
      const { variables, sealed } = serviceOf(ids);
      return {
        ...loopback,
        ...Object.fromEntries(Object.entries(variables).filter(([name]) => !sealed.includes(name))),
      };
    },
    domains: (ids) => ({ serviceDomains: serviceOf(ids).domains }),
    deployment: () => ({ status: account.statuses.shift() ?? "SUCCESS" }),
  };
  const mutations = {
    projectCreate: ({ input }) => showProject(add(account.projects, input)),
    serviceCreate: ({ input }) => add(account.services, { ...input, variables: {}, sealed: [], domains: [] }),
    serviceDomainCreate: ({ input }) => add(serviceOf(input).domains, { ...input, domain }),
    serviceInstanceUpdate: (args) => Boolean(Object.assign(serviceOf(args), args.input)),
    projectTokenCreate: () => world.railway.tokens.project,
    variableCollectionUpsert({ input }) {
      if (!input.skipDeploys) throw new Error("That would deploy a service that has no code yet");
      const kept = Object.entries(input.variables).filter(([name]) => !account.reserved.includes(name));
      return Boolean(Object.assign(serviceOf(input).variables, Object.fromEntries(kept)));
    },
  };
  const withFaults = (name, resolve) => (args) => {
    const fault = account.faults[name];
    delete account.faults[name];
    if (name in mutations) account.mutations.push(name);
    const result = fault && !fault.after ? undefined : resolve(args);
    // Like a GraphQL server's own errors, it quotes its input.
    if (fault) throw new Error(`${fault.message}: ${JSON.stringify(args)}`);
    return result;
  };
  const resolvers = Object.entries({ ...queries, ...mutations });
  const rootValue = Object.fromEntries(resolvers.map(([name, resolve]) => [name, withFaults(name, resolve)]));

  async function api({ positionals: [source], stdin }) {
    const result = await graphql({ schema: SCHEMA, source, rootValue, variableValues: JSON.parse(stdin) });
    const failure = result.errors && { code: 1, stderr: "Railway API returned 1 GraphQL error(s)" };
    return { stdout: JSON.stringify(result), ...failure };
  }

  async function up({ values, cwd }) {
    const service = serviceOf({ serviceId: values.service });
    if (service?.projectId !== values.project || values.environment !== environmentId) {
      return { code: 1, stderr: "Service not found" };
    }
    account.uploaded = readdirSync(cwd, { recursive: true });
    await account.server?.kill();
    const unset = { MCP_AUTH_TOKEN: "", RAILWAY_TOKEN: "", GITHUB_TOKEN: "" };
    account.server = await world.start({ ...unset, ...service.variables, PORT: "0" });
    return { stdout: JSON.stringify({ deploymentId: randomUUID(), logsUrl: "https://railway.invalid/logs" }) };
  }

  async function answer(call) {
    account.calls.push(call);
    if (call.command === "--version") return { stdout: `railway ${account.version}\n` };
    if (call.command === "login") account.isSignedIn = true;
    if (!account.isSignedIn || call.projectToken) return { code: 1, stderr: "Unauthorized. Please login." };
    if (call.command === "whoami") return { stdout: JSON.stringify({ name: null, email: "me@example.com" }) };
    return call.command === "login" ? {} : { api, up }[call.command](call);
  }

  async function forward(request, response) {
    const body = JSON.stringify(await json(request));
    const headers = { authorization: request.headers.authorization ?? "" };
    const reply = account.server && (await fetch(account.server.url, { method: "POST", headers, body }));
    response.writeHead(reply?.status ?? 502).end(await reply?.text());
  }

  const edge = createServer(forward);
  await once(edge.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    edge.close();
    edge.closeAllConnections();
  });
  const domain = `127.0.0.1:${edge.address().port}`;

  const PATH = [await startCli(answer), dirname(process.execPath), process.env.PATH].join(":");
  return Object.assign(account, { env: { PATH, HOME: world.home } });
}
