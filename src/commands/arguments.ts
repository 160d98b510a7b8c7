import { UserError } from "../errors.ts";

// Imported as modules, these two load parts of Node that the proxy never uses.
const { existsSync } = process.getBuiltinModule("node:fs");
const { parseArgs } = process.getBuiltinModule("node:util");

export const HELP = `Usage: railway-sandbox-mcp [command] [--config <file>]

  serve                            Run the MCP server (the default)
  proxy <url>                      Bridge stdio to a remote server, with this directory's Railway link
  doctor                           Check the settings, then try a real sandbox and clean up
  adopt <sandboxId> <repository>   Trust a repository's live sandbox that the server refuses after a change of tokens
  token                            Print the MCP_AUTH_TOKEN that the settings file holds

  --config <file>                  Read settings from this file of NAME=value lines
  --config-if-exists <file>        The same, if the file is there and --config is not given
  --help, --version

Settings are also environment variables, which win over the file: see docs/settings.md.`;

const ARGUMENT_COUNTS: Record<string, number> = { serve: 0, proxy: 1, doctor: 0, adopt: 2, token: 0 };

export interface Invocation {
  /** Also `help` or `version`. */
  command: string;
  args: string[];
  settingsFile: string | undefined;
}

export function readArguments(argv: string[]): Invocation {
  const { values, positionals } = parseArgs({
    args: argv,
    strict: false,
    options: {
      config: { type: "string", multiple: true },
      "config-if-exists": { type: "string" },
      help: { type: "boolean", short: "h" },
      version: { type: "boolean", short: "v" },
    },
  });
  const { config = [], "config-if-exists": usual, help, version, ...unknown } = values;
  const [command = "serve", ...args] = positionals;
  if (help || command === "help") return { command: "help", args: [], settingsFile: undefined };
  if (version) return { command: "version", args: [], settingsFile: undefined };

  if (!Object.hasOwn(ARGUMENT_COUNTS, command)) throw usageError(`Unknown command ${command}`);
  if (Object.keys(unknown).length > 0 || ARGUMENT_COUNTS[command] !== args.length) {
    throw usageError(`Wrong arguments for ${command}`);
  }
  const [named, ...more] = config;
  const isNoFile = (word: unknown) => word === true || word === "" || String(word).startsWith("--");
  if (more.length > 0 || typeof named === "boolean" || [named, usual].some(isNoFile))
    throw usageError("--config takes one file");
  return { command, args, settingsFile: named ?? (typeof usual === "string" && existsSync(usual) ? usual : undefined) };
}

function usageError(problem: string): UserError {
  return new UserError(`${problem}.\n\n${HELP}`);
}
