import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { toolsOf } from "../support/client.ts";
import { git } from "../support/github/git.ts";
import { BACKENDS, CLI, startWorld, TOKEN } from "../support/world.ts";

const ROOT = join(import.meta.dirname, "../..");
const repository = "acme/server";
const info = { name: "test", version: "1" };

/** The repository is this project. */
function ownFiles() {
  const paths = execFileSync("git", ["ls-files", "-z"], { cwd: ROOT, encoding: "utf8" }).split("\0");
  const present = paths.filter((path) => path && existsSync(join(ROOT, path)));
  return Object.fromEntries(present.map((path) => [path, readFileSync(join(ROOT, path))]));
}

async function connectAll(url, home) {
  const http = [new URL(url), { requestInit: { headers: { authorization: `Bearer ${TOKEN}` } } }];
  const proxy = {
    command: process.execPath,
    args: [CLI, "proxy", url],
    env: { HOME: home, MCP_PROXY_TOKEN: TOKEN },
    stderr: "ignore",
  };
  const pairs = [
    [new OldClient(info), new OldTransport(...http)],
    [
      new Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
      new StreamableHTTPClientTransport(...http),
    ],
    [new Client(info), new StdioClientTransport(proxy)],
  ];
  await Promise.all(pairs.map(([client, transport]) => client.connect(transport)));
  onTestFinished(() => Promise.all(pairs.map(([client]) => client.close())));
  return pairs.map(([client]) => toolsOf((name, args) => client.callTool({ name, arguments: args })));
}

test.each(BACKENDS)(
  "three official clients each take a branch to a push at once, and one undoes, on the %s backend",
  async (backend) => {
    const world = await startWorld(backend);
    onTestFinished(world.close);
    world.github.addRepository(repository, { private: true, files: ownFiles() });
    const clients = await connectAll((await world.start()).url, world.home);

    async function chat(tools, index) {
      const branch = `limit-${index}`;
      // Its dependencies would come from the registry, and the check needs none.
      const { sandbox, worktree } = await tools.prepare(repository, branch, { setup: false });
      const limit = `${31 + index}_000`;
      const check = `node -e 'import("./src/report.ts").then(({ RESULT_CHARS }) => process.exit(RESULT_CHARS - ${limit} ? 1 : 0))'`;
      expect((await tools.exec(sandbox, check)).exitCode).toBe("1");
      const edits = [{ oldText: "RESULT_CHARS = 30_000", newText: `RESULT_CHARS = ${limit}` }];
      await tools.call("sandbox_edit_file", { sandbox, path: "src/report.ts", edits });
      await tools.write(sandbox, `docs/${branch}.md`, `The limit is ${limit}.\n`);
      if (index === 1) {
        const { step } = await tools.exec(sandbox, "git checkout -- . && git clean -fd");
        expect((await tools.exec(sandbox, check)).exitCode).toBe("1");
        expect((await tools.call("repository_undo", { sandbox, step: Number(step) })).files).toBe("2");
      }
      expect((await tools.exec(sandbox, check)).exitCode).toBe("0");
      await tools.call("repository_commit", { sandbox, message: `Raise the limit to ${limit}` });
      expect((await tools.call("repository_push", { sandbox })).status).toBe("pushed");
      const pushed = git(world.github.gitDir(repository), ["diff", "--unified=0", "main", branch]);
      expect(pushed.match(/^\+[^+].*/gm)).toEqual([
        `+The limit is ${limit}.`,
        `+export const RESULT_CHARS = ${limit};`,
      ]);
      return worktree;
    }

    expect(new Set(await Promise.all(clients.map(chat))).size).toBe(3);
    expect((await clients[0].call("sandbox_list")).sandboxes).toBe("1");
  },
);
