#!/usr/bin/env node
import manifest from "../package.json" with { type: "json" };
import { UserError } from "./errors.ts";

/** npm only warns about `engines`, and an older Node fails later, in ways that look like a broken sandbox. */
async function start(): Promise<number> {
  const needed = manifest.engines.node.replace(">=", "");
  const { node } = process.versions;
  if (order(node) < order(needed)) {
    throw new UserError(
      `${manifest.name} needs Node.js ${needed} or newer, and ${process.execPath} is ${node}. ` +
        "Install a newer one (https://nodejs.org/en/download), and put it first on PATH.",
    );
  }
  // Nothing else is loaded until here, since an older Node may not even parse it.
  const { main } = await import("./commands/main.ts");
  return main(process.argv.slice(2), new URL(import.meta.url));
}

function order(version: string): number {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return major * 1000 + minor;
}

const code = await start().catch((error) => {
  console.error(error instanceof UserError ? error.message : error);
  return 1;
});
// Work that nobody waits for any more must not hold the exit up, but the last log lines must leave.
setImmediate(() => process.stdout.write("", () => process.exit(code)));
