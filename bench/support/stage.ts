import { Sandbox } from "railway";
import { startWorld } from "../../tests/support/world.ts";
import { connectHttp } from "./clients.ts";
import { timed } from "./measure.ts";

export const LATENCY_MS = 20;

export const nameOf = (backend) => (backend === "railway" ? `Railway ${LATENCY_MS} ms away` : "local backend");

/** Gives `use` a world with one built server in it, and that server's tools over HTTP. */
export async function withStage(backend, use, latencyMs = LATENCY_MS) {
  const world = await startWorld(backend, { railway: { latencyMs } });
  try {
    const server = await world.start();
    return await use({ ...world, server, http: connectHttp(server.url) });
  } finally {
    await world.close();
  }
}

/** A sandbox in the simulated Railway, made by the bare SDK, with the options that reach it again. */
export async function createWithSdk(env) {
  const options = {
    token: env.RAILWAY_TOKEN,
    authType: "project-token",
    environmentId: env.RAILWAY_ENVIRONMENT_ID,
    endpoint: env.RAILWAY_GRAPHQL_ENDPOINT,
    tcpProxyWsEndpoint: env.RAILWAY_TCP_PROXY_WS_ENDPOINT,
  };
  return { options, sandbox: await Sandbox.create(options) };
}

/** Resolves to what times a read of one line in the sandbox. */
export async function smallCall(tools, sandbox) {
  const path = "/tmp/small.txt";
  await tools.write(sandbox, path, "small\n");
  return () => timed(() => tools.call("sandbox_read_file", { sandbox, path }), { body: "small\n" });
}
