import type { Backend } from "../backend.ts";
import { type ApiSettings, createApi } from "./api.ts";
import { createBackend } from "./backend.ts";
import { createResolver, type ScopeSettings } from "./scope.ts";
import { TIMING, type Timing } from "./timing.ts";

export interface RailwaySettings extends ApiSettings, ScopeSettings {
  /** Debian packages to add to the template. */
  packages: string[];
}

export type Railway = ReturnType<typeof createRailway>;

/** Makes no request until it is used. */
export function createRailway(settings: RailwaySettings, timing: Timing = TIMING) {
  const api = createApi(settings, timing);
  const backends = new Map<string, Backend>();
  return {
    /** The same backend, with what it has learned, for the same environment. */
    backend(environmentId: string): Backend {
      const backend =
        backends.get(environmentId) ??
        createBackend((intercept) => api.options(environmentId, intercept), settings.packages, timing);
      backends.set(environmentId, backend);
      return backend;
    },
    resolveEnvironment: createResolver(api, settings),
    identify: api.identify,
  };
}
