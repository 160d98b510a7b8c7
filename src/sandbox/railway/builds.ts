import { Sandbox, type SandboxTemplate, SandboxTemplateBuildError, SandboxTimeoutError } from "railway";
import { showDuration } from "../../report.ts";
import { Outage, Refusal, refused, UNAUTHORIZED } from "./failures.ts";
import { createPoller } from "./polls.ts";
import { remembered } from "./remembered.ts";
import type { Data } from "./request.ts";
import type { Options } from "./sandboxes.ts";
import { instructions } from "./template.ts";
import type { Timing } from "./timing.ts";

/** A template, or why there is none. */
export type Build = { template: SandboxTemplate } | { trouble: string; passing?: boolean };

export type Builds = ReturnType<typeof createBuilds>;

/** The build of each region; "" is the default region. Creates that need the same build share one wait. */
export function createBuilds(options: Options, packages: string[], timing: Timing) {
  async function build(region: string): Promise<Build> {
    const template = instructions(packages, region).reduce((recipe, step) => recipe.run(step), Sandbox.template());
    const poll = createPoller(timing.buildPoll);
    let started: Data | undefined;
    const paced = await options(async (operation, send) => {
      if (operation === "RailwaySandboxTemplateBuildStatus") return poll(send);
      // The SDK gives up after five minutes. Asking Railway anew might start the build again, so it is asked once.
      started ??= await send();
      return started;
    });
    const deadline = Date.now() + timing.build;
    do {
      try {
        return { template: await template.build({ ...paced, region: region || undefined }) };
      } catch (error) {
        if (!(error instanceof SandboxTimeoutError)) return explain(error);
      }
    } while (Date.now() < deadline);
    return { trouble: `Railway was still building it after ${showDuration(timing.build)}` };
  }

  const builds = remembered(async (region): Promise<Build> => {
    const built = await build(region);
    // A failure is kept for a while, or every create would wait minutes for the same one.
    if ("trouble" in built) setTimeout(builds.forget, built.passing ? 0 : timing.rebuild, region).unref();
    return built;
  });
  return builds;
}

/** Throws what would stop the plain image too. */
function explain(error: unknown): Build {
  if (error instanceof SandboxTemplateBuildError) return { trouble: "Its build failed, and Railway keeps no log" };
  if (error instanceof Outage) return { trouble: error.what, passing: true };
  if (error instanceof Refusal && !refused(error, UNAUTHORIZED)) return { trouble: error.what };
  throw error;
}
