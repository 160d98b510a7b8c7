import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseConfig } from "../config/config.ts";
import type { Settings } from "../config/settings.ts";
import { assemble } from "./assemble.ts";
import { serve } from "./serve.ts";
import { stopRequested } from "./signals.ts";

/** The commands that need the server's settings. Resolves to the exit code. */
export async function runCommand(
  command: string,
  [id = "", repository = ""]: string[],
  settings: Settings,
  cli: URL,
): Promise<number> {
  const config = parseConfig(settings.env, settings.file);
  const surroundings = {
    runner: readFileSync(new URL("runner.cjs", cli), "utf8"),
    path: process.env.PATH ?? "",
    writeLog: (text: string) => void process.stdout.write(text),
  };
  if (command === "serve") {
    await serve(config, surroundings, { settings, program: [process.execPath, fileURLToPath(cli)] });
    return 0;
  }
  const product = await assemble(config, surroundings);
  try {
    if (command === "doctor") {
      return await (await import("./doctor.ts")).doctor(config, product, console.log, stopRequested());
    }
    const { registry } = await product.environment();
    console.log(`Sandbox ${id} now holds ${await registry.adopt(id, repository)}.`);
    return 0;
  } finally {
    product.close();
  }
}
