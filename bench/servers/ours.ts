import { createApp } from "../../src/http/app.ts";
import { createLog } from "../../src/log.ts";
import { createPending } from "../../src/tools/pending.ts";
import { PATIENCE, serveTool } from "../../src/tools/serve.ts";
import { listen, tools } from "./common.ts";

const log = createLog("info", (text) => process.stdout.write(text));
const serving = {
  ...PATIENCE,
  pending: createPending(PATIENCE.pendingMs),
  scope: {},
  services: async () => undefined,
  redact: (text) => text,
  log,
};
const run = async ({ command }) => ({ fields: { status: "exited" }, body: command });
const served = tools.map((tool) => serveTool({ ...tool, run }, serving));
const settings = { authToken: process.env.MCP_AUTH_TOKEN, allowedHosts: ["127.0.0.1"], redirectUris: [] };

listen(createApp({ service: { name: "ours", version: "1", instructions: "", tools: served }, settings, log }).fetch);
