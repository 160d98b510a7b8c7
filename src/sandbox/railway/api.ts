import { type ConnectOptions, DEFAULT_RAILWAY_GRAPHQL_ENDPOINT, type RailwayClientConfig } from "railway";
import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { Outage, Refusal } from "./failures.ts";
import { remembered } from "./remembered.ts";
import { createSend, type Data } from "./request.ts";
import type { Timing } from "./timing.ts";

export interface ApiSettings {
  token: string;
  graphqlEndpoint: string | undefined;
  wsEndpoint: string | undefined;
}

export type Identity = { kind: "account" } | { kind: "project"; projectId: string; environmentId: string };

/** Stands between the SDK and Railway: it may delay a request, read its answer, or answer it at no cost. */
export type Interceptor = (operation: string, send: () => Promise<Data>) => Promise<Data>;

export type Api = ReturnType<typeof createApi>;

const SLOW_OPERATIONS = ["RailwaySandboxCreate", "RailwaySandboxCheckpointCreate"];

const ProjectToken = v.object({ projectToken: v.object({ projectId: v.string(), environmentId: v.string() }) });

export function createApi({ token, graphqlEndpoint, wsEndpoint }: ApiSettings, timing: Timing) {
  const endpoint = graphqlEndpoint ?? DEFAULT_RAILWAY_GRAPHQL_ENDPOINT;
  let requests = 0;
  const send = createSend(endpoint, token, () => requests++);

  async function ask<T>(kind: Identity["kind"], shape: v.GenericSchema<T>, query: string, variables = {}): Promise<T> {
    const headers = new Headers({ "content-type": "application/json" });
    if (kind === "project") headers.set("project-access-token", token);
    else headers.set("authorization", `Bearer ${token}`);
    const data = await send({ method: "POST", headers, body: JSON.stringify({ query, variables }) }, timing.request);
    if (!v.is(shape, data)) throw new Outage("Railway's answer had an unexpected shape");
    return data;
  }

  const identities = remembered(async (): Promise<Identity> => {
    if (!/^[!-~]+$/.test(token)) {
      throw new UserError("The Railway token holds a space or a stray character. Paste it into RAILWAY_TOKEN again.");
    }
    try {
      const { projectToken } = await ask("project", ProjectToken, "{ projectToken { projectId environmentId } }");
      return { kind: "project", ...projectToken };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await ask("account", v.unknown(), "{ apiToken { workspaces { id } } }");
      return { kind: "account" };
    }
  });
  const identify = () => identities.get("token");

  return {
    identify,
    /** How many have been sent. */
    requests: () => requests,

    /** For what the SDK has no call for. */
    async query<T>(shape: v.GenericSchema<T>, query: string, variables: Record<string, unknown>): Promise<T> {
      return ask((await identify()).kind, shape, query, variables);
    },

    /** What every call of the SDK is given. */
    async options(environmentId: string, intercept: Interceptor = (_, next) => next()): Promise<ConnectOptions> {
      const identity = await identify();
      if (identity.kind === "project" && identity.environmentId !== environmentId) {
        throw new UserError(
          `The server's Railway token is a project token for environment ${identity.environmentId}, and cannot reach ` +
            `${environmentId}. Use that environment (RAILWAY_ENVIRONMENT_ID), or give the server an account token.`,
        );
      }
      const fetch: RailwayClientConfig["fetch"] = async (_url, init = {}) => {
        // The SDK sends no operationName, but its body starts with the query.
        const operation = /(?:query|mutation) (\w+)/.exec(String(init.body))?.[1] ?? "";
        const timeoutMs = SLOW_OPERATIONS.includes(operation) ? timing.slowRequest : timing.request;
        return Response.json({ data: await intercept(operation, () => send(init, timeoutMs)) });
      };
      const authType = identity.kind === "project" ? "project-token" : "bearer";
      return { token, authType, endpoint, tcpProxyWsEndpoint: wsEndpoint, environmentId, fetch, verbose: false };
    },
  };
}
