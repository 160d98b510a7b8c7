import { once } from "node:events";
import { getRequestListener } from "@hono/node-server";
import type { Config } from "../config.ts";
import { byDeadline } from "../deadline.ts";
import { hasCode, messageOf, UserError } from "../errors.ts";
import type { Site } from "../repository/site.ts";
import { quote } from "../shell.ts";
import { assemble, type Product, type Surroundings } from "./assemble.ts";

/** Longer than the 60 s of Railway's edge, so that the edge is the one to close an idle connection. */
const KEEP_ALIVE_MS = 65_000;
/** Every call answers within this. */
const DRAIN_MS = 45_000;
const RESCUE_RETRY_MS = 60_000;

export async function serve(config: Config, surroundings: Surroundings): Promise<void> {
  const product = await assemble(config, { ...surroundings, onSite: rescue });
  const { log } = product;

  function rescue(site: Site): void {
    site.rescue().catch((error) => {
      log("warn", "Sandboxes could not be checked for unsaved work.", { error: messageOf(error) });
      setTimeout(rescue, RESCUE_RETRY_MS, site).unref();
    });
  }

  const { railway } = config;
  if (railway && !railway.environmentId && railway.allowedProjects.length === 0) await product.site();
  const server = process
    .getBuiltinModule("http")
    .createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, getRequestListener(product.app.fetch));
  await once(server.listen(config.port, config.host), "listening").catch((error) => {
    const advice = hasCode(error, "EADDRINUSE") ? "Stop what is using it, or set PORT." : "Check HOST and PORT.";
    throw new UserError(`Cannot listen on ${config.host}:${config.port} (${messageOf(error)}). ${advice}`);
  });
  const address = server.address();
  process.stderr.write(greeting(config, product, typeof address === "object" && address ? address.port : config.port));
  if (railway?.environmentId) await product.site();
  process.on("unhandledRejection", (error) => log("error", "unhandled rejection", { error: messageOf(error) }));

  await Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
  log("info", "draining");
  const drained = new Promise((resolve) => server.close(resolve));
  // A connection whose call has just been answered is idle, but `close` looks for those only once.
  const sweeper = setInterval(() => server.closeIdleConnections(), 50);
  // The grace may be short, so the checkpoints do not wait for the drain. The second round takes what it changed.
  await Promise.all([product.save(), byDeadline(drained, Date.now() + DRAIN_MS, () => undefined)]);
  await product.save();
  clearInterval(sweeper);
  product.close();
}

function greeting({ http, host, railway, workspaces }: Config, { tokenFile }: Product, port: number): string {
  const local = ["0.0.0.0", "::"].includes(host) ? "localhost" : host.includes(":") ? `[${host}]` : host;
  const url = `${http.publicUrl ?? `http://${local}:${port}`}/mcp`;
  const token = tokenFile ? `$(cat ${quote(tokenFile)})` : "$MCP_AUTH_TOKEN";
  const lines = [
    `railway-sandbox-mcp is listening at ${url}`,
    `  Backend: ${railway ? "Railway" : "local (bubblewrap). Set RAILWAY_TOKEN to use Railway."}`,
    `  Hosts:   ${http.allowedHosts.join(", ")}`,
    `  Token:   ${tokenFile ? `kept in ${tokenFile}` : "MCP_AUTH_TOKEN"}`,
    !workspaces.githubToken && "  Off:     private repositories, pushing and the github_* tools. Set GITHUB_TOKEN.",
    "Connect a client, such as Claude Code:",
    `  claude mcp add --transport http sandbox ${url} --header "Authorization: Bearer ${token}"`,
  ];
  return `${lines.filter(Boolean).join("\n")}\n`;
}
