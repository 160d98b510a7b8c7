import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "./client.ts";
import { startGitHub } from "./github/server.ts";
import { createFakeRailway } from "./railway/fake.ts";

export const BACKENDS = ["railway", "local"];
export const CLI = join(import.meta.dirname, "../../dist/cli.js");
export const TOKEN = "the-owners-token-for-tests-0123456789";

/** Runs the built server. `output()` is all that it has printed. */
export async function spawnServer(env, cli = CLI) {
  const child = spawn(process.execPath, [cli], { env, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  let output = "";
  const url = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text;
        const found = /listening at (\S+)/.exec(text);
        if (found) resolve(found[1]);
      });
    }
    child.once("close", () => reject(new Error(`The server ended: ${output}`)));
  });
  async function kill(signal = "SIGKILL") {
    child.kill(signal);
    return (await exited)[0];
  }
  return { url, pid: child.pid, output: () => output, kill };
}

/**
 * A fake GitHub and one backend, all on loopback, and servers that use them. `railway` holds the fake's options, and
 * `env` the settings of every server.
 */
export async function startWorld(backend, { railway: options, env: settings } = {}) {
  const home = mkdtempSync(join(tmpdir(), "world-"));
  const github = await startGitHub();
  const railway = backend === "railway" ? createFakeRailway(options) : undefined;
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PORT: "0",
    // The local backend looks up the host's package mirrors at start. This keeps those questions off the network.
    RES_OPTIONS: "attempts:0",
    DATA_DIR: join(home, "data"),
    MCP_AUTH_TOKEN: TOKEN,
    GITHUB_TOKEN: github.token,
    GITHUB_SERVER_URL: github.serverUrl,
    GITHUB_API_URL: github.apiUrl,
    ...(await railway?.listen()),
    ...settings,
  };
  const servers = [];

  /** Resolves to the server, with the tools of a connected client. */
  async function start(more = {}, cli = CLI) {
    const all = { ...env, ...more };
    const server = await spawnServer(all, cli);
    servers.push(server);
    return { ...server, ...(await connect(server.url, all.MCP_AUTH_TOKEN)) };
  }

  async function destroyLocalSandboxes() {
    const last = await start({ ALLOWED_REPOSITORIES: "" });
    for (const [, sandbox] of (await last.call("sandbox_list")).body.matchAll(/^sandbox (\S+):/gm)) {
      await last.call("sandbox_destroy", { sandbox, discardWork: true });
    }
    await last.kill();
  }

  async function close() {
    await Promise.all(servers.map((server) => server.kill()));
    await (railway ? railway.close() : destroyLocalSandboxes());
    await github.close();
    rmSync(home, { recursive: true, force: true });
  }

  return { github, railway, env, home, start, close };
}

/** For what no event announces. */
export async function until(condition, ms = 20_000) {
  for (const deadline = Date.now() + ms; !(await condition()); ) {
    if (Date.now() > deadline) throw new Error(`Still not so: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}

/** A command that kills, by their pids, the runners of the sandbox that it runs in. */
export const KILL_RUNNERS = `for p in /proc/[0-9]*; do
  if [[ $(tr '\\0' ' ' <$p/cmdline) == *node\\ -e\\ process.stdin* && $(<$p/comm) != bash ]]; then kill -9 \${p#/proc/}; fi
done 2>/dev/null`;
