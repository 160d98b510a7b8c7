import { type ApiSettings, createApi } from "./api.ts";
import { createBackend } from "./backend.ts";
import { createProbes } from "./probes.ts";
import { createResolver, environmentsOf, type ScopeSettings } from "./scope.ts";
import { TIMING, type Timing } from "./timing.ts";

export interface RailwaySettings extends ApiSettings, ScopeSettings {
  /** Packages for apt to add to the template. */
  packages: string[];
}

export type Railway = ReturnType<typeof createRailway>;

/** Makes no request until it is used. */
export function createRailway(settings: RailwaySettings, timing: Timing = TIMING) {
  const api = createApi(settings, timing);
  const environments = new Map<string, ReturnType<typeof createBackend>>();

  function environmentOf(id: string) {
    const environment =
      environments.get(id) ?? createBackend((intercept) => api.options(id, intercept), settings.packages, timing);
    environments.set(id, environment);
    return environment;
  }

  return {
    /** The same backend, with what it has learned, for the same environment. */
    backend: (environmentId: string) => environmentOf(environmentId).backend,
    probes: (environmentId: string) => createProbes(api, environmentId, environmentOf(environmentId).probeParts),
    resolveEnvironment: createResolver(api, settings),
    environmentsOf: (projectId: string) => environmentsOf(api, projectId),
    identify: api.identify,
  };
}
