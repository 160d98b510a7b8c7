import { readFileSync } from "node:fs";
import { assemble } from "../../src/commands/assemble.ts";
import { parseConfig } from "../../src/config/config.ts";
import { connect } from "./client.ts";
import { createTestClock } from "./clock.ts";
import { startGitHub } from "./github/server.ts";
import { createFakeRailway } from "./railway/fake.ts";
import { TOKEN } from "./world.ts";

/**
 * Servers in this process, with Railway faked on msw, so that a test can shorten their patience. They and Railway
 * share a clock, which only `pass` moves. `crash` lets go of everything and saves nothing.
 */
export async function embedWorld(options = {}) {
  const clock = createTestClock();
  const github = await startGitHub();
  github.addRepository("acme/shop", { fixture: "node-shop", private: true });
  const railway = createFakeRailway({ clock, ...options });
  const env = {
    MCP_AUTH_TOKEN: TOKEN,
    GITHUB_TOKEN: github.token,
    GITHUB_SERVER_URL: github.serverUrl,
    GITHUB_API_URL: github.apiUrl,
    ...(await railway.intercept()),
  };
  const runner = readFileSync(new URL("../../dist/runner.cjs", import.meta.url), "utf8");
  const products = [];

  async function start(more = {}, patience = undefined) {
    const config = parseConfig({ ...env, ...more });
    const logs = [];
    const product = await assemble(config, {
      runner,
      path: "",
      clock,
      patience,
      writeLog: (text) => logs.push(text),
    });
    products.push(product);
    const fetch = (url, init) => {
      const request = new Request(url, init);
      request.headers.set("host", "localhost");
      return product.app.fetch(request);
    };
    return { product, logs, crash: product.close, ...(await connect("http://localhost/mcp", config.authToken, fetch)) };
  }

  async function close() {
    for (const product of products) product.close();
    await railway.close();
    await github.close();
  }

  const count = (operation) => railway.requests.filter((name) => name === operation).length;
  const pass = (minutes) => clock.wait(minutes * 60_000);
  return { github, railway, clock, start, close, count, pass };
}
