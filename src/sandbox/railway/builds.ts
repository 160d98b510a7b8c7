import { Sandbox, type SandboxTemplate, SandboxTemplateBuildError, SandboxTimeoutError } from "railway";
import { UserError } from "../../errors.ts";
import { showDuration } from "../../report.ts";
import { createPoller } from "./polls.ts";
import { remembered } from "./remembered.ts";
import type { Options } from "./sandboxes.ts";
import { instructions } from "./template.ts";
import type { Timing } from "./timing.ts";

/** The built template of each region; "" is the default region. Creates that need the same build share one wait. */
export function createBuilds(options: Options, packages: string[], timing: Timing) {
  return remembered(async (region): Promise<SandboxTemplate> => {
    const template = instructions(packages, region).reduce((recipe, step) => recipe.run(step), Sandbox.template());
    const poll = createPoller(timing.buildPoll);
    const paced = await options((operation, send) =>
      operation === "RailwaySandboxTemplateBuildStatus" ? poll(send) : send(),
    );
    const deadline = Date.now() + timing.build;
    do {
      try {
        return await template.build({ ...paced, region: region || undefined });
      } catch (error) {
        if (error instanceof SandboxTemplateBuildError) throw buildFailed(packages);
        // The SDK gives up after five minutes. The build goes on, and asking for it again joins it.
        if (!(error instanceof SandboxTimeoutError)) throw error;
      }
    } while (Date.now() < deadline);
    throw new UserError(
      `Railway is still building the sandbox template after ${showDuration(timing.build)}. Try again later.`,
    );
  });
}

function buildFailed(packages: string[]): UserError {
  const check = packages.length > 0 ? `Check that SANDBOX_PACKAGES (${packages.join(", ")}) are Debian packages. ` : "";
  return new UserError(
    `Railway failed to build the sandbox template, and keeps no log of it. No sandbox was created. ${check}` +
      "Try again, since a package mirror may have been down.",
  );
}
