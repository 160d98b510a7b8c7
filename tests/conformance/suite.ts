import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../node_modules/.bin/conformance", import.meta.url));

/** Runs the official suite, and gives every check that it made, each with the name of its scenario. */
export async function runSuite(args, onLine = () => {}) {
  const folder = await mkdtemp(join(tmpdir(), "conformance-"));
  try {
    const child = spawn(process.execPath, [CLI, ...args, "--output-dir", folder], {
      stdio: ["ignore", "pipe", "ignore"],
      timeout: 55_000,
    });
    createInterface(child.stdout).on("line", onLine);
    await once(child, "close");
    const checks = [];
    for (const file of await readdir(folder, { recursive: true })) {
      if (!file.endsWith("checks.json")) continue;
      const scenario = dirname(file).replace(/^(server|authorization)-|-\d{4}-\d\d-\d\dT.*$/g, "");
      checks.push(...JSON.parse(await readFile(join(folder, file), "utf8")).map((check) => ({ ...check, scenario })));
    }
    return checks;
  } finally {
    await rm(folder, { recursive: true });
  }
}

export function complaints(checks) {
  return checks
    .filter(({ status }) => status === "FAILURE" || status === "WARNING")
    .map(({ scenario, id, errorMessage }) => ({ scenario, id, errorMessage }));
}
