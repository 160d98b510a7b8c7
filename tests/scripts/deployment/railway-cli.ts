import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { onTestFinished } from "vitest";
import { shellWord } from "../../../src/shell.ts";
import { scratchFolder } from "../../packaging/checkout.ts";

const flags = (type, names) => Object.fromEntries(names.split(" ").map((name) => [name, { type }]));

/** The commands of Railway's CLI 5.43 that the script may use, with the flags that its source gives them. */
const COMMANDS = {
  "--version": {},
  whoami: { options: flags("boolean", "json") },
  login: { options: flags("boolean", "browserless") },
  api: {
    allowPositionals: true,
    options: { ...flags("string", "file variables operation-name"), ...flags("boolean", "compact allow-errors") },
  },
  up: {
    allowPositionals: true,
    options: {
      ...flags("string", "service environment project workspace name message"),
      ...flags("boolean", "detach yes ci new no-gitignore path-as-root verbose json"),
    },
  },
};

/** Sends its call as fields that end in NUL, with a last byte of 1, and does what the reply says. */
const program = (port) => `#!/usr/bin/env bash
[[ " $* " == *" @- "* ]] && input=$(cat)
exec 3<>/dev/tcp/127.0.0.1/${port}
{ printf '%s\\0' "$PWD" "$RAILWAY_TOKEN" "$input" "$@"; printf '\\1'; } >&3
eval "$(cat <&3)"
`;

/** A folder with a stand-in `railway`. Like the real one it refuses unknown flags. `answer` gets every other call. */
export async function startCli(answer) {
  async function run([cwd, projectToken, stdin, ...argv]) {
    const [command, ...args] = argv;
    try {
      if (!COMMANDS[command]) throw new Error(`unrecognized subcommand '${command}'`);
      return await answer({ argv, command, cwd, projectToken, stdin, ...parseArgs({ args, ...COMMANDS[command] }) });
    } catch (error) {
      return { code: 2, stderr: `error: ${error.message}` };
    }
  }

  const listener = createServer((socket) => {
    let call = "";
    socket.setEncoding("utf8").on("data", async (text) => {
      call += text;
      if (!call.endsWith("\u0001")) return;
      const { stdout = "", stderr = "", code = 0 } = await run(call.split("\0").slice(0, -1));
      socket.end(`printf %s ${shellWord(stdout)}; printf %s ${shellWord(stderr)} >&2; exit ${code}`);
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close());
  const bin = scratchFolder();
  writeFileSync(join(bin, "railway"), program(listener.address().port), { mode: 0o755 });
  return bin;
}
