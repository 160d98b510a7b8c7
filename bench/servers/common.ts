import { serve } from "@hono/node-server";
import { fileTools } from "../../src/tools/files.ts";
import { githubTools } from "../../src/tools/github.ts";
import { jobTools } from "../../src/tools/jobs.ts";
import { repositoryTools } from "../../src/tools/repository.ts";
import { sandboxTools } from "../../src/tools/sandboxes.ts";

/** The real definitions. Each server gives them all a handler that answers with the `command` argument. */
export const tools = [...sandboxTools, ...jobTools, ...fileTools, ...repositoryTools, ...githubTools];

export function listen(fetch) {
  serve({ fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
    console.error(`listening at http://127.0.0.1:${port}/mcp`),
  );
}
