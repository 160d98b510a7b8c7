import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { messageOf, UserError } from "../../src/errors.ts";
import { deploy, doctor, type Options, token } from "./deploy.ts";
import { CHECKOUT } from "./release.ts";
import { openTerminal } from "./terminal.ts";

const HELP = `Usage: scripts/deploy [command] [options]

With no command, it makes a Railway project for the server, or updates the one that it made. It asks first.

  doctor               Check the deployment again, and say how to connect
  token                Print the deployment's MCP_AUTH_TOKEN

  --config <file>      Take settings from this file, and not from .env
  --name <name>        The project's name, to make a second one or to choose between two
  --workspace <name>   The Railway workspace, by its name or id
  --new-github-token   Ask for a GitHub token, though the service has one

docs/deployment.md has the rest.`;

const COMMANDS = new Map(Object.entries({ "": deploy, doctor, token }));

type Surroundings = Pick<Options, "cli" | "pauseMs">;

function readArguments() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        config: { type: "string" },
        name: { type: "string" },
        workspace: { type: "string" },
        "new-github-token": { type: "boolean" },
        help: { type: "boolean", short: "h" },
      },
    });
  } catch (error) {
    throw new UserError(`${messageOf(error)}\n\n${HELP}`);
  }
}

async function runCommand(surroundings: Surroundings): Promise<number> {
  const { values, positionals } = readArguments();
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  const command = COMMANDS.get(positionals.join(" "));
  if (!command) throw new UserError(`Unknown command ${positionals.join(" ")}.\n\n${HELP}`);
  const usualFile = join(CHECKOUT, ".env");
  const terminal = openTerminal();
  try {
    return await command({
      settingsFile: values.config ?? (existsSync(usualFile) ? usualFile : undefined),
      name: values.name,
      workspace: values.workspace,
      newGitHubToken: values["new-github-token"],
      env: process.env,
      terminal,
      ...surroundings,
    });
  } finally {
    terminal.close();
  }
}

/** Resolves to the exit code. */
export function runScript(surroundings: Surroundings): Promise<number> {
  return runCommand(surroundings).catch((error) => {
    console.error(error instanceof UserError ? error.message : error);
    return 1;
  });
}
