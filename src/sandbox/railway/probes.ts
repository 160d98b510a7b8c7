import type { CreateOptions, Sandbox } from "railway";
import * as v from "valibot";
import type { Api } from "./api.ts";
import type { Builds } from "./builds.ts";
import type { Gateway } from "./gateway.ts";

export interface ProbeParts {
  builds: Builds;
  gateway: Gateway;
  bare(wanted: CreateOptions): Promise<Sandbox>;
}

const Listing = v.object({
  sandboxes: v.object({
    edges: v.array(v.object({ node: v.object({ id: v.string() }) })),
    pageInfo: v.object({ hasNextPage: v.boolean() }),
  }),
});
const LISTING = `query ($environmentId: String!, $active: Boolean) {
  sandboxes(environmentId: $environmentId, active: $active) { edges { node { id } } pageInfo { hasNextPage } }
}`;

export type Probes = ReturnType<typeof createProbes>;

/** For doctor: Railway's own answers to what the backend works around. */
export function createProbes(api: Api, environmentId: string, { builds, gateway, bare }: ProbeParts) {
  return {
    requests: api.requests,
    lastRefusal: gateway.lastRefusal,

    /** Builds the template. Resolves to why there is none, if so. */
    async templateTrouble(): Promise<string | undefined> {
      const build = await builds.get("");
      return "trouble" in build ? build.trouble : undefined;
    },

    /** Resolves to the id of a sandbox from the plain image, whose variables were sent under these very names. */
    createPlain: async (env: Record<string, string>, idleTimeoutMinutes: number) =>
      (await bare({ env, idleTimeoutMinutes })).id,

    async firstPage(active?: true): Promise<{ ids: string[]; hasMore: boolean }> {
      const { sandboxes } = await api.query(Listing, LISTING, { environmentId, active });
      return { ids: sandboxes.edges.map(({ node }) => node.id), hasMore: sandboxes.pageInfo.hasNextPage };
    },
  };
}
