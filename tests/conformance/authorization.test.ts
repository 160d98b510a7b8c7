import { expect, onTestFinished, test } from "vitest";
import { register, submitConsent } from "../auth/flow.ts";
import { listen, testApp } from "../http/harness.ts";
import { complaints, runSuite } from "./suite.ts";

test("passes the official authorization scenarios", async () => {
  const app = testApp();
  const server = await listen(app.fetch);
  onTestFinished(server.close);
  // The suite listens for the code on a port that it has to be told.
  const spare = await listen(app.fetch);
  spare.close();
  const { client_id } = await (await register(app, { redirect_uris: ["http://127.0.0.1/callback"] })).json();

  const args = ["--url", server.origin, "--resource", `${server.origin}/mcp`, "--client-id", client_id];
  const checks = await runSuite(["authorization", ...args, "--port", String(spare.port)], async (line) => {
    if (!line.startsWith(`${server.origin}/oauth/authorize`)) return;
    const consent = await submitConsent(app, line);
    await fetch(consent.headers.get("location"));
  });

  const passed = checks.filter(({ status }) => status === "SUCCESS").map(({ id }) => id);
  expect(passed.sort()).toEqual(["authorization-code-grant", "authorization-server-metadata"]);
  // Client ID Metadata Documents are recommended, not required: clients fall back to registration.
  expect(complaints(checks).map(({ id }) => id)).toEqual(["authorization-server-metadata-cimd"]);
});
