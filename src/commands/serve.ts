import { once } from "node:events";
import { getRequestListener } from "@hono/node-server";
import type { Config } from "../config/config.ts";
import { byDeadline } from "../deadline.ts";
import { hasCode, messageOf, UserError } from "../errors.ts";
import type { Registry } from "../registry/registry.ts";
import { Refusal } from "../sandbox/railway/failures.ts";
import { assemble, type Product, type Surroundings } from "./assemble.ts";
import { banner, type Start } from "./banner.ts";
import { reopenProject } from "./reopen.ts";
import { stopRequested } from "./signals.ts";

/** Longer than the 60 s of Railway's edge, so that the edge is the one to close an idle connection. */
const KEEP_ALIVE_MS = 65_000;
/** Every call answers within this. */
const DRAIN_MS = 45_000;
const RETRY_MS = 60_000;
/** The longest that the start waits for Railway. */
const IDENTIFY_MS = 3000;

export async function serve(
  config: Config,
  surroundings: Surroundings,
  launch: Pick<Start, "settings" | "program">,
): Promise<void> {
  // Left to grow, V8's young generation keeps some 100 MB of a relayed transfer's garbage.
  process.getBuiltinModule("v8").setFlagsFromString("--semi-space-growth-factor=1");
  const product = await assemble(config, { ...surroundings, onRegistry: rescue });
  const { log } = product;

  function rescue(registry: Registry): void {
    lookAfter(registry.rescue);
  }

  function lookAfter(check: () => Promise<void>, pause = RETRY_MS / 8): void {
    check().catch((error) => {
      log("warn", "Sandboxes could not be checked for unsaved work.", { error: messageOf(error) });
      // Each try costs requests, and a sandbox that can never be read must not use them up.
      if (pause < 120 * RETRY_MS) setTimeout(lookAfter, pause, check, 2 * pause).unref();
    });
  }

  /** Opening the default environment starts its rescue. */
  function openDefault(): void {
    product.environment().catch((error) => {
      log("warn", "The Railway environment is not known yet.", { error: messageOf(error) });
      setTimeout(openDefault, RETRY_MS).unref();
    });
  }

  const { railway } = config;
  const tokenDecides = railway && !railway.environmentId && railway.allowedProjects.length === 0;
  if (tokenDecides) await checkToken(product);
  const stopped = stopRequested();
  const server = process
    .getBuiltinModule("http")
    .createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, getRequestListener(product.app.fetch));
  await once(server.listen(config.port, config.host), "listening").catch((error) => {
    const advice = hasCode(error, "EADDRINUSE") ? "Stop what is using it, or set PORT." : "Check HOST and PORT.";
    throw new UserError(`Cannot listen on ${config.host}:${config.port} (${messageOf(error)}). ${advice}`);
  });
  const address = server.address();
  const port = typeof address === "object" && address ? address.port : config.port;
  process.stderr.write(banner({ ...launch, config, port, tokenFile: product.tokenFile }));
  // Not awaited: it looks host names up, which a slow resolver can drag out.
  if (!railway) void warnOfNetwork(config);
  if (railway?.environmentId || tokenDecides) openDefault();
  const namedProjects = railway?.allowedProjects.filter((id) => id !== "*") ?? [];
  for (const id of namedProjects) lookAfter(() => reopenProject(product, id));
  process.on("unhandledRejection", (error) => log("error", "unhandled rejection", { error: messageOf(error) }));

  await stopped;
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

/** A token that is refused, or names no environment, stops the start. An outage or a rate limit does not. */
async function checkToken({ railway, environment }: Product): Promise<void> {
  const asked = railway?.identify().catch((error) => {
    if (error instanceof Refusal) throw error;
  });
  if (asked && (await byDeadline(asked, Date.now() + IDENTIFY_MS, () => undefined))) await environment();
}

async function warnOfNetwork({ local }: Config): Promise<void> {
  const { startupWarnings } = await import("../sandbox/local/warnings.ts");
  for (const warning of await startupWarnings(local)) process.stderr.write(`Warning: ${warning}\n`);
}
