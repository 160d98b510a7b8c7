import { homedir } from "node:os";
import manifest from "../../package.json" with { type: "json" };
import { cleanSetting } from "../config/reader.ts";
import { loadSettings, type Settings } from "../config/settings.ts";
import { UserError } from "../errors.ts";
import { HELP, readArguments } from "./arguments.ts";

/** Resolves to the exit code. Each command loads only its own code, which keeps the proxy small and quick to start. */
export async function main(argv: string[], cli: URL): Promise<number> {
  const { command, args, settingsFile } = readArguments(argv);
  if (command === "help") return print(HELP);
  if (command === "version") return print(manifest.version);
  if (command === "token") return print(tokenOf(await loadSettings(settingsFile, {}, "server")));
  if (command === "proxy") {
    const { env } = await loadSettings(settingsFile, process.env, "proxy");
    const { runProxy } = await import("../proxy/proxy.ts");
    const { stdin, stdout, stderr } = process;
    await runProxy({ url: args[0] ?? "", env, cwd: process.cwd(), home: homedir(), stdin, stdout, stderr });
    return 0;
  }
  const settings = await loadSettings(settingsFile, process.env, "server");
  const { runCommand } = await import("./run.ts");
  return runCommand(command, args, settings, cli);
}

function print(text: string): number {
  console.log(text);
  return 0;
}

function tokenOf({ file, fromFile }: Settings): string {
  if (!file) throw new UserError("token reads a settings file. Name it with --config <file>.");
  const token = cleanSetting(fromFile.MCP_AUTH_TOKEN);
  if (!token) throw new UserError(`${file} does not set MCP_AUTH_TOKEN. The server says at start where its token is.`);
  return token;
}
