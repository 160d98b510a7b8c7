#!/usr/bin/env node
import { homedir } from "node:os";
import manifest from "../package.json" with { type: "json" };
import { UserError } from "./errors.ts";

const HELP = `Usage: railway-sandbox-mcp [command]

  serve                            Run the MCP server (the default)
  proxy <url>                      Bridge stdio to a remote server, with this directory's Railway link
  doctor                           Check the settings, then try a real sandbox and clean up
  adopt <sandboxId> <repository>   Trust a repository's sandbox again after MCP_AUTH_TOKEN has changed
  --help, --version

Settings are environment variables: see docs/settings.md.`;

const ARGUMENT_COUNTS: Record<string, number> = { serve: 0, proxy: 1, doctor: 0, adopt: 2 };

/** Each command loads only its own code, which keeps the proxy small and quick to start. */
async function main([command = "serve", ...args]: string[]): Promise<number> {
  if ([command, ...args].some((word) => word === "--help" || word === "-h") || command === "help") {
    console.log(HELP);
  } else if (command === "--version" || command === "-v") {
    console.log(manifest.version);
  } else if (ARGUMENT_COUNTS[command] !== args.length) {
    const problem = Object.hasOwn(ARGUMENT_COUNTS, command)
      ? `Wrong arguments for ${command}`
      : `Unknown command ${command}`;
    throw new UserError(`${problem}.\n\n${HELP}`);
  } else if (command === "proxy") {
    const { runProxy } = await import("./proxy/proxy.ts");
    const { env, stdin, stdout, stderr } = process;
    await runProxy({ url: args[0] ?? "", env, cwd: process.cwd(), home: homedir(), stdin, stdout, stderr });
  } else {
    const { runCommand } = await import("./commands/run.ts");
    return runCommand(command, args, new URL("runner.cjs", import.meta.url));
  }
  return 0;
}

const code = await main(process.argv.slice(2)).catch((error) => {
  console.error(error instanceof UserError ? error.message : error);
  return 1;
});
// Work that nobody waits for any more must not hold the exit up, but the last log lines must leave.
setImmediate(() => process.stdout.write("", () => process.exit(code)));
