import { at, parse, textAt } from "./json.ts";

const { readFileSync } = process.getBuiltinModule("node:fs");
const { dirname, join } = process.getBuiltinModule("node:path");

export type Env = Record<string, string | undefined>;

export const LINK_NAMES = ["projectId", "environmentId", "serviceId"] as const;
export type Link = { [Name in (typeof LINK_NAMES)[number]]?: string | undefined };

/** The Railway CLI's file for `RAILWAY_ENV`. One that is missing or corrupt holds nothing, as in the CLI. */
export function readCliConfig(home: string, railwayEnv = ""): unknown {
  const name = railwayEnv.trim().toLowerCase();
  const suffix = name === "staging" ? "-staging" : name === "dev" || name === "develop" ? "-dev" : "";
  try {
    return parse(readFileSync(join(home, ".railway", `config${suffix}.json`), "utf8").trim());
  } catch {
    return undefined;
  }
}

export function resolveLink(config: unknown, cwd: string, env: Env): Link {
  const linked = directoryLink(config, cwd);
  const projectId = given(env.RAILWAY_PROJECT_ID);
  if (!projectId) return linked;
  const same = linked.projectId === projectId ? linked : {};
  return {
    projectId,
    environmentId: given(env.RAILWAY_ENVIRONMENT_ID) ?? same.environmentId,
    serviceId: given(env.RAILWAY_SERVICE_ID) ?? same.serviceId,
  };
}

function directoryLink(config: unknown, directory: string): Link {
  const entry = at(config, "projects", directory);
  if (entry === undefined) return dirname(directory) === directory ? {} : directoryLink(config, dirname(directory));
  const id = (key: string) => given(textAt(entry, key));
  // A broken entry still hides its parents' links, which may be to another project.
  if (!id("project")) return {};
  return { projectId: id("project"), environmentId: id("environment"), serviceId: id("service") };
}

/** A blank value counts as unset. */
export function given(value: string | undefined): string | undefined {
  return value?.trim() || undefined;
}
