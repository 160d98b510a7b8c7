import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { assemble } from "../../src/commands/assemble.ts";
import { splitVariables } from "../../src/commands/variables.ts";
import { parseConfig } from "../../src/config/config.ts";
import { variablesFor } from "../../src/config/repository-env.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { withOperatorVariables } from "../../src/runner/environment.ts";
import { describeView } from "../../src/sandbox/local/view.ts";

const read = (REPOSITORY_ENV, more) => parseConfig({ REPOSITORY_ENV, ...more }).workspaces.repositoryEnv;

test.each([
  "Acme/Shop",
  " acme/shop ",
  "github.com/acme/shop",
  "https://github.com/Acme/Shop.git",
  "https://github.com/acme/shop/tree/main",
  "git@github.com:acme/shop.git",
  "ACME/*",
  "https://github.com/acme/*",
])("%j names acme/shop", (name) => {
  const all = read(JSON.stringify({ [name]: { A: "x" } }));
  expect(variablesFor(all, { key: "acme/shop" })).toEqual({ A: "x" });
  for (const key of ["acme2/shop", "gitlab.com/acme/shop"]) expect(variablesFor(all, { key })).toEqual({});
  expect(variablesFor(all, undefined)).toEqual({});
});

test("a repository's own value wins over its owner's, and two spellings of one name add up", () => {
  const all = read('{"acme/shop": {"A": "own"}, "acme/*": {"A": "any", "B": true}, "Acme/Shop": {"PORT": 80}}');
  expect(variablesFor(all, { key: "acme/shop" })).toEqual({ A: "own", B: "true", PORT: "80" });
  expect(variablesFor(all, { key: "acme/shop2" })).toEqual({ A: "any", B: "true" });
});

test.each([
  ['{"acme/shop": {"A": hush_value}}', /REPOSITORY_ENV must be JSON such as/],
  ['{"acme/shop": {"A": "hush_value",}}', /no trailing comma/],
  ["hush_value", /must be JSON/],
  ['["hush_value"]', /must be JSON/],
  ['{"A": "hush_value"}', /entry 1 must be "owner\/name"/],
  ['{"a/b": {}, "hush_value": {"A": "b"}}', /entry 2 must be/],
  ['{"hush/value": "x"}', /entry 1 must be/],
  ['{"*": {"A": "hush_value"}}', /entry 1 must be/],
  ['{"acme/shop": {"A=hush_value": ""}}', /key 1 of acme\/shop is not a variable's name/],
  ['{"acme/shop": {"A": {"b": "hush_value"}}}', /A of acme\/shop must be a text/],
  ['{"acme/shop": {"A": 12345678901234567890}}', /must be a text/],
  ['{"acme/shop": {"A": "hush\\u0000value"}}', /holds a NUL/],
  ['{"acme/shop": {"A": "hush\\ud800value"}}', /half a character/],
  [`{"acme/shop": {"A": "${"hush".repeat(4001)}"}}`, /longer than 16000 bytes/],
])("bad input %# is an error that quotes no value", (typed, expected) => {
  expect(() => read(typed)).toThrow(expected);
  expect(() => read(typed)).not.toThrow(/hush/);
});

test.each(["MCP_AUTH_TOKEN", "RAILWAY_TOKEN", "RAILWAY_API_TOKEN", "GITHUB_TOKEN"])("%s is refused in it", (name) => {
  const token = "b".repeat(32);
  const attempt = () => read(`{"acme/*": {"URL": "https://x:${token}@a.test"}}`, { [name]: token });
  expect(attempt).toThrow(/URL of acme\/\* holds one of the server's own tokens/);
  expect(attempt).not.toThrow(token);
});

test.each([
  [`REPOSITORY_ENV='{"acme/shop": {"A": "x#y\\nz"}}'\n`, "x#y\nz"],
  [`REPOSITORY_ENV='{\r\n  "acme/shop": {\r\n    "A": "x"\r\n  }\r\n}'\r\nPORT=1\r\n`, "x"],
  ['REPOSITORY_ENV={"acme/shop": {"A": "x"}}\n', "x"],
])("the settings file %j is read", async (text, value) => {
  const folder = mkdtempSync(join(tmpdir(), "settings-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, ".env"), text);
  const { env } = await loadSettings(join(folder, ".env"), {}, "server");
  expect(parseConfig(env).workspaces.repositoryEnv).toEqual({ "acme/shop": { A: value } });
});

test("a reference is given at creation, keeps the value that Railway made of it, and can be removed", () => {
  const reference = "$" + "{{Postgres.URL}}";
  const { atCreation, atAttach } = splitVariables({ DB: reference, CI: "1" }, true);
  expect(atCreation).toEqual({ DB: reference, RAILWAY_SANDBOX_MCP_GIVEN: "DB" });
  const own = { ...atCreation, DB: "expanded", HOME: "/root" };
  expect(withOperatorVariables(own, atAttach)).toEqual({ DB: "expanded", CI: "1", HOME: "/root" });
  expect(withOperatorVariables(own, {})).toEqual({ HOME: "/root" });
});

test("a local sandbox of 0.1.0 names the variables in its record, so that they can be removed", () => {
  const record = { network: "ISOLATED", variables: { A: "1", B: "2", RAILWAY_SANDBOX_MCP_CLAIM: "c" } };
  const { options } = describeView("/nowhere", record, { path: process.env.PATH, dataDir: "/nowhere" });
  expect(options[options.indexOf("RAILWAY_SANDBOX_MCP_GIVEN") + 1]).toBe("A B");
});

test("the server's log masks the secrets of every repository", async () => {
  const written = Promise.withResolvers();
  const config = parseConfig({
    MCP_AUTH_TOKEN: "a".repeat(32),
    RAILWAY_TOKEN: "the-railway-token-0123",
    RAILWAY_GRAPHQL_ENDPOINT: "http://127.0.0.1:1",
    REPOSITORY_ENV: JSON.stringify({ "acme/shop": { A: 'hush"value' }, "me/*": { B: "hush-again" } }),
  });
  const { log } = await assemble(config, { runner: "", path: "", writeLog: written.resolve });
  log("error", "failed", { error: 'with hush"value and hush-again' });
  expect(JSON.parse(await written.promise).error).toBe("with [secret:A] and [secret:B]");
});
