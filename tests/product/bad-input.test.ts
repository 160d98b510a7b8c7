import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { BACKENDS, startWorld, TOKEN } from "../support/world.ts";

describe.each(BACKENDS)("bad input on the %s backend", (backend) => {
  let world;
  let server;
  const post = (body, token = TOKEN) =>
    fetch(server.url, {
      method: "POST",
      body,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    });

  beforeAll(async () => {
    world = await startWorld(backend, { env: { ALLOWED_REPOSITORIES: "acme/*, 127.0.0.1:1/acme/*" } });
    world.github.addRepository("acme/shop");
    world.github.addRepository("other/shop");
    server = await world.start();
  });
  afterEach(async () => expect((await server.call("sandbox_list")).sandboxes).toBe("0"));
  afterAll(() => world.close());

  test("malformed JSON-RPC, a wrong token and a large body each get their own answer", async () => {
    const call = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "sandbox_create" } });
    expect((await (await post(call.slice(0, -1))).json()).error.code).toBe(-32700);
    expect((await post(call, "wrong")).status).toBe(401);
    expect((await post(call.padEnd(9_000_000))).status).toBe(413);
  });

  test.each([
    [{ branch: "-x" }, "not a valid branch name"],
    [{ branch: "a..b" }, "not a valid branch name"],
    [{ branch: "HEAD" }, "not a valid branch name"],
    [{ repository: "acme/missing" }, "acme/missing was not found"],
    [{ repository: "https://127.0.0.1:1/acme/unreachable" }, "Could not fetch"],
    [{ repository: "other/shop" }, "ALLOWED_REPOSITORIES"],
    [{ repository: "/home/me/shop" }, "paths are not supported"],
    [{ repository: "https://localhost/me/shop" }, "The host localhost has no dot"],
    [{ repository: "shop" }, "Pass owner/name"],
    [{ repository: "https://me:hunter2@example.invalid/acme/shop" }, /^(?!.*hunter2).*carries credentials/],
    [{ networkIsolation: "private" }, "ALLOW_PRIVATE_NETWORK"],
    [{ ports: [3000] }, "PRIVATE"],
    [{ cpu: "many" }, 'cpu must be number, not "many"'],
    [{ repo: "acme/shop" }, /Unknown argument repo\.\nThe arguments are: repository, branch\?/],
    [{ repository: null }, "repository is required"],
  ])("prepare refuses %j", async (args, message) => {
    expect(await server.refusal("repository_prepare", { repository: "acme/shop", ...args })).toMatch(message);
  });

  test.each([
    ["sandbox_exec", { sandbox: "no-such-id", command: "true" }, "sandbox_list"],
    ["sandbox_exec", { sandbox: "acme/shop", command: "true" }, "handle like acme/shop#"],
    ["sandbox_exec", { sandbox: "acme/shop#main", command: "true" }, "repository_prepare"],
    ["sandbox_exec", { sandbox: "other/shop#main", command: "true" }, "ALLOWED_REPOSITORIES"],
    ["sandbox_exec", { sandbox: "x", command: "é".repeat(50_001) }, "over 100,000 bytes"],
    ["sandbox_exec", { sandbox: "x", command: "true", env: { "A=B": "" } }, "not a variable's name"],
    ["sandbox_exec", { sandbox: "x", command: "true", env: ["A=B"] }, "env must be Object"],
    ["sandbox_exec", { sandbox: "x", command: "true", waitSeconds: 41 }, "<=40"],
    ["sandbox_job_control", { sandbox: "x", jobId: "y" }, "stop: true"],
    ["sandbox_create", { checkpoint: "mcp-auto-anything" }, "automatic"],
    ["sandbox_checkpoint", { name: "../up", sandbox: "x" }, "letters, digits"],
    ["sandbox_destroy", { sandbox: "no-such-id", discardWork: true }, "sandbox_list"],
    ["repository_commit", { sandbox: "an-id", message: "m" }, "not an id"],
    ["github_issue", { repository: "other/shop" }, "ALLOWED_REPOSITORIES"],
  ])("%s refuses case %#", async (name, args, message) => {
    expect(await server.refusal(name, args)).toContain(message);
  });
});
