import { afterAll, beforeAll, expect, test } from "vitest";
import { BEARER, listen, testApp } from "../http/harness.ts";
import { FIXTURE_TOOLS } from "./fixtures.ts";
import { complaints, runSuite } from "./suite.ts";

/** Every other scenario has to pass, so one that a new release of the suite adds is noticed. */
const OPTIONAL_FEATURES = [
  /^prompts-|^completion-/,
  /^resources-|-resource-not-found$/,
  /logging/,
  /sampling|elicitation|^input-required-/,
  // Sessions, and streams that resume.
  /^server-session-lifecycle$|^server-sse-polling$/,
  // Arguments mirrored into headers.
  /^http-custom-header-/,
];

/** Checks of optional features inside scenarios that apply. */
const OPTIONAL_CHECKS = [
  "sep-2549-prompts-list-caching-hints",
  "sep-2549-resources-list-caching-hints",
  "sep-2549-resources-templates-list-caching-hints",
  // No tool needs a capability of the client.
  "sep-2575-server-rejects-undeclared-capability",
  "sep-2575-missing-capability-http-400",
  // A warning that there is no session id.
  "server-sse-multiple-streams-session",
];

const TOOLS = ["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress"];
const ALWAYS = ["tools-list", ...TOOLS.map((name) => `tools-call-${name}`)];
const LEGACY = ["server-initialize", "ping"];
const SINCE_NOVEMBER = ["dns-rebinding-protection", "json-schema-2020-12"];
const MODERN = ["server-stateless", "caching", "http-header-validation", "server-sse-multiple-streams"];

const app = testApp({ tools: FIXTURE_TOOLS });
let server;

beforeAll(async () => {
  // The suite cannot send a token.
  server = await listen((request) => {
    request.headers.set("authorization", BEARER.authorization);
    return app.fetch(request);
  });
});
afterAll(() => server.close());

test.concurrent.each([
  ["2025-06-18", [...ALWAYS, ...LEGACY]],
  ["2025-11-25", [...ALWAYS, ...LEGACY, ...SINCE_NOVEMBER]],
  ["2026-07-28", [...ALWAYS, ...SINCE_NOVEMBER, ...MODERN]],
])("passes every official scenario of %s that applies", async (version, scenarios) => {
  const all = await runSuite(["server", "--url", `${server.origin}/mcp`, "--suite", "all", "--spec-version", version]);
  const checks = all.filter(
    ({ scenario, id }) => !OPTIONAL_FEATURES.some((feature) => feature.test(scenario)) && !OPTIONAL_CHECKS.includes(id),
  );

  expect(complaints(checks)).toEqual([]);
  const passed = checks.filter(({ status }) => status === "SUCCESS").map(({ scenario }) => scenario);
  expect(new Set(passed)).toEqual(new Set(scenarios));
  expect(app.logs.filter(({ message }) => message !== "request refused")).toEqual([]);
});
