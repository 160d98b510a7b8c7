import { readFileSync } from "node:fs";
import { parseConfig } from "../config/config.ts";
import { assemble } from "./assemble.ts";
import { serve } from "./serve.ts";
import { stopRequested } from "./signals.ts";

/** The commands that need the server's settings. Resolves to the exit code. */
export async function runCommand(
  command: string,
  [id = "", repository = ""]: string[],
  runnerFile: URL,
): Promise<number> {
  const config = parseConfig(process.env);
  const surroundings = {
    runner: readFileSync(runnerFile, "utf8"),
    path: process.env.PATH ?? "",
    writeLog: (text: string) => void process.stdout.write(text),
  };
  if (command === "serve") return serve(config, surroundings).then(() => 0);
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
