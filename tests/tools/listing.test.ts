import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startProgram } from "../commands/command.ts";
import { startWorld, TOKEN } from "../support/world.ts";

const ROOT = join(import.meta.dirname, "../..");
const READERS = [
  "sandbox_list",
  "sandbox_job_output",
  "sandbox_read_file",
  "sandbox_list_files",
  "sandbox_search",
  "repository_diff",
  "github_issue",
  "github_checks",
];

let world;
beforeAll(async () => {
  world = await startWorld("railway");
});
afterAll(() => world.close());

describe.each([
  ["without", ""],
  ["with", "*"],
])("tools/list %s ALLOWED_PROJECTS", (_, ALLOWED_PROJECTS) => {
  let url;
  let text;
  let tools;
  beforeAll(async () => {
    ({ url } = await world.start({ ALLOWED_PROJECTS }));
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
    text = await (await fetch(url, { method: "POST", headers, body })).text();
    ({ tools } = JSON.parse(text).result);
  });

  test("has 23 tools in 19,000 bytes, with sandbox_list first", () => {
    expect(new Set(tools.map(({ name }) => name)).size).toBe(23);
    expect(tools[0].name).toBe("sandbox_list");
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(19_000);
  });

  test("has flat schemas, which declare the scope only where it is used", () => {
    expect(text).not.toMatch(/"(anyOf|oneOf|allOf|\$ref|\$defs|outputSchema)":/);
    for (const { name, inputSchema } of tools) {
      expect(inputSchema).toMatchObject({ type: "object", additionalProperties: false });
      for (const { type } of Object.values(inputSchema.properties)) expect(type, name).toBeTypeOf("string");
      const scope = Object.keys(inputSchema.properties).filter((key) => /^(project|environment)Id$/.test(key));
      expect(scope, name).toHaveLength(ALLOWED_PROJECTS && !name.startsWith("github_") ? 2 : 0);
    }
  });

  test("annotates every tool, and calls only the readers read-only", () => {
    const hint = expect.any(Boolean);
    for (const { annotations } of tools) {
      expect(annotations).toEqual({ readOnlyHint: hint, destructiveHint: hint, openWorldHint: hint });
    }
    expect(tools.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name)).toEqual(READERS);
  });

  test("passes the Inspector's strict lint", async () => {
    const args = ["--cli", url, "--method", "tools/list", "--strict", "--header", `Authorization: Bearer ${TOKEN}`];
    const env = { PATH: process.env.PATH, HOME: world.home };
    const inspector = join(ROOT, "node_modules/.bin/mcp-inspector");
    const { code, stdout, stderr } = await startProgram(process.execPath, [inspector, ...args], { env }).ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(JSON.parse(stdout).tools).toHaveLength(23);
  });
});

test("without GITHUB_TOKEN, no github_* tool is listed", async () => {
  const { tools } = await (await world.start({ GITHUB_TOKEN: "" })).client.listTools();
  expect(new Set(tools.map(({ name }) => name.split("_")[0]))).toEqual(new Set(["sandbox", "repository"]));
});

test("docs/tools.md is what `npm run reference` writes", () => {
  const generated = execFileSync(process.execPath, [join(ROOT, "scripts/reference.ts")], { encoding: "utf8" });
  expect(readFileSync(join(ROOT, "docs/tools.md"), "utf8")).toBe(generated);
});
